"""Splits outfits: in given proportions, or so that no photo is in two splits."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from data_builders.records import LeftOut, Release

__all__ = ["disjoint", "in_proportion"]


_HELD_OUT = {"test": 1 / 9, "validation": 2 / 7}  # Each against the outfits that remain.
_ROUNDS = 1000  # A round takes one such part of all outfits.


def in_proportion[T](shuffled: Sequence[T], counts: Mapping[str, int]) -> dict[T, str]:
    """The split of each. Each split gets exactly its count, if there are so many in all."""
    pattern = [split for split, count in counts.items() for _ in range(count)]
    return {key: pattern[n * len(pattern) // len(shuffled)] for n, key in enumerate(shuffled)}


def _hold_out(worn: sparse.csr_array, free: np.ndarray, ratio: float) -> np.ndarray:
    """Grows a set of `free` outfits, each time by those whose items spoil the fewest others."""
    held, remaining = np.zeros_like(free), free
    taken = np.zeros(worn.shape[1], bool)
    ties = np.random.default_rng(0).random(len(free)) / 2
    while held.sum() < ratio * remaining.sum():
        spoils = worn @ np.where(taken, 0, worn.T @ remaining.astype(float))
        order = np.argsort(np.where(free & ~held, spoils + ties, np.inf))
        held[order[: 1 + free.sum() // _ROUNDS]] = True
        taken = worn.T @ held.astype(float) > 0
        remaining = free & (worn @ taken.astype(float) == 0)
    return held


def disjoint(release: Release) -> Release:
    """Splits anew, 7:2:1, losing few outfits. Fixed questions are of the old splits, so they go."""
    photo = {item.id: item.photo for item in release.items}
    pairs = [(n, photo[item]) for n, outfit in enumerate(release.outfits) for item in outfit.items]
    if not pairs:
        return release
    rows, digests = zip(*pairs, strict=True)
    worn = sparse.csr_array(
        (np.ones(len(rows)), (rows, np.unique(digests, return_inverse=True)[1]))
    )
    splits, free = np.full(worn.shape[0], "", object), np.full(worn.shape[0], True)
    for split, ratio in _HELD_OUT.items():
        held = _hold_out(worn, free, ratio)
        splits[held] = split
        free &= worn @ (worn.T @ held.astype(float)) == 0
    splits[free] = "train"

    outfits = [o._replace(split=split) for o, split in zip(release.outfits, splits, strict=True)]
    lost = [LeftOut("outfit", o.id, "has items of two splits") for o in outfits if not o.split]
    lost += [
        LeftOut("question", f"{q.split}/{q.kind}", "fixed for other splits")
        for q in release.questions
    ]
    return dataclasses.replace(
        release,
        outfits=[outfit for outfit in outfits if outfit.split],
        questions=[],
        left_out=[*release.left_out, *lost],
    )
