"""Packs training outfits into batches of one shape. A batch holds each of its items once."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from jax.tree_util import register_static

from neural_stylist_jax.data import sampling
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.dataset import Dataset, codes
from neural_stylist_jax.data.examples import Examples
from neural_stylist_jax.data.views import Views

__all__ = ["Batch", "Batcher", "Draw", "Features", "Images", "ItemTable", "Portion", "Totals"]

# Longer positives train as a fresh subset each epoch, since pairs cost the square of the length.
_MAX_TRAINING_ITEMS = 8


class Images(NamedTuple):
    """A batch's photos, or one host's share of them."""

    pixels: Any  # [images, side, side, 3]
    present: Any  # [images] false for padding
    noise: Any  # [images, 3] uniform, for flips and crops


@register_static
@dataclasses.dataclass(frozen=True)
class Totals:
    """Of the whole training, for a term that keeps a row for each. They stay numbers under jit."""

    items: int = 0
    examples: int = 0


class Batch(NamedTuple):
    """N items, and B outfits of L slots that index them."""

    inputs: Any  # [N, features], or `Images` when fine-tuning
    palettes: Any  # [N, 5, 5]
    types: Any  # [N]
    attributes: Any  # [N, attributes]: see `data.attributes`
    pools: Any  # [N] equal for items of one type and group
    words: Any  # [N, W] ids, 0 for none
    titles: Any  # [N] equal for items with the same words
    present: Any  # [N] false for padding
    outfits: Any  # [B, L]
    mask: Any  # [B, L] true for filled slots
    labels: Any  # [B] 0 is the best grade
    positive: Any  # [B] true for real outfits that are not bad
    rivals: Any  # [B, L] the outfits with some items replaced; equal to them where not
    step: Any  # Steps done.
    progress: Any  # The share of training done.
    shifts: Any = None  # [N, features] to add to the features, as restaging would
    loose: Any = None  # [N] true for the items that are there beside the outfits'
    items: Any = None  # [N] numbers below `totals.items`, the same at every step
    examples: Any = None  # [B] the outfits' numbers, below `totals.examples`
    totals: Totals = Totals()
    studies: Mapping[str, Any] = {}  # Each [N, ...]: see `OutfitModel.study`


class ItemTable(NamedTuple):
    """By item number, what batches take of each item."""

    rows: Rows  # Features or pixels, and palettes. The views follow the items.
    types: np.ndarray
    attributes: np.ndarray
    words: np.ndarray
    views: Views | None


class Features(NamedTuple):
    """What a frozen training's batches take their `inputs` and `shifts` from, on any device."""

    rows: Any  # [items and views, features]
    shifts: Any  # [views, features], or None

    def gathered(self, batch: Batch) -> Batch:
        """From a batch that holds their numbers."""
        return _shifted(batch, self.shifts)._replace(inputs=self.rows[batch.inputs])


def _shifted(batch: Batch, shifts: Any) -> Batch:
    if shifts is None:
        return batch._replace(shifts=None)
    return batch._replace(shifts=shifts[batch.shifts] * (batch.shifts >= 0)[:, None])


class Draw(NamedTuple):
    """What one step trains on."""

    numbers: np.ndarray  # Of its outfits, among the examples.
    outfits: np.ndarray  # Their items, with -1 in empty slots.
    step: int
    progress: float


class Portion(NamedTuple):
    """Which of a batch's images to read: those for some of the devices that divide them."""

    devices: int = 1
    mine: tuple[int, ...] = (0,)


