"""The lexicon as vectors of the text tower, and photos matched against them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_builders.images import digest
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.backbones.transformer import WIDTH
from neural_stylist_jax.data.cache import Cache
from neural_stylist_jax.inference.batching import in_chunks
from neural_stylist_jax.recognition import lexicon

__all__ = ["Matches", "Phrases", "Words", "encode_lexicon"]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Words(NamedTuple):
    """Arrays only, so that a run can store it."""

    text: np.ndarray  # UTF-8, one name a line.
    vectors: np.ndarray

    @classmethod
    def of(cls, names: Sequence[str], vectors: np.ndarray) -> "Words":
        return cls(np.frombuffer("\n".join(names).encode(), np.uint8), vectors)

    @property
    def names(self) -> np.ndarray:
        return np.array(self.text.tobytes().decode().split("\n"))


class Matches(NamedTuple):
    """The cosines of some photos with each kind of phrase: [photos, names]."""

    garments: np.ndarray
    colors: np.ndarray
    other_things: np.ndarray

    @property
    def lead(self) -> np.ndarray:
        """How much better each photo fits some garment than it fits any other thing."""
        return self.garments.max(1) - self.other_things.max(1)


class Phrases(NamedTuple):
    garments: Words
    colors: Words
    other_things: Words

    def match(self, features: np.ndarray) -> Matches:
        photos = _unit(features[:, -WIDTH:])  # The last level shares the text tower's space.
        return Matches(*(photos @ words.vectors.T for words in self))


def _vectors(encoder: TextEncoder, subjects: Sequence[str], cache: Cache | None) -> np.ndarray:
    phrases = [f"a photo of {subject}" for subject in subjects]
    keys = [digest(phrase.encode()) for phrase in phrases]
    if cache and ((found := cache.find(keys)).positions >= 0).all():
        return found.take("vector")
    vectors = _unit(in_chunks(encoder, encoder.tokens(phrases), (4,)))
    if cache:
        cache.add(keys, vectors.view(cache.dtype)[:, 0])
    return vectors


def encode_lexicon(encoder: TextEncoder, cache_dir: Path | None) -> Phrases:
    """Give a `cache_dir` only for weights whose name fixes their content."""
    recipe, row = f"{encoder.source} {encoder.tower.dtype}", np.dtype([("vector", "f4", WIDTH)])
    cache = Cache(cache_dir / "phrases", recipe, row) if cache_dir else None
    garments = [name for family in lexicon.GARMENTS.values() for name in family]
    colored = [f"a {color} {staple}" for color in lexicon.COLORS for staple in lexicon.STAPLES]
    by_color = _vectors(encoder, colored, cache).reshape(len(lexicon.COLORS), -1, WIDTH)
    return Phrases(
        Words.of(garments, _vectors(encoder, [f"a {name}" for name in garments], cache)),
        Words.of(list(lexicon.COLORS), by_color.mean(1)),
        Words.of(lexicon.OTHER_THINGS, _vectors(encoder, lexicon.OTHER_THINGS, cache)),
    )
