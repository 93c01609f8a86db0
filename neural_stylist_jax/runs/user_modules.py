"""Digests of the user's modules, with those that they import."""

import ast
import contextlib
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path

from data_builders.images import digest

__all__ = ["add_module", "is_ours", "is_users"]

_INSTALLED = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}


def is_ours(spec: ModuleSpec) -> bool:
    return spec.name.partition(".")[0] in ("neural_stylist_jax", "data_builders")


def is_users(spec: ModuleSpec | None) -> bool:
    """Whether a module is neither ours nor installed."""
    if not spec or is_ours(spec):
        return False
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    paths = [Path(str(place)) for place in places]
    return any(not ("site-packages" in p.parts or _INSTALLED & set(p.parents)) for p in paths)


def add_module(spec: ModuleSpec, found: dict[str, str]) -> None:
    """With the user's modules that its text imports, wherever in it."""
    if spec.name in found or not str(spec.origin).endswith(".py"):
        return
    source = Path(str(spec.origin)).read_bytes()
    found[spec.name] = digest(source)
    for name in _imported(source, spec.parent):
        # Looking for a submodule imports its package, so only the user's packages are searched.
        with contextlib.suppress(ImportError, ValueError):
            if is_users(find_spec(name.partition(".")[0])) and (other := find_spec(name)):
                add_module(other, found)


def _imported(source: bytes, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
