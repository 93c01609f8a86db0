"""All that a run knows about single photos."""

from typing import Any, NamedTuple

import numpy as np

from neural_stylist_jax.data import emptiness, palettes
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.inference.scoring import Scorer
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.familiarity import References, collect_references
from neural_stylist_jax.recognition.phrases import Phrases, Words
from neural_stylist_jax.recognition.types import TypeGuesser

__all__ = ["Examples", "Recognizer", "Sighting", "palette_colors"]

_OWN_KIND = 0.5  # The familiarity from which the text tower may not refuse a photo.
_COMMON = 0.1  # The share of a catalogue from which blanks, say, are its own kind: swatches.
_SLACK = 0.02  # In cosine, below the `Matches.lead` that a catalogue's own photos have.
_BLOCK = 4096


class Examples(NamedTuple):
    rows: Rows
    types: np.ndarray


class Sighting(NamedTuple):
    """One value for each photo."""

    types: np.ndarray
    colors: np.ndarray  # Empty texts without a text tower.
    instead: np.ndarray  # What it shows in place of a garment, or the empty text.


def palette_colors(rows: np.ndarray) -> np.ndarray:
    """The name of each palette's main colour."""
    from scipy import spatial  # Slow to import, and only `describe` needs it.

    names = np.array([name for name in lexicon.COLORS if name not in lexicon.METALS])
    named = palettes.cone(np.array([lexicon.COLORS[name] for name in names]) / 255)
    nearest = spatial.KDTree(named).query(palettes.cone(palettes.to_rgb(rows)))[1]
    shares = np.zeros((len(rows), len(names)))
    np.add.at(shares, (np.arange(len(rows))[:, None], nearest), rows[..., 4])
    return names[shares.argmax(1)]


class Recognizer(NamedTuple):
    references: References
    guesser: TypeGuesser
    refused: np.ndarray  # For each of `emptiness.KINDS`, whether to refuse it.
    least_lead: np.ndarray  # The `Matches.lead` below which a photo shows no garment.
    phrases: Phrases | None  # None if the backbone has no text tower.

    @classmethod
    def fit(
        cls, scorer: Scorer, photos: Examples, views: Examples, phrases: Phrases | None
    ) -> "Recognizer":
        """From training photos, and from restaged views of them, which only teach types."""
        spec, features = scorer.network.model.spec, photos.rows.take("inputs")
        last_level = np.concatenate([features, views.rows.take("inputs")])[:, -spec.widths[-1] :]
        types = np.concatenate([photos.types, views.types])
        empty = np.bincount(photos.rows.take("empty"), minlength=len(emptiness.KINDS))
        matches, least_lead = phrases.match(last_level) if phrases else None, 0.0
        if matches:  # The tower may doubt a catalogue's whole kind, such as drawings.
            least_lead = min(0, np.percentile(matches.lead[: len(features)], 1) - _SLACK)
        return cls(
            collect_references(scorer, features, photos.types),
            TypeGuesser.fit(last_level, types, spec.types, matches),
            empty < _COMMON * len(features),
            np.array(least_lead, np.float32),
            phrases,
        )

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "Recognizer":
        words = {name: Words(**part) for name, part in tree.get("phrases", {}).items()}
        return cls(
            References(**tree["references"]),
            TypeGuesser(**tree["guesser"]),
            tree["refused"],
            tree["least_lead"],
            Phrases(**words) if words else None,
        )

    def to_tree(self) -> dict[str, Any]:
        tree = {
            "references": self.references._asdict(),
            "guesser": {name: x for name, x in self.guesser._asdict().items() if x is not None},
            "refused": self.refused,
            "least_lead": self.least_lead,
        }
        if self.phrases:
            kinds = self.phrases._asdict().items()
            tree["phrases"] = {name: words._asdict() for name, words in kinds}
        return tree

    def look(self, rows: Rows, familiarity: np.ndarray) -> Sighting:
        blocks = np.split(np.arange(len(rows)), range(_BLOCK, len(rows), _BLOCK))
        parts = [self._look(rows.subset(block), familiarity[block]) for block in blocks]
        return Sighting(*map(np.concatenate, zip(*parts, strict=True)))

    def _look(self, rows: Rows, familiarity: np.ndarray) -> Sighting:
        features = rows.take("inputs")
        empty = np.where(self.refused, emptiness.KINDS, "")[rows.take("empty")]
        if not self.phrases:
            return Sighting(
                self.guesser(features, familiarity, None), np.full(len(rows), ""), empty
            )
        matches = self.phrases.match(features)
        doubted = (matches.lead < self.least_lead) & (familiarity < _OWN_KIND) & (empty == "")
        other_thing = self.phrases.other_things.names[matches.other_things.argmax(1)]
        return Sighting(
            self.guesser(features, familiarity, matches),
            self.phrases.colors.names[matches.colors.argmax(1)],
            np.where(doubted, other_thing, empty),
        )
