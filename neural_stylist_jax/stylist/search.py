"""The one search: add an item to each of some outfits, and keep the best."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.inference.scoring import Scorer
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes

__all__ = ["Found", "Search"]

SHORTLIST = 64
_WIDTH = 12  # Of the beam, at least.


class Found(NamedTuple):
    outfit: Clothes
    score: float


@dataclasses.dataclass(frozen=True)
class Search:
    scorer: Scorer
    catalog: Catalog
    aspect: str = "overall"
    shortlist: int = SHORTLIST  # 0 scores every candidate with the whole model.
    # Narrows the catalogue numbers of a type's candidates, as a wish for a colour does.
    narrow: Callable[[int, np.ndarray], np.ndarray] | None = None

    def candidates(
        self, outfit: Clothes, kind: int, group: str, avoid: Sequence[str], count: int
    ) -> np.ndarray:
        """Catalogue numbers to score in full: of the type and group, on offer, and not worn."""
        shelf = self.catalog.shelf(kind)
        photos = [hash(digest) for digest in (*avoid, *(entry.digest for entry in outfit.entries))]
        allowed = self.catalog.offered[shelf.numbers] & ~np.isin(shelf.photos, photos)
        if group:
            allowed &= (shelf.groups == group) | (shelf.groups == "")
        if self.narrow:
            allowed &= np.isin(shelf.numbers, self.narrow(kind, shelf.numbers[allowed]))
        positions = np.flatnonzero(allowed)
        keep = max(self.shortlist, count)
        if self.shortlist and len(positions) > keep and len(outfit) and self.scorer.has_pair_space:
            row = np.arange(len(outfit))[None]
            blocks = [
                self.scorer.affinities(outfit.embedded, row, b, kind, self.aspect)[0]
                for b in shelf.blocks
            ]
            affinity = np.concatenate(blocks)[positions]
            positions = np.sort(positions[np.argpartition(-affinity, keep)[:keep]])
        return shelf.numbers[positions]

    def additions(
        self, outfit: Clothes, kind: int, group: str, count: int, avoid: Sequence[str] = ()
    ) -> list[Found]:
        """The `count` best outfits that add one item of a type, best first. The item comes last."""
        numbers = self.candidates(outfit, kind, group, avoid, count)
        size = len(outfit)
        if not len(numbers):
            return []
        if size:
            rows = np.column_stack(
                [np.tile(np.arange(size), (len(numbers), 1)), size + np.arange(len(numbers))]
            )
            items = outfit.embedded.join(self.catalog.embedded.take(numbers))
            scores = self.scorer.scores(items, rows, self.aspect)
        else:  # One item has no score, so take them as they come.
            scores = np.zeros(len(numbers))
        best: dict[str, Found] = {}  # One listing of each photo.
        for n in np.argsort(-scores, kind="stable"):
            added = self.catalog.take([numbers[n]])
            best.setdefault(added.entries[0].digest, Found(outfit.joined(added), float(scores[n])))
            if len(best) == count:
                break
        return list(best.values())

    def complete(
        self, outfit: Clothes, kinds: Sequence[int], group: str, count: int
    ) -> list[Found]:
        """Beam search over the types in turn. A type with no candidates is passed over."""
        beam = [Found(outfit, 0.0)]
        width = max(_WIDTH, 2 * count)
        for kind in kinds:
            grown = []
            for partial, _ in beam:  # Its first item that has a group settles the group.
                settled = next((entry.group for entry in partial.entries if entry.group), "")
                grown += self.additions(partial, kind, group or settled, width)
            beam = _varied(grown, len(outfit), width) or beam
        return [found for found in beam[:count] if len(found.outfit) > max(len(outfit), 1)]


def _varied(found: list[Found], given: int, count: int) -> list[Found]:
    """Picks in turn the best outfit among those that reuse the fewest added items."""
    ranked = sorted(found, key=lambda option: -option.score)
    left = {frozenset(e.digest for e in option.outfit.entries[given:]): option for option in ranked}
    used = set[str]()
    picked = list[Found]()
    while left and len(picked) < count:
        added = min(left, key=lambda items: len(items & used))
        picked.append(left.pop(added))
        used |= added
    return picked
