"""Prints and kinds of garment for a run without a text tower: by titles, and else by photos."""

import collections
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from neural_stylist_jax.data.words import split_words
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.phrases import Words

__all__ = ["Reader", "chances", "fit", "garment_in", "garment_names", "print_in"]

_GARMENTS = 64  # The commonest are kept.
_PENALTY = 0.1  # Of the probe, for each feature.
_SHARPNESS = 10  # Turns the probe's estimates, near 0 or 1, into chances.

# From a title and the names to choose from: its name, or the empty text.
Reader = Callable[[str, Sequence[str]], str]


def print_in(title: str, names: Sequence[str]) -> str:
    """A title that names no print is of a plain item."""
    words = set(split_words(title))
    named = (name for name in names if words.intersection(lexicon.PRINTS.get(name, ())))
    return next(named, lexicon.PLAIN if words else "")


def garment_in(title: str, names: Sequence[str]) -> str:
    return next((word for word in reversed(split_words(title)) if word in names), "")


def garment_names(titles: Sequence[str]) -> list[str]:
    """Titles mostly end in the garment. One name that fits no title stands in where none does."""
    ends = collections.Counter(word for title in titles for word in split_words(title)[-1:])
    shared = [word for word, count in ends.most_common(_GARMENTS) if count > 1 and word.isalpha()]
    return sorted(shared) or ["?"]


def _one_hot(read: Reader, titles: Sequence[str], names: Sequence[str]) -> np.ndarray:
    found = np.array([read(title, names) for title in titles], str)[:, None]
    return ((found == np.array(names)) & (found != "")).astype(np.float32)


def fit(read: Reader, names: Sequence[str], titles: Sequence[str], photos: np.ndarray) -> Words:
    """A ridge regression for each name, on standardised features. Its bias comes last."""
    wanted = _one_hot(read, titles, names)
    known = wanted.any(1)
    x = np.column_stack([photos, np.ones(len(photos), np.float32)])[known]
    gram = x.T @ x + _PENALTY * x.shape[1] * np.eye(x.shape[1], dtype=np.float32)
    return Words.of(names, np.linalg.solve(gram, x.T @ wanted[known]).T)


def chances(read: Reader, probe: Words, titles: Sequence[str], photos: np.ndarray) -> np.ndarray:
    """[items, names]. They are all zero if no training title named any."""
    stated = _one_hot(read, titles, probe.names.tolist())
    if not probe.vectors.any():
        return stated
    estimates = photos @ probe.vectors[:, :-1].T + probe.vectors[:, -1]
    return np.where(stated.any(1, keepdims=True), stated, softmax(_SHARPNESS * estimates, axis=1))
