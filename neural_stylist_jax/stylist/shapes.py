"""Which types make an outfit, going by the commonest shapes of training outfit."""

from collections import Counter
from collections.abc import Collection, Sequence

__all__ = ["fillable", "lacking", "usual_additions"]

Shapes = Sequence[Sequence[str]]  # Commonest first.


def lacking(wanted: Sequence[str], have: Sequence[str]) -> list[str]:
    return list((Counter(wanted) - Counter(have)).elements())


def usual_additions(shapes: Shapes, have: Sequence[str], stocked: Collection[str]) -> list[str]:
    """What completes the shape that suits best."""

    def misfit(shape: Sequence[str]) -> tuple[int, bool, int]:
        """Worn items with no place in it, whether it adds nothing, and types out of stock."""
        additions = lacking(shape, have)
        return len(lacking(have, shape)), not additions, len(set(additions) - set(stocked))

    return lacking(min(shapes, key=misfit), have)


def fillable(shapes: Shapes, stock: Sequence[str]) -> list[tuple[str, ...]]:
    """Each shape as far as the stock can fill it, unless another holds it and more."""
    filled = [Counter(shape) & Counter(stock) for shape in shapes]
    largest = (shape for shape in filled if not any(shape < other for other in filled))
    return list(dict.fromkeys(tuple(shape.elements()) for shape in largest))
