"""The code that a training ran on: the user's own, and the versions of ours and of JAX."""

import contextlib
import dataclasses
import dis
import enum
import functools
import inspect
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import jax
import numpy as np
from flax.core import FrozenDict

from data_builders.images import digest
from neural_stylist_jax import __version__
from neural_stylist_jax.runs.user_modules import add_module, is_ours, is_users

__all__ = ["of_object", "own_name", "user_code", "versions"]

_PLAIN = (int, float, complex, str, bytes, range, slice, PurePath, np.dtype)
_HOPS = 4  # Attributes of attributes. A data frame's `T` would lead on for ever.


def versions() -> dict[str, str]:
    python = sysconfig.get_python_version()
    return {"neural_stylist_jax": __version__, "jax": jax.__version__, "python": python}


def own_name(cls: type) -> str:
    """The name of a user's class, and the empty text for one of ours."""
    return "" if cls.__module__.startswith("neural_stylist_jax.") else cls.__name__


def user_code(used: Iterable[Any]) -> dict[str, str]:
    """A digest of each user's module behind these modules, classes and functions, by name.

    What a script or a notebook defines counts on its own, since the rest of it changes freely.
    """
    found: dict[str, str] = {}
    for thing in used:
        home = _home(thing)
        if isinstance(thing, functools.partial) or _in_script(thing):
            function = thing.func if isinstance(thing, functools.partial) else thing
            found[_name(function)] = _digest(thing, found)
        elif home and home.__spec__ and not is_ours(home.__spec__):
            add_module(home.__spec__, found)
    return dict(sorted(found.items()))


def of_object(thing: Any) -> str:
    """A digest of an optimiser, a term or a metric, with the user's modules that it reaches."""
    modules: dict[str, str] = {}
    own = _digest(thing, modules)
    return digest(repr([own, *sorted(modules.items())]).encode())


def _digest(thing: Any, modules: dict[str, str]) -> str:
    """One function may read a holder that another names, so it walks until it finds no new name."""
    names = {"init", "update"}  # Optax calls these of an optimiser.
    while True:
        known = sorted(names)
        result = _Walk(modules, known, names).digest(thing)
        if len(names) == len(known):
            return result


@dataclasses.dataclass
class _Walk:
    """Over all that an object was made from."""

    modules: dict[str, str]  # It gains the user's modules on the way.
    asked: list[str]  # The attributes to look for, as `margin` in `FLAGS.margin`.
    names: set[str]  # It gains the attributes that the user's code on the way reads.
    seen: dict[int, Any] = dataclasses.field(default_factory=dict)  # So no id is used twice.

    def digest(self, thing: Any, hops: int = 0) -> str:
        return digest("\n".join(self._lines(thing, hops)).encode())

    def _lines(self, thing: Any, hops: int) -> Iterator[str]:
        if thing is None or isinstance(thing, _PLAIN):
            yield repr(thing)
        elif isinstance(thing, enum.Enum):
            yield f"{_name(thing)}.{thing.name}"
        elif _is_numeric_array(thing):
            yield _of_array(thing)
        elif id(thing) not in self.seen:
            self.seen[id(thing)] = thing
            yield _name(thing)
            self._meet(thing)
            if isinstance(thing, set | frozenset | dict | FrozenDict):
                yield from self._in_any_order(thing, hops)
            else:
                for part in _parts(thing):
                    yield from self._lines(part, hops)
            if hops < _HOPS:
                for setting in _attributes(thing, self.asked):
                    yield from self._lines(setting, hops + 1)

    def _meet(self, thing: Any) -> None:
        home = _home(thing)
        if home and not _in_script(thing) and home.__spec__ and is_users(home.__spec__):
            add_module(home.__spec__, self.modules)
        if isinstance(thing, CodeType):
            self.names.update(_loaded(thing, "LOAD_ATTR"))
            # A text may name one too, as in `FLAGS["margin"]`.
            self.names.update(x for x in thing.co_consts if isinstance(x, str) and x.isidentifier())
            if "vars" in thing.co_names:
                self.names.add("__dict__")

    def _in_any_order(self, container: Any, hops: int) -> list[str]:
        """A set's order differs by process, and so does that of a dictionary made from one."""
        members = container if isinstance(container, set | frozenset) else container.items()
        return sorted(
            dataclasses.replace(self, seen=dict(self.seen)).digest(member, hops)
            for member in members
        )


