"""The types and outfit shapes of a starter run, and how a catalogue's photos sort into them."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.phrases import Phrases

__all__ = ["BY_GARMENT", "EXTRAS", "SHAPES", "TYPES", "Sorting", "sort"]

TYPES = ["top", "dress", "bottom", "outerwear", "shoes", "bag", "accessory", "underwear"]
_FAMILIES = [TYPES.index(family) for family, names in lexicon.GARMENTS.items() for _ in names]
BY_GARMENT = np.eye(len(TYPES))[_FAMILIES]  # [garments, types]
# With how many of a hundred outfits are taken to have each.
SHAPES = {
    ("top", "bottom", "shoes", "bag"): 30,
    ("dress", "shoes", "bag"): 20,
    ("top", "bottom", "outerwear", "shoes", "bag"): 18,
    ("top", "bottom", "shoes", "bag", "accessory"): 12,
    ("dress", "shoes", "bag", "accessory"): 10,
    ("dress", "outerwear", "shoes", "bag"): 10,
}
EXTRAS = ("outerwear", "bag", "accessory")  # If a catalogue has none, its outfits lack none.
_AGREEING = 0.6  # The share of its photos that make a given name another word for a type.
_BLOCK = 4096


class Sorting(NamedTuple):
    types: list[str]  # Of each photo.
    is_garment: np.ndarray
    # The type that each other given name stands for. It is empty for a mixed one, as `summer` is.
    aliases: dict[str, str]


def sort(rows: Rows, given: Sequence[str], phrases: Phrases, known: dict[str, str]) -> Sorting:
    """`given` are the photos' types in the user's words, or empty. `known` aliases are kept."""
    guesses, doubted = list[str](), list[bool]()
    for start in range(0, len(rows), _BLOCK):
        features = rows.take("inputs", slice(start, start + _BLOCK))
        guesses += [TYPES[n] for n in (phrases.garments.chances(features) @ BY_GARMENT).argmax(1)]
        doubted += (phrases.match(features).lead < 0).tolist()
    strays = np.array(doubted) | (rows.take("empty") > 0)

    votes = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for name, guess in zip(given, guesses, strict=True):
        if name and name not in TYPES:
            votes[name][guess] += 1
    aliases = {name: _meaning(name, tally) for name, tally in sorted(votes.items())} | known
    types = [aliases.get(name, name) or guess for name, guess in zip(given, guesses, strict=True)]
    return Sorting(types, ~strays, aliases)


def _meaning(name: str, tally: collections.Counter[str]) -> str:
    """A garment's name settles it. Otherwise the photos do, if enough of them agree."""
    for family, garments in lexicon.GARMENTS.items():
        if not {name, name.removesuffix("s"), name.removesuffix("es")}.isdisjoint(
            (family, *garments)
        ):
            return family
    ((commonest, count),) = tally.most_common(1)
    return commonest if count >= _AGREEING * tally.total() else ""
