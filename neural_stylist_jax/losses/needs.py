"""What a term may need of a model. A model has it by having the methods."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from jax import Array

__all__ = ["ComparesPairs", "FillsBlanks", "Model", "Unsuited", "entry", "require"]


class Unsuited(Exception):
    """A term needs something that the model lacks. The message says what."""


class Model(Protocol):
    """What every term may count on."""

    @property
    def spec(self) -> Any:
        """The `models.Spec`."""


@runtime_checkable
class ComparesPairs(Protocol):
    """A pair space, as a `PairModel` has."""

    def compare(
        self, a: dict[str, Array], b: dict[str, Array], type_a: Array, type_b: Array
    ) -> Array: ...


@runtime_checkable
class FillsBlanks(Protocol):
    """Scores of every item for every slot, as `stylist` has."""

    def blank_scores(
        self, items: dict[str, Array], outfits: Array, types: Array, mask: Array
    ) -> list[Array]: ...


# mypy takes no protocol as a `type[P]`, so the caller annotates the result.
def require(model: Model, protocol: Any) -> Any:
    """`model`, if it follows the runtime-checkable protocol."""
    if not isinstance(model, protocol):
        lacking = [name for name in vars(protocol) if name[0] != "_" and not hasattr(model, name)]
        raise Unsuited(f"it has no method {' or '.join(lacking)}")
    return model


def entry(arrays: Mapping[str, Array], name: str) -> Array:
    """One of a model's embeddings, or of its verdict's extras."""
    if name not in arrays:
        raise Unsuited(f"it gives no {name!r}")
    return arrays[name]