def _is_numeric_array(thing: Any) -> bool:
    if isinstance(thing, np.ndarray):
        return not thing.dtype.hasobject
    return isinstance(thing, np.generic | jax.Array)


def _of_array(array: Any) -> str:
    if isinstance(array, jax.Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        array = jax.random.key_data(array)
    return digest(np.asarray(array).tobytes())


def _name(thing: Any) -> str:
    """Only what can be called is asked, since a holder of settings may raise anything."""
    own = getattr(thing, "__qualname__", getattr(thing, "__name__", "")) if callable(thing) else ""
    return str(own or type(thing).__qualname__)


def _home(thing: Any) -> ModuleType | None:
    if isinstance(thing, ModuleType):
        return thing
    return sys.modules.get(getattr(thing if callable(thing) else type(thing), "__module__", ""))


def _in_script(thing: Any) -> bool:
    return _home(thing) is sys.modules["__main__"]


def _is_users_own(thing: Any) -> bool:
    home = _home(thing)
    return _in_script(thing) or bool(home and is_users(home.__spec__))


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, np.ndarray):  # Of objects.
        return thing.ravel().tolist()
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, thing.keywords]
    if isinstance(thing, CodeType):
        return [thing.co_code.hex(), *thing.co_names, *thing.co_consts]
    if isinstance(thing, ModuleType):
        return []
    if isinstance(thing, type):
        return _of_class(thing) if _is_users_own(thing) else []
    if isinstance(thing, property):
        return [thing.fget]
    if isinstance(thing, functools.cached_property):
        return [thing.func]
    if isinstance(thing, classmethod):
        return [thing.__func__]
    if isinstance(thing, jax.custom_vjp | jax.custom_jvp):
        return [getattr(thing, rule, None) for rule in ("fun", "fwd", "bwd", "jvp")]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if callable(thing) and inspect.isfunction(function := inspect.unwrap(thing)):
        return _of_function(function)
    if dataclasses.is_dataclass(type(thing)):
        return [type(thing), *(getattr(thing, f.name, None) for f in dataclasses.fields(thing))]
    if _is_users_own(thing) or type(thing).__module__.startswith("optax."):
        return [type(thing), _state(thing)]
    return []


def _of_class(cls: type) -> list[Any]:
    """In a module, whose text has a digest, only the members that the call reaches count."""
    members = [x for name, x in vars(cls).items() if name[:2] != "__"] if _in_script(cls) else []
    return [*cls.__bases__, vars(cls).get("__call__"), *members]


def _state(thing: Any) -> dict[str, Any]:
    """Without what it has cached, which depends on who has asked."""
    return {
        name: value
        for name, value in getattr(thing, "__dict__", {}).items()
        if not isinstance(getattr(type(thing), name, None), functools.cached_property)
    }


def _of_function(function: Any) -> list[Any]:
    """Of a library's function, only what it encloses counts: optax keeps its settings there."""
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # A variable that was never set.
            values.append(cell.cell_contents)
    if not _is_users_own(function):
        return values
    code = function.__code__
    values += [function.__globals__.get(name) for name in _loaded(code, "LOAD_GLOBAL")]
    return [code, *values]


def _attributes(holder: Any, names: list[str]) -> list[Any]:
    """As `FLAGS.margin` or `args.loss.margin`. Settings of other names may change freely."""
    is_library = isinstance(holder, ModuleType) and not _is_users_own(holder)
    if is_library or type(holder) in (tuple, list, dict, np.ndarray, CodeType, FunctionType):
        return []
    found = []
    for name in names:
        if name[:2] != "__" or isinstance(holder, Namespace | SimpleNamespace):
            with contextlib.suppress(Exception):  # A property may raise anything.
                found.append(getattr(holder, name))
    unbound = (x.__func__ if inspect.ismethod(x) else x for x in found)
    return [x for x in unbound if not inspect.isbuiltin(x)]


def _loaded(code: CodeType, operation: str) -> list[str]:
    """The names that it, and the functions within it, load in that way."""
    own = [line.argval for line in dis.get_instructions(code) if line.opname == operation]
    inner = (part for part in code.co_consts if inspect.iscode(part))
    return [*own, *(name for part in inner for name in _loaded(part, operation))]
