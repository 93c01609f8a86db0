"""Imports a user's own losses, models and data sets. Nothing here imports JAX."""

import importlib
import importlib.util
import sys
from types import ModuleType

from data_builders.errors import InputError
from data_builders.paths import local_path

__all__ = ["load"]


def load(name: str) -> ModuleType:
    """A module, or a .py file, which runs anew each time."""
    if name.endswith(".py"):
        path = local_path(name).resolve()
        spec = importlib.util.spec_from_file_location(f"plugin:{path.stem}", path)
        if not (path.is_file() and spec):
            raise InputError(f"--plugin={name}: no such file")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        # From its text: cached bytecode would miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return module
    if "" not in sys.path:
        sys.path.append("")  # As `python -m` would: the plugin may lie in the current folder.
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"--plugin={name}: {error}") from None
