"""Training items that a run keeps, to put in the place of an item under diagnosis."""

from typing import Any, NamedTuple

import jax
import numpy as np

from neural_stylist_jax.inference.scoring import Embedded, Scorer

__all__ = ["Chosen", "StandIns", "collect"]

_USED = 8  # For each item of an outfit.
_KEPT = {True: 128, False: 24}  # For each type and group: more if a pair space ranks them cheaply.


class Chosen(NamedTuple):
    """Stand-ins for the filled slots of some outfits, in row order."""

    embeddings: dict[str, np.ndarray]
    ranks: np.ndarray  # [rank, slots] into the embeddings, best first.

    def means(self) -> dict[str, Any]:
        count = len(self.ranks)
        return {n: sum(x[rank] for rank in self.ranks) / count for n, x in self.embeddings.items()}

    def at_level(self, level: str, worn: Embedded) -> "Chosen":
        """They differ from the `worn` items, one for each slot, in that one embedding alone."""
        mixed = worn.take(np.tile(np.arange(len(worn.types)), len(self.ranks))).embeddings
        mixed[level] = self.embeddings[level][self.ranks.ravel()]
        return Chosen(mixed, np.arange(self.ranks.size).reshape(self.ranks.shape))


class StandIns(NamedTuple):
    embeddings: dict[str, np.ndarray]
    banks: np.ndarray  # [groups + 1, types, kept] into the embeddings. The last group is all.

    def nearest_group(self, worn: Embedded) -> int:
        """The group whose stand-ins are most like these items."""
        if len(self.banks) <= 2:
            return 0
        index = self.banks[:-1, worn.types]
        squares = [
            np.square(x[index] - worn.embeddings[n][:, None]).sum(-1)
            for n, x in self.embeddings.items()
        ]
        return int(np.sum(squares, 0).mean(-1).sum(-1).argmin())

    def choose(
        self, scorer: Scorer, items: Embedded, outfits: np.ndarray, groups: np.ndarray, aspect: str
    ) -> Chosen:
        """Those of each slot's type and the outfit's group that best suit the other items."""
        rows, slots = np.nonzero(outfits >= 0)
        pools = np.column_stack([groups[rows], items.types[outfits[rows, slots]]])
        chosen = self.banks[tuple(pools.T)]
        if chosen.shape[1] > _USED:
            rests = _without_slot(outfits[rows], slots)
            for group, kind in np.unique(pools, axis=0):
                here = (pools == (group, kind)).all(1)
                bank = self.banks[group, kind]
                embeddings = {name: x[bank] for name, x in self.embeddings.items()}
                candidates = Embedded(embeddings, np.full(len(bank), kind, np.int32))
                fits = _fits(scorer, items, rests[here], candidates, aspect)
                chosen[here] = bank[np.argsort(-fits, kind="stable")]
        return Chosen(self.embeddings, chosen[:, :_USED].T)


def _without_slot(outfits: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Each outfit less one slot, with the later ones moved up."""
    kept = np.arange(outfits.shape[1]) != slots[:, None]
    return outfits[kept].reshape(len(outfits), -1)


def _fits(
    scorer: Scorer, items: Embedded, rests: np.ndarray, candidates: Embedded, aspect: str
) -> np.ndarray:
    if scorer.retrieves:
        on_device = jax.device_put(candidates.embeddings)
        return scorer.affinities(items, rests, on_device, candidates.types[0], aspect)
    count = len(candidates.types)
    added = np.tile(len(items.types) + np.arange(count), len(rests))
    outfits = np.column_stack([added, rests.repeat(count, 0)])
    return scorer.scores(items.join(candidates), outfits, aspect).reshape(-1, count)


def _typical(vectors: np.ndarray, count: int) -> list[int]:
    """Herding: items whose mean stays nearest the mean of all, which random ones would miss."""
    centered = vectors - vectors.mean(0)
    chosen = list[int]()
    products = centered @ centered.T
    error = products.diagonal().copy()
    for _ in range(count):
        if np.isinf(error).all():  # A small pool repeats.
            return np.resize(chosen, count).tolist()
        chosen.append(int(error.argmin()))
        error += 2 * products[chosen[-1]]
        error[chosen[-1]] = np.inf
    return chosen


def collect(
    scorer: Scorer, items: Embedded, groups: np.ndarray, worn: np.ndarray, shape: tuple[int, int]
) -> StandIns:
    """For (groups, types), from `worn`, a shuffled sample of what training outfits wear."""
    index = np.zeros((shape[0] + 1, shape[1], _KEPT[scorer.retrieves]), int)
    for group, kind in np.ndindex(index.shape[:2]):
        of_type = worn[items.types[worn] == kind]
        pool = next(p for p in (of_type[groups[of_type] == group], of_type, worn) if len(p))[:1000]
        vectors = np.concatenate(list(items.take(pool).embeddings.values()), 1)
        index[group, kind] = pool[_typical(vectors, index.shape[2])]
    used, inverse = np.unique(index, return_inverse=True)
    return StandIns(items.take(used).embeddings, inverse.reshape(index.shape))
