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
_LEAST_TITLES = 3  # That have a garment's word.
_ONE_TYPE = 0.8  # The share of those that are of one type.
_PENALTY = 0.1  # Of the probe, for each feature.
_SHARPNESS = 10  # Turns the probe's estimates, near 0 or 1, into chances.

# From a title and the names to choose from: its name, or the empty text.
Reader = Callable[[str, Sequence[str]], str]


def print_in(title: str, names: Sequence[str]) -> str:
    """A title that names no print is of a plain item."""
    words = set(split_words(title))
    patterns = (name for name in names if name != lexicon.PLAIN)
    named = (name for name in patterns if words.intersection(lexicon.PRINTS.get(name, ())))
    return next(named, lexicon.PLAIN if words else "")


def garment_in(title: str, names: Sequence[str]) -> str:
    return next((word for word in reversed(split_words(title)) if word in names), "")


def garment_names(titles: Sequence[str], types: np.ndarray) -> list[str]:
    """The words that are a known garment or end a title, and that keep to one type.

    A colour or a fabric may end a title too, but it goes with every type.
    """
    known = {split_words(name)[-1] for family in lexicon.GARMENTS.values() for name in family}
    by_type = collections.defaultdict(list)
    for title, kind in zip(titles, types.tolist(), strict=True):
        words = split_words(title)
        for word in {*known.intersection(words), *words[-1:]}:
            by_type[word].append(kind)
    adjectives = {*lexicon.COLORS, *(word for words in lexicon.PRINTS.values() for word in words)}
    found = [
        word
        for word, kinds in sorted(by_type.items(), key=lambda pair: (-len(pair[1]), pair[0]))
        if word.isalpha() and word not in adjectives and _is_typical(kinds)
    ]
    return sorted(found[:_GARMENTS]) or ["?"]  # That fits no title, and a run can store it.


def _is_typical(kinds: list[int]) -> bool:
    return len(kinds) >= _LEAST_TITLES and int(np.bincount(kinds).max()) >= _ONE_TYPE * len(kinds)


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