class Batcher:
    """Batches as a pure function of the seed, the epoch and the step."""

    def __init__(
        self,
        dataset: Dataset,
        examples: Examples,
        items: ItemTable,
        sampler: sampling.Sampler,
        *,
        size: int,
        epochs: int,
        seed: int,
        loose: int = 0,
    ):
        """A step has `size` examples, and `loose` further training items."""
        self.items, self.pools, self.sampler = items, dataset.pools, sampler
        self.size, self.epochs, self.seed = size, epochs, seed
        self.outfits, self.labels = examples
        self.trained = np.unique(dataset.worn)
        self.positive = self.labels < len(dataset.grades) - 1
        self.known = set(sampling.as_sets(self.outfits[self.positive]))
        self.titles = codes(row.tobytes() for row in items.words)
        self.length = self.outfits.shape[1]
        if not dataset.labelled:  # Part of a graded outfit might not have its grade.
            self.length = min(self.length, _MAX_TRAINING_ITEMS)
        self.budget = self._budget()
        self.loose = min(loose, len(self.trained))

    def __iter__(self) -> Iterator[Batch]:
        return map(self.batch, self.draws())

    def __len__(self) -> int:
        return self.epoch_ends[-1]

    def _budget(self) -> int:
        """The items that `size` outfits need on average, so that few of a batch's are padding."""
        shuffled = self._shuffled(0)[1]
        starts = range(0, max(len(shuffled) - self.size, 0) + 1, self.size)
        needs = [len(np.setdiff1d(shuffled[start : start + self.size], -1)) for start in starts]
        need = max(np.mean(needs), 2 * self.length)
        return 8 * int(np.ceil(need / 8))

    def _shuffled(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, 0, epoch])
        order = rng.permutation(len(self.outfits))
        outfits = self.outfits[order]
        slots = np.argsort(rng.random(outfits.shape) + (outfits < 0), 1)[:, : self.length]
        return order, np.take_along_axis(outfits, slots, 1)

    def _starts(self, outfits: np.ndarray) -> list[int]:
        """Where each step begins: it has up to `size` outfits, within the budget."""
        starts, held = [0], set[int]()
        for n, outfit in enumerate(sampling.as_sets(outfits)):
            if n - starts[-1] == self.size or len(held) + len(outfit - held) > self.budget:
                starts.append(n)
                held = set()
            held |= outfit
        if len(starts) > 1 and len(outfits) - starts[-1] < self.size // 2:
            # A scrap of a batch has few negatives to draw on, so it shares with the one before.
            middle = (starts[-2] + len(outfits)) // 2
            if len(np.setdiff1d(outfits[middle:], -1)) <= self.budget:
                starts[-1] = middle
        return starts

    @functools.cached_property
    def _starts_by_epoch(self) -> list[list[int]]:
        return [self._starts(self._shuffled(epoch)[1]) for epoch in range(self.epochs)]

    @functools.cached_property
    def epoch_ends(self) -> list[int]:
        """The steps done by the end of each epoch. Epochs differ a little in length."""
        return np.cumsum([len(starts) for starts in self._starts_by_epoch]).tolist()

    def epochs_done(self, step: int) -> float:
        return float(np.interp(step, [0, *self.epoch_ends], range(self.epochs + 1)))

    def draws(self, first: int = 0) -> Iterator[Draw]:
        """Those of every step from `first` on."""
        for epoch, (starts, end) in enumerate(
            zip(self._starts_by_epoch, self.epoch_ends, strict=True)
        ):
            if end <= first:
                continue
            numbers, outfits = (np.split(x, starts[1:]) for x in self._shuffled(epoch))
            begin = end - len(starts)
            for n in range(max(first - begin, 0), len(starts)):
                progress = (epoch + n / len(starts)) / self.epochs
                yield Draw(numbers[n], outfits[n], begin + n, progress)

    def _inputs(self, rows: np.ndarray, present: np.ndarray, step: int, portion: Portion) -> Any:
        table = self.items.rows
        if table.table["inputs"].ndim == 2:  # Features.
            return table.take("inputs", rows)
        extra = -len(rows) % portion.devices
        rows, present = np.pad(rows, (0, extra), "edge"), np.pad(present, (0, extra))
        noise = np.random.default_rng([self.seed, 2, step]).random((len(rows), 3), np.float32)
        mine = np.arange(len(rows)).reshape(portion.devices, -1)[list(portion.mine)].ravel()
        return Images(table.take("inputs", rows[mine]), present[mine], noise[mine])

    def _loose(self, worn: np.ndarray, step: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, 3, step])
        count = min(self.loose + len(worn), len(self.trained))
        drawn = rng.choice(self.trained, count, replace=False)
        return drawn[~np.isin(drawn, worn)][: self.loose]

    @property
    def _shifts(self) -> np.ndarray | None:
        return self.items.views.shifts if self.items.views else None

    def features(self, limit: int) -> Features | None:
        """All that `numbered` batches point to, if they are features within `limit` bytes."""
        rows, column = self.items.rows, self.items.rows.table["inputs"]
        count = len(rows) + (0 if self._shifts is None else len(self._shifts))
        if column.ndim > 2 or count * column[0].nbytes > limit:
            return None
        return Features(rows.take("inputs"), self._shifts)

    def batch(self, draw: Draw, portion: Portion = Portion()) -> Batch:
        batch = self.numbered(draw)
        inputs = self._inputs(batch.inputs, batch.present, draw.step, portion)
        return _shifted(batch, self._shifts)._replace(inputs=inputs)

    def numbered(self, draw: Draw) -> Batch:
        """With the numbers of rows in place of its `inputs` and `shifts`."""
        numbers, outfits, step, progress = draw
        rng = np.random.default_rng([self.seed, 1, step])
        mask, positive = outfits >= 0, self.positive[numbers]
        slots = self.sampler(rng, mask & positive[:, None], progress)
        rivals = sampling.replace(rng, outfits, slots, outfits[mask], self.pools, self.known)
        worn = np.unique(outfits[mask])
        distinct = np.union1d(worn, self._loose(worn, step)) if self.loose else worn
        items = np.pad(distinct, (0, self.budget + self.loose - len(distinct)), "edge")
        present = np.arange(len(items)) < len(distinct)
        shown, shifts = self.items.views.draw(rng, items) if self.items.views else (items, None)

        def pad(rows: np.ndarray) -> np.ndarray:
            return np.pad(rows, [(0, self.size - len(rows))] + [(0, 0)] * (rows.ndim - 1))

        return Batch(
            inputs=shown,
            palettes=self.items.rows.take("palette", shown),
            types=self.items.types[items],
            attributes=self.items.attributes[items],
            pools=self.pools[items],
            words=self.items.words[items],
            titles=self.titles[items],
            present=present,
            outfits=pad(np.searchsorted(distinct, outfits).astype(np.int32)),
            mask=pad(mask),
            labels=pad(self.labels[numbers].astype(np.int32)),
            positive=pad(positive),
            rivals=pad(np.searchsorted(distinct, rivals).astype(np.int32)),
            step=np.int32(step),
            progress=np.float32(progress),
            shifts=shifts,
            loose=present & ~np.isin(items, worn),
            items=np.searchsorted(self.trained, items).astype(np.int32),
            examples=pad(numbers.astype(np.int32)),
            totals=Totals(len(self.trained), len(self.outfits)),
        )
