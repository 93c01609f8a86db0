"""The code that a training ran on: the user's own, and the versions of ours and of JAX."""

import inspect
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import jax

from data_builders.images import digest
from neural_stylist_jax import __version__

__all__ = ["user_code", "versions"]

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
        _visit(thing, found)
    return dict(sorted(found.items()))


def _module(thing: Any) -> ModuleType | None:
    if isinstance(thing, ModuleType):
        return thing
    return (
        sys.modules.get(thing.__module__)
        if callable(thing) and hasattr(thing, "__module__")
        else None
    )


def _is_installed(module: ModuleType | None) -> bool:
    if module and module.__name__ == "__main__":
        return False
    path = Path(getattr(module, "__file__", None) or "")
    return not path.name or "site-packages" in path.parts or bool(_INSTALLED & set(path.parents))


def _visit(thing: Any, found: dict[str, str]) -> None:
    thing = getattr(thing, "func", thing)  # Of a partial.
    module = _module(thing)
    if module is None or module.__name__.partition(".")[0] in _OURS:
        return
    if module.__name__ == "__main__":
        name = getattr(thing, "__qualname__", type(thing).__qualname__)
        text, reached = _definition(thing)
    else:
        name, path = module.__name__, getattr(module, "__file__", None)
        text = Path(path).read_text("utf-8", "replace") if path else ""
        reached = list(vars(module).values())
    if name not in found:
        found[name] = digest(text.encode())
        for other in reached:
            if not _is_installed(_module(other)):
                _visit(other, found)


def _definition(thing: Any) -> tuple[str, list[Any]]:
    """A function's or a class's instructions and constants, and the other things that it names."""
    members = list(vars(thing).values()) if isinstance(thing, type) else [thing]
    functions = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
    named, parts = list(members), []
    for function in functions:
        codes = [function.__code__]
        for code in codes:  # It grows by the nested ones.
            codes += filter(inspect.iscode, code.co_consts)
            parts += [code.co_code.hex(), *code.co_names]
            named += [*code.co_consts, *map(function.__globals__.get, code.co_names)]
        named += [
            *(function.__defaults__ or ()),
            *inspect.getclosurevars(function).nonlocals.values(),
        ]
    parts += [repr(value) for value in named if isinstance(value, int | float | str)]
    return "\n".join(parts), named
