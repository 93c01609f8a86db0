"""The lexicon as vectors of the text tower, and photos matched against them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from data_builders.images import digest
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.backbones.transformer import WIDTH
from neural_stylist_jax.data.cache import Cache
from neural_stylist_jax.inference.batching import in_chunks
from neural_stylist_jax.recognition import lexicon

__all__ = [
    "SHARPNESS",
    "Matches",
    "Phrases",
    "Words",
    "encode_lexicon",
    "gists",
    "text_vectors",
    "unit_rows",
]

SHARPNESS = 100  # Near SigLIP's own scale for a cosine.


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def gists(features: np.ndarray) -> np.ndarray:
    """The photos as unit vectors in the text tower's space, which the last level shares."""
    return unit_rows(features[:, -WIDTH:])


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

    def cosines(self, features: np.ndarray) -> np.ndarray:
        """[photos, names], from features or from `gists`."""
        return gists(features) @ self.vectors.T

    def chances(self, features: np.ndarray) -> np.ndarray:
        return softmax(SHARPNESS * self.cosines(features), axis=1)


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
    prints: Words
    shades: Words
    fabrics: Words
    moods: Words

    def match(self, features: np.ndarray) -> Matches:
        kinds = self.garments, self.colors, self.other_things
        return Matches(*(words.cosines(features) for words in kinds))


def text_vectors(encoder: TextEncoder, subjects: Sequence[str], cache: Cache | None) -> np.ndarray:
    """A unit vector for a photo of each."""
    phrases = [f"a photo of {subject}" for subject in subjects]
    keys = [digest(phrase.encode()) for phrase in phrases]
    if cache and ((found := cache.find(keys)).positions >= 0).all():
        return found.take("vector")
    vectors = unit_rows(in_chunks(encoder, encoder.tokens(phrases), (1, 4)))
    if cache:
        cache.add(keys, vectors.view(cache.dtype)[:, 0])
    return vectors


def encode_lexicon(encoder: TextEncoder, cache_dir: Path | None) -> Phrases:
    """Give a `cache_dir` only for weights whose name fixes their content."""
    recipe, row = f"{encoder.source} {encoder.tower.dtype}", np.dtype([("vector", "f4", WIDTH)])
    cache = Cache(cache_dir / "phrases", recipe, row) if cache_dir else None
    garments = [name for family in lexicon.GARMENTS.values() for name in family]

    def adjectives(names: Sequence[str], staples: Sequence[str]) -> Words:
        subjects = [f"a {name} {staple}" for name in names for staple in staples]
        vectors = text_vectors(encoder, subjects, cache).reshape(len(names), -1, WIDTH)
        return Words.of(names, vectors.mean(1))

    return Phrases(
        Words.of(garments, text_vectors(encoder, [f"a {name}" for name in garments], cache)),
        adjectives(list(lexicon.COLORS), lexicon.STAPLES),
        Words.of(lexicon.OTHER_THINGS, text_vectors(encoder, lexicon.OTHER_THINGS, cache)),
        adjectives(list(lexicon.PRINTS), lexicon.STAPLES),
        adjectives(list(lexicon.SHADES), lexicon.FEW_STAPLES),
        adjectives(lexicon.FABRICS, lexicon.FEW_STAPLES),
        adjectives(lexicon.MOODS, lexicon.FEW_STAPLES),
    )
