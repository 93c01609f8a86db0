"""Packs training outfits into batches of one shape. A batch holds each of its items once."""

from typing import Any, NamedTuple

import numpy as np

from neural_stylist_jax.data import sampling, words
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.dataset import Dataset, codes
from neural_stylist_jax.data.views import Views

__all__ = ["Batch", "Batcher"]

# Longer positives train as a fresh subset each epoch, since pairs cost the square of the length.
_MAX_TRAINING_ITEMS = 8


class Batch(NamedTuple):
    """N items, and B outfits of L slots that index them."""

    inputs: Any  # [N, ...] features, or pixels when fine-tuning
    palettes: Any  # [N, 5, 5]
    types: Any  # [N]
    pools: Any  # [N] equal for items of one type and group
    words: Any  # [N, W] ids, 0 for none
    titles: Any  # [N] equal for items with the same words
    present: Any  # [N] false for padding
    outfits: Any  # [B, L]
    mask: Any  # [B, L] true for filled slots
    labels: Any  # [B] 0 is the best level
    positive: Any  # [B] true for real outfits that are not bad
    rivals: Any  # [B, L] the outfits with some items replaced; equal to them where not
    step: Any  # Steps done.
    progress: Any  # The share of training done.
    shifts: Any = None  # [N, features] to add to the features, as restaging would


class Batcher:
    """Batches as a pure function of the seed, the epoch and the step."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Rows,
        types: np.ndarray,
        vocabulary: list[str],
        sampler: sampling.Sampler,
        size: int,
        seed: int,
        views: Views | None = None,
    ):
        outfits = dataset.split("train")
        self.rows, self.types, self.pools = rows, types, dataset.pools
        self.sampler, self.size, self.seed, self.views = sampler, size, seed, views
        self.outfits = dataset.table(outfit.items for outfit in outfits)
        self.labels = np.array(
            [dataset.levels.index(o.label) if dataset.labelled else 0 for o in outfits]
        )
        self.positive = self.labels < len(dataset.levels) - 1
        self.known = set(sampling.as_sets(self.outfits[self.positive]))
        self.words = words.to_ids([item.title for item in dataset.items], vocabulary)
        self.titles = codes(row.tobytes() for row in self.words)
        self.length = self.outfits.shape[1]
        if not dataset.labelled:  # Part of a graded outfit might not have its grade.
            self.length = min(self.length, _MAX_TRAINING_ITEMS)
        # The image budget is what `size` outfits need on average, so that few slots are empty.
        shuffled = self._shuffled(0)[1]
        needs = [
            np.unique(shuffled[n : n + size])
            for n in range(0, max(len(shuffled) - size, 0) + 1, size)
        ]
        need = max(np.mean([(items >= 0).sum() for items in needs]), 2 * self.length)
        self.budget = 8 * int(np.ceil(need / 8))

    def _shuffled(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, 0, epoch])
        order = rng.permutation(len(self.outfits))
        outfits = self.outfits[order]
        slots = np.argsort(rng.random(outfits.shape) + (outfits < 0), 1)[:, : self.length]
        return order, np.take_along_axis(outfits, slots, 1)

    def plan(self, epoch: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each step's outfit numbers and outfits: up to `size` of them, within the budget."""
        order, outfits = self._shuffled(epoch)
        starts, held = [0], set[int]()
        for n, outfit in enumerate(sampling.as_sets(outfits)):
            if n - starts[-1] == self.size or len(held) + len(outfit - held) > self.budget:
                starts.append(n)
                held = set()
            held |= outfit
        if len(starts) > 1 and len(order) - starts[-1] < self.size // 2:
            # A scrap of a batch has few negatives to draw on, so it shares with the one before.
            middle = (starts[-2] + len(order)) // 2
            if len(np.setdiff1d(outfits[middle:], -1)) <= self.budget:
                starts[-1] = middle
        return list(zip(np.split(order, starts[1:]), np.split(outfits, starts[1:]), strict=True))

    def batch(self, numbers: np.ndarray, outfits: np.ndarray, step: int, progress: float) -> Batch:
        """`inputs` holds row numbers, so that each host can read just its own share."""
        rng = np.random.default_rng([self.seed, 1, step])
        mask, positive = outfits >= 0, self.positive[numbers]
        slots = self.sampler(rng, mask & positive[:, None], progress)
        rivals = sampling.replace(rng, outfits, slots, outfits[mask], self.pools, self.known)
        distinct = np.unique(outfits[mask])
        items = np.pad(distinct, (0, self.budget - len(distinct)), "edge")
        shown, shifts = self.views.draw(rng, items) if self.views else (items, None)

        def pad(rows: np.ndarray) -> np.ndarray:
            return np.pad(rows, [(0, self.size - len(rows))] + [(0, 0)] * (rows.ndim - 1))

        return Batch(
            inputs=shown,
            palettes=self.rows.take("palette", shown),
            types=self.types[items],
            pools=self.pools[items],
            words=self.words[items],
            titles=self.titles[items],
            present=np.arange(self.budget) < len(distinct),
            outfits=pad(np.searchsorted(distinct, outfits).astype(np.int32)),
            mask=pad(mask),
            labels=pad(self.labels[numbers].astype(np.int32)),
            positive=pad(positive),
            rivals=pad(np.searchsorted(distinct, rivals).astype(np.int32)),
            step=np.int32(step),
            progress=np.float32(progress),
            shifts=shifts,
        )
