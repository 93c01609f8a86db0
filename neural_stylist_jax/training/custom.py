"""What `train` takes as objects, beside the names in a `Config`."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import optax

from data_builders.errors import InputError
from neural_stylist_jax.evaluation.questions import Questions
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.runs import provenance
from neural_stylist_jax.runs.config import Config, listed

__all__ = ["CustomMetric", "Custom", "Optimizer", "Validated"]

_OPTIMIZER_SETTINGS = ("optimizer", "learning_rate", "schedule", "decay", "weight_decay", "clip")


class Validated(NamedTuple):
    """What a custom metric sees."""

    scores: np.ndarray  # Of the validation outfits and their negatives, from 0 to 1.
    labels: np.ndarray  # Their grades: 0 is the best.
    questions: Questions
    items: Embedded
    scorer: Scorer  # `scorer.scores(items, outfits)` scores any other rows of those items.


CustomMetric = Callable[[Validated], Any]
# Or a function of the number of steps, which a schedule needs.
type Optimizer = optax.GradientTransformation | Callable[[int], optax.GradientTransformation]


class Custom(NamedTuple):
    terms: Mapping[Any, float] = {}
    optimizer: Optimizer | None = None
    metrics: Mapping[str, CustomMetric] = {}

    def check(self, config: Config) -> None:
        """Refuses an optimiser yet to be made, and settings that one leaves without effect."""
        if callable(self.optimizer):
            signature = inspect.signature(self.optimizer, annotation_format=Format.FORWARDREF)
            if "learning_rate" in signature.parameters:
                raise InputError("the optimiser needs its learning rate, as in optax.adam(1e-3)")
        given = [n for n in _OPTIMIZER_SETTINGS if getattr(config, n) != getattr(Config, n)]
        if self.optimizer and given:
            raise InputError(f"train was given an optimiser, so leave {given[0]} out of the Config")

    def digests(self, config: Config) -> dict[str, str]:
        """Of those that decide the weights, to tell this training from another."""
        selecting = {n: self.metrics[n] for n in listed(config.select) if n in self.metrics}
        given = {"terms": dict(self.terms), "optimizer": self.optimizer, "metrics": selecting}
        return {f"train({name}=...)": provenance.of_object(x) for name, x in given.items() if x}
