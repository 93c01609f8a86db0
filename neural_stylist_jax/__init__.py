"""Judges whether clothes go together, says which item is at fault, and finds a better one.

The names below load on first use, so that the command line starts without JAX.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Catalog": "neural_stylist_jax.stylist.catalog",
    "Config": "neural_stylist_jax.runs.config",
    "InputError": "data_builders.errors",
    "Places": "neural_stylist_jax.runs.config",
    "Stylist": "neural_stylist_jax.stylist.api",
    "compare": "neural_stylist_jax.evaluation.comparison",
    "evaluate": "neural_stylist_jax.evaluation.evaluate",
    "load_data": "neural_stylist_jax.training.data",
    "register_loss": "neural_stylist_jax.losses",
    "register_model": "neural_stylist_jax.models",
    "repeat": "neural_stylist_jax.training.trainer",
    "train": "neural_stylist_jax.training.trainer",
    "validate": "neural_stylist_jax.training.validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
