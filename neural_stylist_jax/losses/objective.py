"""An objective is data: a sampler's name, and named terms with weights."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from jax import Array

from neural_stylist_jax.data.batches import Batch

__all__ = ["LOSSES", "Embeddings", "Objective", "Outputs", "Term", "Verdict", "register_loss"]

# By name, arrays with items on the leading axes. Blame splits by these names.
Embeddings = dict[str, Array]


class Verdict(NamedTuple):
    """What a model says of B outfits. Calibration turns `logits` into probabilities."""

    logits: Array  # [B, K]: one per level, best first, or any scores
    color: "Verdict | None" = None  # The same, by colour alone.
    extras: Mapping[str, Array] = {}  # For the model's own terms.


class Outputs(NamedTuple):
    """What terms see. Whatever none of them reads, the compiler drops."""

    embeddings: Embeddings  # Of the batch's items.
    verdict: Verdict  # On the batch's outfits; then on its rivals, if the data has no labels.
    mask: Array  # The filled slots of those outfits. An outfit that does not count has none.
    labels: Array  # Their levels.
    model: Any  # The model with its parameters bound, for `compare`.


class Objective(NamedTuple):
    terms: Mapping[str, float]
    sampler: str = "all"
    learned: bool = False  # Whether each weight gets a learned factor, as in SAT.


Term = Callable[[Outputs, Batch], Array]
T = TypeVar("T")

LOSSES: dict[str, Any] = {}


def register_loss(name: str) -> Callable[[T], T]:
    """Names a `Term`, or a linen module class called like one if it has learned parameters."""

    def register(term: T) -> T:
        LOSSES[name] = term
        return term

    return register
