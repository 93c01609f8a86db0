"""What an epoch passes over: the training outfits, their pairs, or their items one by one."""

import math
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.data.dataset import Dataset

__all__ = ["Examples", "of"]


class Examples(NamedTuple):
    outfits: np.ndarray  # Rows of item numbers, with -1 in empty slots. A pair is an outfit of two.
    labels: np.ndarray  # 0 is the best grade. A pair has its outfit's.


def of(dataset: Dataset, unit: str = "outfits", share: float = 1.0) -> Examples:
    """`unit` is outfits, pairs or items. The first two come from a fixed `share` of the outfits."""
    if unit == "items":
        items = np.unique(dataset.worn)
        return Examples(items[:, None], np.zeros(len(items), int))
    training = dataset.split("train")
    shuffled = np.random.default_rng(0).permutation(len(training))
    chosen = [training[n] for n in np.sort(shuffled[: math.ceil(share * len(training))])]
    outfits = dataset.table(outfit.items for outfit in chosen)
    labels = np.array([dataset.grades.index(o.label) if dataset.labelled else 0 for o in chosen])
    if unit == "outfits":
        return Examples(outfits, labels)
    pairs = outfits[:, np.column_stack(np.triu_indices(outfits.shape[1], 1))]
    filled = (pairs >= 0).all(-1)
    return Examples(pairs[filled], labels[np.nonzero(filled)[0]])
