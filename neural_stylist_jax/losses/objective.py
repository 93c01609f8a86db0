"""An objective is data: terms with their weights, and the kind of negatives they are meant for."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from jax import Array

from data_builders.errors import InputError, unknown
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.losses.needs import Model

__all__ = [
    "LOSSES",
    "Embeddings",
    "Objective",
    "Outputs",
    "Term",
    "Verdict",
    "Weighted",
    "register_loss",
]

# By name, arrays with items on the leading axes. Blame splits by these names.
Embeddings = dict[str, Array]


class Verdict(NamedTuple):
    """What a model says of B outfits. Calibration turns `logits` into probabilities."""

    logits: Array  # [B, K]: one per grade, best first, or any scores
    color: "Verdict | None" = None  # The same, by colour alone.
    extras: Mapping[str, Array] = {}  # For the model's own terms.


class Outputs(NamedTuple):
    """What terms see. Whatever none of them reads, the compiler drops."""

    embeddings: Embeddings  # Of the batch's items.
    verdict: Verdict  # On the batch's outfits; then on its rivals, if the data has no labels.
    mask: Array  # The filled slots of those outfits. An outfit that does not count has none.
    labels: Array  # Their grades.
    model: Model  # With its variables bound, and read-only. See `needs`.
    # The batch's items embedded from other features [N, features], as of altered photos.
    embed: Callable[[Array], Embeddings]


# A function, or a linen module called like one if it has learned parameters.
Term = Callable[[Outputs, Batch], Array]

LOSSES: dict[str, Any] = {}


class Weighted(NamedTuple):
    term: Any  # A `Term`, or the class of one.
    weight: Any  # A number, or an optax schedule.
    learned: bool


class Objective(NamedTuple):
    terms: Mapping[Any, Any]  # The weight of each `Term`, or of each registered name.
    sampler: str = "all"
    learned: Collection[Any] = ()  # The terms whose weights get a learned factor, as in SAT.

    def plus(self, terms: Mapping[Any, Any]) -> "Objective":
        """With these terms added or reweighed. Weight 0 removes one."""
        merged = {_registered_name(key): weight for key, weight in self.terms.items()}
        merged |= {_registered_name(key): weight for key, weight in terms.items()}
        return self._replace(terms={key: weight for key, weight in merged.items() if weight})

    def named(self) -> dict[str, Weighted]:
        """Each term under a name of its own, for logs and for its parameters."""
        learned = [_registered_name(key) for key in self.learned]
        found: dict[str, Weighted] = {}
        for given, weight in self.terms.items():
            key = _registered_name(given)
            name = key if isinstance(key, str) else _own_name(key)
            if name in found:
                name = f"{name}_{len(found)}"
            found[name] = Weighted(_term(key), weight, key in learned)
        return found


def _registered_name(key: Any) -> Any:
    """Or else the key as it is."""
    return next((name for name, term in LOSSES.items() if term is key), key)


def _own_name(term: Any) -> str:
    function = getattr(term, "func", term)  # Of a partial.
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _term(key: Any) -> Any:
    if callable(key):
        return key
    if key not in LOSSES:
        raise InputError(f"{unknown('loss', str(key), LOSSES)} A loss of your own needs --plugin.")
    return LOSSES[key]


def register_loss[T](name: str) -> Callable[[T], T]:
    """Names a `Term`, or the class of one, for flags and objectives."""
    if not isinstance(name, str):
        raise InputError('register_loss needs a name, as in @register_loss("mine")')

    def register(term: T) -> T:
        LOSSES[name] = term
        return term

    return register
