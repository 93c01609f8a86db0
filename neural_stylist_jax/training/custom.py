"""What `train` takes as objects, beside the names in a `Config`."""

import inspect
import numbers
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

__all__ = ["CustomMetric", "Custom", "Optimizer", "Validated", "is_number"]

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


def _is_dict_of(given: Any, suits: Callable[[Any], bool]) -> bool:
    return isinstance(given, Mapping) and all(map(suits, given.values()))


def _is_weight(value: Any) -> bool:
    """A number, or a schedule: a function of the step alone."""
    if not callable(value):
        return is_number(value)
    parameters = _signature(value).parameters.values()
    return sum(x.default is x.empty and x.kind is x.POSITIONAL_OR_KEYWORD for x in parameters) < 2


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def is_number(value: Any) -> bool:
    """Python's, NumPy's or JAX's."""
    return isinstance(value, numbers.Real) or getattr(value, "ndim", None) == 0


class Custom(NamedTuple):
    terms: Mapping[Any, float] = {}
    optimizer: Optimizer | None = None
    metrics: Mapping[str, CustomMetric] = {}

    def check(self, config: Config) -> None:
        """Refuses objects of another form, and settings that an optimiser would leave unused."""
        if not _is_dict_of(self.terms, _is_weight):
            raise InputError("terms is a dict of weights, as in {my_term: 0.1}")
        if not _is_dict_of(self.metrics, callable):
            raise InputError('metrics is a dict of functions, as in {"gap": my_metric}')
        if callable(self.optimizer) and "learning_rate" in _signature(self.optimizer).parameters:
            raise InputError("the optimiser needs its learning rate, as in optax.adam(1e-3)")
        given = [n for n in _OPTIMIZER_SETTINGS if getattr(config, n) != getattr(Config, n)]
        if self.optimizer and given:
            raise InputError(f"train was given an optimiser, so leave {given[0]} out of the Config")

    def digests(self, config: Config) -> dict[str, str]:
        """Of those that decide the weights, to tell this training from another."""
        selecting = {n: self.metrics[n] for n in listed(config.select) if n in self.metrics}
        given = {"terms": dict(self.terms), "optimizer": self.optimizer, "metrics": selecting}
        return {f"train({name}=...)": provenance.of_object(x) for name, x in given.items() if x}
