"""The code that a training ran on: the user's own, and the versions of ours and of JAX."""

import ast
import contextlib
import dataclasses
import functools
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import jax
import numpy as np

from data_builders.images import digest
from neural_stylist_jax import __version__

__all__ = ["of_object", "user_code", "versions"]

_OURS = ("neural_stylist_jax", "data_builders")
_INSTALLED = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}


def versions() -> dict[str, str]:
    return {"neural_stylist_jax": __version__, "jax": jax.__version__}


def user_code(used: Iterable[Any]) -> dict[str, str]:
    """A digest of each user's module behind these modules, classes and functions, by name.

    What a script or a notebook defines counts on its own, since the rest of it changes freely.
    """
    found: dict[str, str] = {}
    for thing in used:
        _add_thing(thing, found)
    return dict(sorted(found.items()))


def of_object(thing: Any) -> str:
    """A digest of an optimiser, a loss or a metric, with the values that it was made from."""
    made_from = _made_from(thing, set())
    return digest("\n".join(made_from).encode())


def _made_from(thing: Any, seen: set[int]) -> Iterator[str]:
    """Follows closures, where optax keeps its settings. Of installed code, only names count."""
    if thing is None or isinstance(thing, int | float | str):
        yield repr(thing)
    elif isinstance(thing, np.ndarray | np.generic | jax.Array):
        yield repr(np.asarray(_plain(thing)).tolist())
    elif id(thing) not in seen and not isinstance(thing, ModuleType):
        seen.add(id(thing))
        yield getattr(thing, "__qualname__", type(thing).__qualname__)
        home = _home(thing)
        if home and (home.__name__ == "__main__" or _is_users(home.__spec__)):
            yield from user_code([thing]).values()
            if inspect.isfunction(thing):  # Which of its module's lambdas it is.
                yield from _definition(thing.__code__, {}, set())
        for part in _settings(thing):
            yield from _made_from(part, seen)


def _plain(array: Any) -> Any:
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return jax.random.key_data(array) if is_key else array


def _settings(thing: Any) -> list[Any]:
    if inspect.isfunction(thing):
        enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__defaults__, thing.__kwdefaults__, *enclosed]
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        return [getattr(thing, field.name) for field in dataclasses.fields(thing)]
    return _parts(thing, in_script=False)


def _home(thing: Any) -> ModuleType | None:
    if isinstance(thing, ModuleType):
        return thing
    return sys.modules.get(getattr(thing, "__module__", "")) if callable(thing) else None


def _is_users(spec: ModuleSpec | None) -> bool:
    """Whether a module is neither ours nor installed."""
    if not spec or spec.name.partition(".")[0] in _OURS:
        return False
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    paths = [Path(str(place)) for place in places]
    return any(not ("site-packages" in p.parts or _INSTALLED & set(p.parents)) for p in paths)


def _add_thing(thing: Any, found: dict[str, str]) -> None:
    home = _home(thing)
    if isinstance(thing, functools.partial) or (home and home.__name__ == "__main__"):
        name = getattr(getattr(thing, "func", thing), "__qualname__", type(thing).__qualname__)
        found[name] = digest("\n".join(_definition(thing, found, set())).encode())
    elif home and home.__spec__ and home.__name__.partition(".")[0] not in _OURS:
        _add_module(home.__spec__, found)


def _add_module(spec: ModuleSpec, found: dict[str, str]) -> None:
    """With the user's modules that its text imports, wherever in it."""
    if spec.name in found or not str(spec.origin).endswith(".py"):
        return
    source = Path(str(spec.origin)).read_bytes()
    found[spec.name] = digest(source)
    for name in _imported(source, spec.parent):
        # Looking for a submodule imports its package, so only the user's packages are searched.
        with contextlib.suppress(ImportError, ValueError):
            if _is_users(find_spec(name.partition(".")[0])) and (other := find_spec(name)):
                _add_module(other, found)


def _imported(source: bytes, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _definition(thing: Any, found: dict[str, str], seen: set[int]) -> Iterator[str]:
    """The instructions and constants that a script's thing reaches. Modules go into `found`."""
    if isinstance(thing, int | float | str):
        yield repr(thing)
    elif id(thing) not in seen:
        seen.add(id(thing))
        home = _home(thing)
        if home and home.__name__ != "__main__" and _is_users(home.__spec__):
            _add_thing(home, found)
        for part in _parts(thing, in_script=bool(home) and home is sys.modules["__main__"]):
            yield from _definition(part, found, seen)


def _parts(thing: Any, in_script: bool) -> list[Any]:
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, thing.keywords]
    if inspect.iscode(thing):
        return [thing.co_code.hex(), *thing.co_names, *thing.co_consts]
    if not in_script:
        return []
    if isinstance(thing, type):
        members = (
            member for name, member in vars(thing).items() if name[:2] != "__" or name == "__call__"
        )
        return [*thing.__bases__, *members]
    if not inspect.isfunction(function := inspect.unwrap(thing)):
        return [type(thing), getattr(thing, "__dict__", {})]
    named = [function.__globals__.get(name) for name in _names(function.__code__)]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *named, *enclosed]


def _names(code: CodeType) -> list[str]:
    nested = [name for part in code.co_consts if inspect.iscode(part) for name in _names(part)]
    return [*code.co_names, *nested]
