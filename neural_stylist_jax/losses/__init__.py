"""Losses on arrays, and the named terms that objectives are made of."""

from neural_stylist_jax.losses import functions, in_batch, needs, terms, triplets
from neural_stylist_jax.losses.objective import LOSSES, Objective, Outputs, register_loss

__all__ = [
    "LOSSES",
    "Objective",
    "Outputs",
    "functions",
    "in_batch",
    "needs",
    "register_loss",
    "terms",
    "triplets",
]
