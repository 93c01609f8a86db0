"""For `similar`: the items that lie nearest a worn one."""

import numpy as np

from neural_stylist_jax.stylist.candidates import Filter, Need
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.shelves import Shelf

__all__ = ["one_like"]

_NEAREST = 24
_SHARE = 1 / 3  # Of the candidates, at most, or a wardrobe's would all count as near.


def one_like(worn: Clothes, slot: int) -> Need:
    def nearest(shelf: Shelf, positions: np.ndarray) -> np.ndarray:
        numbers, distances = shelf.numbers[positions], np.zeros(len(positions))
        for name, own in worn.embedded.embeddings.items():
            others = shelf.items.embedded.embeddings[name][numbers]
            distances += np.einsum("ij,ij->i", others, others) - 2 * others @ own[slot]
        count = min(_NEAREST, max(round(_SHARE * len(positions)), 3))
        return positions[np.sort(np.argsort(distances, kind="stable")[:count])]

    return Need(int(worn.embedded.types[slot]), (Filter(nearest, "is similar"),))
