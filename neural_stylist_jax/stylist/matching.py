"""How well a shelf's items answer the words of a wish."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from PIL import ImageColor
from scipy.special import softmax

from data_builders.errors import InputError
from data_builders.messages import some
from neural_stylist_jax.data.palettes import cone, to_rgb
from neural_stylist_jax.data.words import split_words
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.phrases import SHARPNESS, Words, text_vectors, unit_rows
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.shelves import Shelf
from neural_stylist_jax.wishing.parsing import traits_in_title
from neural_stylist_jax.wishing.vocabulary import Trait

__all__ = ["Matcher"]

_BY_COLOR = 0.4  # The weight of a shade's colour, such as brown, against its own name, camel.
_BY_PALETTE = 0.3  # The weight of the palette against the text tower.
_BY_MOODS, _MOOD_SHARPNESS = 0.5, 15  # The weight of the lexicon's moods, and their softmax.
_SPREADS = {"beside tower": 0.08, "alone": 0.03, "rgb": 0.15}  # Squared distances in `cone`.


def _once_a_shelf(method: Callable[[Any, Shelf], Any]) -> Callable[[Any, Shelf], Any]:
    known = weakref.WeakKeyDictionary[Shelf, Any]()

    @functools.wraps(method)
    def remembering(self: Any, shelf: Shelf) -> Any:
        if shelf not in known:
            known[shelf] = method(self, shelf)
        return known[shelf]

    return remembering


def _nearness(shelf: Shelf, colors: Sequence[Sequence[int]], spread: float) -> np.ndarray:
    """[items, colors]: the share of each palette that is near each colour."""
    palettes = shelf.items.palettes[shelf.numbers]
    own, named = cone(to_rgb(palettes)), cone(np.array(colors) / 255)
    distances = np.square(own).sum(-1, keepdims=True) - 2 * own @ named.T + np.square(named).sum(1)
    shares = palettes[..., 4:] / np.maximum(palettes[..., 4:].sum(1, keepdims=True), 1e-9)
    return (np.exp(-distances / spread) * shares).sum(1)


def _sum_of(chances: np.ndarray, names: Iterable[str], trait: Trait) -> np.ndarray:
    return chances[:, [name in trait.names for name in names]].sum(1, dtype=float)


class Matcher:
    """Photos decide, through the text tower. A title that names a trait does too, but for colour.

    Without a tower there are only titles and palettes.
    """

    def __init__(self, run: Run):
        self.run = run
        self._vector = functools.lru_cache(1024)(self._encoded)
        self._tower_in_use = threading.Lock()  # Or two threads would each load it, at 1 GB.

    def chances(self, trait: Trait, shelf: Shelf) -> np.ndarray:
        """For each position, the chance that the item has it."""
        if trait.field == "type":
            return np.full(len(shelf), float(self.run.manifest.types[shelf.kind] in trait.names))
        if trait.field == "color":
            return _sum_of(self._shades(shelf), lexicon.SHADES, trait)
        if trait.field == "rgb":
            colors = list(map(ImageColor.getrgb, trait.names))
            return _nearness(shelf, colors, _SPREADS["rgb"]).max(1)
        chances = self._seen(trait, shelf)
        for named, positions in self._titled(shelf).items():
            if named.field == trait.field and named.names <= trait.names:
                chances[positions] = 1
        return chances

    def suits(self, words: str, shelf: Shelf) -> np.ndarray:
        """For each position, how well the item suits an occasion. Only the order means much."""
        if self.run.phrases:
            return self._gists(shelf) @ self._direction(words, self.run.phrases.moods)
        wanted = set(split_words(words))
        return np.array([len(wanted & title) for title in self._title_words(shelf)], float)

    def resembles(self, words: str, shelf: Shelf) -> np.ndarray:
        """As `suits`, for words that describe the item itself."""
        if self.run.phrases:
            return self._gists(shelf) @ self._vector(f"a {words}")
        return self.suits(words, shelf)

    def check_knows(self, words: Sequence[str], catalog: Catalog) -> None:
        """Refuses words that nothing would read."""
        if self.run.phrases or not words:
            return
        shelves = map(catalog.shelf, range(len(self.run.manifest.types)))
        titles = set[str]().union(*(x for shelf in shelves for x in self._title_words(shelf)))
        if strange := [repr(word) for word in words if not titles.issuperset(split_words(word))]:
            raise InputError(
                f"no title has {some(strange)}. This run has no text tower, so a wish can name"
                " only colours and words of titles. The default backbone, SigLIP, has one."
            )

    def _encoded(self, subject: str) -> np.ndarray:
        with self._tower_in_use:
            return text_vectors(self.run.text_encoder, [subject], None)[0]

    def _direction(self, words: str, moods: Words) -> np.ndarray:
        """What the words add to a plain outfit, drawn toward the lexicon's moods that it is near.

        Those were each averaged over several garments, and so favour none.
        """
        own = unit_rows(self._vector(f"an outfit for {words}") - self._vector("an outfit"))
        known = unit_rows(moods.vectors - moods.vectors.mean(0))
        nearest = unit_rows(softmax(_MOOD_SHARPNESS * known @ own) @ known)
        return unit_rows(own + _BY_MOODS * nearest)

    def _seen(self, trait: Trait, shelf: Shelf) -> np.ndarray:
        looks, phrases = shelf.items.looks, self.run.phrases
        if not phrases or looks is None:
            return np.zeros(len(shelf))
        if trait.field == "fabric":
            return _sum_of(self._fabrics(shelf), phrases.fabrics.names, trait)
        if trait.field == "print":
            return _sum_of(looks["print"][shelf.numbers], phrases.prints.names, trait)
        return _sum_of(looks["style"][shelf.numbers], phrases.garments.names, trait)

    @_once_a_shelf
    def _gists(self, shelf: Shelf) -> np.ndarray:
        return np.asarray(shelf.items.gists)[shelf.numbers].astype(np.float32)

    @_once_a_shelf
    def _fabrics(self, shelf: Shelf) -> np.ndarray:
        assert self.run.phrases
        return self.run.phrases.fabrics.chances(self._gists(shelf))

    @_once_a_shelf
    def _shades(self, shelf: Shelf) -> np.ndarray:
        """[items, shades] of chances."""
        colors, rgb = zip(*lexicon.SHADES.values(), strict=True)
        if not (phrases := self.run.phrases):
            near = _nearness(shelf, rgb, _SPREADS["alone"]) + 1e-30
            return near / near.sum(1, keepdims=True)
        gists, numbers = self._gists(shelf), list(map(list(lexicon.COLORS).index, colors))
        by_color, by_name = phrases.colors.cosines(gists)[:, numbers], phrases.shades.cosines(gists)
        by_tower = SHARPNESS * (_BY_COLOR * by_color + (1 - _BY_COLOR) * by_name)
        by_palette = np.log(_nearness(shelf, rgb, _SPREADS["beside tower"]) + 0.01)
        return softmax(by_tower + _BY_PALETTE * by_palette, axis=1)

    @_once_a_shelf
    def _titled(self, shelf: Shelf) -> dict[Trait, list[int]]:
        """The positions of the items whose titles name each trait."""
        found, read = dict[Trait, list[int]](), functools.cache(traits_in_title)
        for position, n in enumerate(shelf.numbers.tolist()):
            for trait in read(shelf.items.entries[n].title):
                found.setdefault(trait, []).append(position)
        return found

    @_once_a_shelf
    def _title_words(self, shelf: Shelf) -> list[set[str]]:
        return [set(split_words(shelf.items.entries[n].title)) for n in shelf.numbers.tolist()]
