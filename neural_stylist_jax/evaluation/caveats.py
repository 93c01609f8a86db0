"""What makes a split easier for a run than new outfits would be."""

import numpy as np

from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.runs.run import Run, photo_keys

__all__ = ["caveats"]

_MANY = 0.2  # Of a split's outfits. In Mango's test split, 0.04 are near a training outfit.


def caveats(run: Run, dataset: Dataset, split: str, disjoint: bool) -> list[str]:
    """`disjoint` says that the split is meant to share no item with training."""
    if split == "train" or not (tested := dataset.split(split)):
        return []
    outfits = dataset.table(outfit.items for outfit in tested)
    found = []
    keys = photo_keys(item.photo for item in dataset.items)
    worn = keys[np.setdiff1d(outfits, -1)]
    is_own = dataset.stored.fingerprint == run.manifest.data
    is_fold = is_own and run.manifest.config.fold >= 0  # Its test is cut from the training split.
    knows_all = run.manifest.starter  # A starter has seen every photo, and no outfit.
    if disjoint and not (is_fold or knows_all) and (seen := np.isin(worn, run.seen).sum()):
        found.append(f"despite --disjoint, this run has seen {seen:,} of its {len(worn):,} items")
    if not is_own:
        return found
    training = dataset.table(outfit.items for outfit in dataset.split("train"))
    near = np.isin(_less_one(outfits, keys), _less_one(training, keys)) & (outfits >= 0)
    near = near.any(1) & ((outfits >= 0).sum(1) > 2)
    if near.mean() > _MANY:
        found.append(
            f"{near.sum():,} of its {len(near):,} outfits are training outfits but for one item,"
            " so memory raises the figures. With --disjoint and no --fold, splits share no item."
        )
    if run.manifest.starter and dataset.labelled:
        found.append(
            "if these outfits are looks that a run made, fitb and culprit measure agreement with"
            " that run. Only auc and accuracy follow the verdicts."
        )
    return found


def _less_one(outfits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """For each slot, a key of the outfit's other photos."""
    each = keys[outfits] * (outfits >= 0)
    return each.sum(1, keepdims=True) - each
