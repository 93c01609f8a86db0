"""Runs compiled functions on any number of rows with a fixed set of shapes."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from data_builders.limits import MAX_ITEMS
from neural_stylist_jax.layers import hardware

__all__ = ["in_chunks", "over_outfits"]


def in_chunks(function: Callable[[Any], Any], rows: Any, sizes: Sequence[int]) -> Any:
    """`function` over the leading axis of a pytree, in chunks padded to one of the rising `sizes`.

    It takes the least size that needs four chunks at most.
    """
    count, done = len(jax.tree.leaves(rows)[0]), []
    running: collections.deque[Any] = collections.deque()
    size = next((size for size in sizes if 4 * size >= count), sizes[-1])
    for start in range(0, count, size):
        index = np.minimum(np.arange(start, start + size), count - 1)
        running.append(function(jax.tree.map(lambda x, index=index: x[index], rows)))
        if len(running) > 2:  # Two chunks in flight keep the device busy, and bound its memory.
            done.append(jax.device_get(running.popleft()))
    done += jax.device_get(list(running))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *done)


def _slots_for(length: int) -> int:
    """The padded length of an outfit: one of five, so that few shapes are compiled."""
    return next(slots for slots in (5, 8, 12, 16, MAX_ITEMS) if slots >= length)


def over_outfits(
    function: Callable[..., Any], outfits: np.ndarray, *more: Any, sizes: Sequence[int] = ()
) -> Any:
    """`function(outfits, *more)`, row by row, with outfits of like length padded together.

    Outfits have their empty slots (-1) last. Each result has one row per outfit.
    """
    lengths = (outfits >= 0).sum(1)
    buckets = np.array([_slots_for(n) for n in range(lengths.max() + 1)])[lengths]
    extra = max(buckets.max() - outfits.shape[1], 0)
    outfits = np.pad(outfits, ((0, 0), (0, extra)), constant_values=-1)
    # On a CPU, a larger chunk needs fresh memory on every call, which costs more than the work.
    pairs, steps = (1600, (1, 64)) if hardware.on_cpu() else (400_000, (64, 256, 1024, 4096))
    parts, done = [], []
    for slots in np.unique(buckets).tolist():
        rows = np.flatnonzero(buckets == slots)
        large = max(pairs // slots**2, 4)
        ladder = [*(size for size in steps if size < large), large]
        chosen = outfits[rows, :slots], *(x[rows] for x in more)
        parts.append(in_chunks(lambda x: function(*x), chosen, sizes or ladder))
        done.append(rows)
    as_given = np.argsort(np.concatenate(done))
    return jax.tree.map(lambda *x: np.concatenate(x)[as_given], *parts)
