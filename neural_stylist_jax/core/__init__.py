"""The functional core: arrays in and arrays out, with no flags, files or `Config`."""

from neural_stylist_jax.core.averaging import averaged, track_average
from neural_stylist_jax.core.finetuning import FineTuning
from neural_stylist_jax.core.loss import Loss, Weights, make_loss
from neural_stylist_jax.core.step import State, make_state, make_step

__all__ = [
    "FineTuning",
    "Loss",
    "State",
    "Weights",
    "averaged",
    "make_loss",
    "make_state",
    "make_step",
    "track_average",
]
