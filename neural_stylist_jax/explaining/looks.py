"""An item's looks: its colour, print and kind of garment, as chances over names.

Its shade is its colour by the palette alone, and its cut a vector of what no name tells.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from neural_stylist_jax.data import palettes
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.explaining import title_traits
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.phrases import Words
from neural_stylist_jax.recognition.recognizer import Recognizer

__all__ = ["TRAITS", "Describer", "Subjects", "likeness", "packed"]

TRAITS = ("color", "print", "style")  # Style is the kind of garment.
_CUT = 64  # Dimensions.
_PENALTY = 0.3
_COLOR_SPREAD = 0.03  # Of a named colour, as a squared distance in `palettes.cone`.
_PLAIN_ODDS = 20  # Most clothes are plain, and the tower takes a weave or a buckle for a print.
_BLOCK = 4096
_READERS = {"print": title_traits.print_in, "style": title_traits.garment_in}


class Subjects(NamedTuple):
    """Items to describe."""

    rows: Rows
    types: np.ndarray
    titles: Sequence[str]

    def block(self, start: int) -> "Subjects":
        part = slice(start, start + _BLOCK)
        rows = self.rows.subset(np.arange(len(self.types))[part])
        return Subjects(rows, self.types[part], self.titles[part])


def packed(fields: dict[str, np.ndarray]) -> np.ndarray:
    """Looks are one record an item, with a field for each trait, `shade` and `cut`."""
    layout = [(name, np.float16, x.shape[1:]) for name, x in sorted(fields.items())]
    looks = np.empty(len(fields["cut"]), layout)
    for name, values in fields.items():
        looks[name] = values
    return looks


def likeness(some: np.ndarray, others: np.ndarray) -> dict[str, np.ndarray]:
    """By trait, [some, others]: how alike their looks are, up to 1."""

    def overlap(field: str) -> np.ndarray:
        return np.sqrt(some[field], dtype="f4") @ np.sqrt(others[field], dtype="f4").T

    cut = some["cut"].astype("f4") @ others["cut"].astype("f4").T
    return {
        "color": (overlap("color") + overlap("shade")) / 2,
        "print": overlap("print"),
        "style": (overlap("style") + cut) / 2,
    }


class Describer(NamedTuple):
    """A text tower names prints and garments. Without one, titles do."""

    colors: Words  # Each one's vector is its place in `palettes.cone`.
    mean: np.ndarray  # Of the last level.
    spread: np.ndarray
    words: dict[str, Words]  # By trait: the text tower's phrases, or else probes for titles' words.
    by_garment: np.ndarray | None  # As `TypeGuesser`'s, if there is a text tower.
    cut_axes: np.ndarray  # [last level, cut]
    cut_offsets: np.ndarray  # [`_surface`, cut]: what colour and print add along those axes.

    @classmethod
    def fit(cls, recognizer: Recognizer, training: Subjects, width: int) -> "Describer":
        """`width` is that of the last level."""
        from sklearn.utils.extmath import randomized_svd  # Slow to import.

        features = training.rows.take("inputs")[:, -width:]
        mean, spread = features.mean(0), features.std(0) + 1e-6
        photos = (features - mean) / spread
        phrases, by_garment = recognizer.phrases, None
        if phrases:
            words = {"color": phrases.colors, "print": phrases.prints, "style": phrases.garments}
            by_garment = recognizer.guesser.by_garment
        else:
            words = _probes(training, photos)
        points = palettes.cone(np.array(list(lexicon.COLORS.values())) / 255)
        colors, unfitted = Words.of(list(lexicon.COLORS), points), np.zeros(0)
        named = cls(colors, mean, spread, words, by_garment, unfitted, unfitted)

        # The cut is what remains of a photo once colour and print have explained what they can.
        surface = _surface(named._traits(training))
        gram = surface.T @ surface + _PENALTY * np.eye(surface.shape[1])
        explained = np.linalg.solve(gram, surface.T @ photos)
        axes = randomized_svd(photos - surface @ explained, _CUT, n_iter=4, random_state=0)[2].T
        return named._replace(
            cut_axes=axes.astype("f4"), cut_offsets=(explained @ axes).astype("f4")
        )

    def __call__(self, items: Subjects) -> np.ndarray:
        starts = range(0, len(items.types), _BLOCK)
        return np.concatenate([self._looks(items.block(start)) for start in starts])

    @property
    def has_tower(self) -> bool:
        return self.by_garment is not None

    def named(self, looks: np.ndarray, trait: str) -> np.ndarray:
        """Each item's likeliest name, or the empty text."""
        names = self.colors.names if trait == "color" else self.words[trait].names
        return np.where(looks[trait].any(1), names[looks[trait].argmax(1)], "")

    def _looks(self, items: Subjects) -> np.ndarray:
        traits = self._traits(items)
        cut = self._photos(items) @ self.cut_axes - _surface(traits) @ self.cut_offsets
        return packed(traits | {"cut": cut / (np.linalg.norm(cut, axis=1, keepdims=True) + 1e-9)})

    def _photos(self, items: Subjects) -> np.ndarray:
        return (items.rows.take("inputs")[:, -len(self.mean) :] - self.mean) / self.spread

    def _traits(self, items: Subjects) -> dict[str, np.ndarray]:
        shade = self._palette_shares(items.rows.take("palette"))
        if self.by_garment is None:
            photos = self._photos(items)
            return {"shade": shade, "color": shade} | {
                trait: title_traits.chances(_READERS[trait], probe, items.titles, photos)
                for trait, probe in self.words.items()
            }
        features = items.rows.take("inputs")
        seen = {trait: words.chances(features) for trait, words in self.words.items()}
        prior = np.where(self.words["print"].names == lexicon.PLAIN, _PLAIN_ODDS, 1)
        return {
            "shade": shade,
            "color": seen["color"],
            "print": _shares(seen["print"] * prior),
            "style": _shares(seen["style"] * self.by_garment.T[items.types]),  # A bag is no skirt.
        }

    def _palette_shares(self, rows: np.ndarray) -> np.ndarray:
        points = palettes.cone(palettes.to_rgb(rows))[:, :, None]
        distances = np.square(points - self.colors.vectors).sum(-1)
        distances[..., np.isin(self.colors.names, lexicon.METALS)] = np.inf
        return _shares((softmax(-distances / _COLOR_SPREAD, axis=-1) * rows[..., 4:]).sum(1))


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-30)


def _probes(training: Subjects, photos: np.ndarray) -> dict[str, Words]:
    titles = training.titles
    names = {
        "print": list(lexicon.PRINTS),
        "style": title_traits.garment_names(titles, training.types),
    }
    return {t: title_traits.fit(read, names[t], titles, photos) for t, read in _READERS.items()}


def _surface(traits: dict[str, np.ndarray]) -> np.ndarray:
    """Colour and print side by side, and a constant."""
    return np.column_stack(
        [traits["shade"], traits["color"], traits["print"], np.ones(len(traits["color"]))]
    )
