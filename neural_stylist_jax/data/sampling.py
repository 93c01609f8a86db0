"""Negatives: outfits with items replaced by others from the same pool."""

from collections.abc import Callable, Container

import numpy as np

__all__ = ["SAMPLERS", "Sampler", "as_sets", "draw", "one_slot", "replace"]

# From a generator, the mask of filled slots and the share of training done: the slots to replace.
Sampler = Callable[[np.random.Generator, np.ndarray, float], np.ndarray]

_TRIES = 20


def all_slots(rng: np.random.Generator, filled: np.ndarray, progress: float = 0) -> np.ndarray:
    return filled


def one_slot(rng: np.random.Generator, filled: np.ndarray, progress: float = 0) -> np.ndarray:
    chosen = np.where(filled, rng.random(filled.shape), -1).argmax(1)
    return filled & (np.arange(filled.shape[1]) == chosen[:, None])


def curriculum(rng: np.random.Generator, filled: np.ndarray, progress: float) -> np.ndarray:
    """OCM-CF's: easy negatives for half of training, then hard ones."""
    return (all_slots if progress < 0.5 else one_slot)(rng, filled)


SAMPLERS: dict[str, Sampler] = {"all": all_slots, "one": one_slot, "curriculum": curriculum}


def as_sets(outfits: np.ndarray) -> list[frozenset[int]]:
    return [frozenset(row) - {-1} for row in outfits.tolist()]


def draw(
    rng: np.random.Generator,
    like: np.ndarray,
    avoid: np.ndarray,
    worn: np.ndarray,
    pools: np.ndarray,
) -> np.ndarray:
    """For each item of `like`, one of `worn` from its pool and not in its row of `avoid`, or -1.

    `worn` holds an item once per wearing, so items are drawn as often as they are worn.
    """
    worn = worn[np.argsort(pools[worn], kind="stable")]
    low, high = (np.searchsorted(pools[worn], pools[like], side) for side in ("left", "right"))  # type: ignore[call-overload]
    drawn = np.full(len(like), -1)
    pending = np.flatnonzero(high > low)
    for _ in range(_TRIES):
        if not len(pending):
            break
        picks = worn[rng.integers(low[pending], high[pending])]
        fresh = (picks[:, None] != avoid[pending]).all(1)
        drawn[pending[fresh]] = picks[fresh]
        pending = pending[~fresh]
    return drawn


def replace(
    rng: np.random.Generator,
    outfits: np.ndarray,
    slots: np.ndarray,
    worn: np.ndarray,
    pools: np.ndarray,
    known: Container[frozenset[int]],
) -> np.ndarray:
    """`outfits` with other items in `slots`.

    A slot whose pool offers nothing keeps its item, and a row that would be a `known` positive
    keeps them all. So a row is a negative exactly if it differs from the original.
    """
    result = outfits.copy()
    for column in range(outfits.shape[1]):
        rows = np.flatnonzero(slots[:, column])
        avoid = np.concatenate([outfits[rows], result[rows]], 1)
        drawn = draw(rng, outfits[rows, column], avoid, worn, pools)
        result[rows[drawn >= 0], column] = drawn[drawn >= 0]
    real = np.array([outfit in known for outfit in as_sets(result)], bool)
    return np.where(real[:, None], outfits, result)
