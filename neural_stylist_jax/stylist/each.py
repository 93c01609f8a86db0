"""One look for every item of a catalogue, with a cap on how often an item recurs."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.stylist.advising import Advisor
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.offering import Way
from neural_stylist_jax.stylist.results import Offers
from neural_stylist_jax.stylist.search import Effort
from neural_stylist_jax.stylist.shapes import Shape

__all__ = ["each_look"]

_EFFORT = Effort(exact=256, width=4, trials=64)
_FOR_SHAPE = 0.03  # Of score: the most that a look gives up for its drawn shape.
_SLACK = 1.5  # Times an even share of the looks, which the items of a scarce type may each be in.


def each_look(
    advisor: Advisor, types: Sequence[str], max_share: float, done: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, Offers]]:
    """In the order of the photos, since the first looks have the most to choose from."""
    if not 0 < max_share <= 1:
        raise InputError("max_share must be over 0, and at most 1")
    catalog = advisor.search.catalog
    leads = np.flatnonzero(catalog.offered).tolist()
    leads.sort(key=lambda n: (catalog.entries[n].digest, catalog.entries[n].id))
    spare = _caps(catalog, max_share) - 1  # Each is in its own look.
    for own, look in done.items():
        spare[[catalog.find(item) for item in look if item != own and catalog.lists(item)]] -= 1

    for lead in (n for n in leads if catalog.entries[n].id not in done):
        worn = catalog.take([lead])
        if not types and worn.types[0] not in advisor.shapes.usual(worn.types)[0].types:
            yield worn.entries[0].id, Offers(why=f"no usual outfit has type {worn.types[0]}")
            continue
        search = advisor.search._replace(catalog=catalog.offering(spare > 0), effort=_EFFORT)
        offers = _look(advisor._replace(search=search), worn, types)
        if offers:
            spare[[catalog.find(item["item_id"]) for item in offers[0]["items"][1:]]] -= 1
        yield worn.entries[0].id, offers


def _look(advisor: Advisor, worn: Clothes, types: Sequence[str]) -> Offers:
    """In a drawn shape, unless that does clearly worse than another, as a coat over shorts may."""
    draw = functools.partial(_drawn, advisor.shapes.usual(worn.types), int(worn.photo_keys[0]))
    drawn = advisor.complete(worn, types, draw)
    least = drawn[0]["score"] + _FOR_SHAPE if drawn else 0
    if least < 1 and (best := advisor.complete(worn, types)) and best[0]["score"] > least:
        return best
    return drawn


def _caps(catalog: Catalog, max_share: float) -> np.ndarray:
    """For each item, the most looks that it may be in."""
    groups = np.array([entry.group for entry in catalog.entries])
    caps = np.full(len(catalog), math.floor(max_share * catalog.offered.sum()))
    for group in catalog.groups:
        # Items with no group serve every group, and draw on every group.
        fellows = catalog.offered & ((groups == group) | (groups == "") | (group == ""))
        stock = np.bincount(catalog.embedded.types, fellows)[catalog.embedded.types]
        needed = 1 + np.ceil(_SLACK * fellows.sum() / np.maximum(stock, 1)).astype(int)
        caps = np.where(groups == group, np.maximum(caps, needed), caps)
    return caps


def _drawn(usual: Sequence[Shape], seed: int, ways: list[Way]) -> list[Way]:
    """One way, as often as training outfits have its shape. A wish chooses its own."""
    if len(ways) != len(usual):
        return ways
    frequencies = np.array([shape.frequency for shape in usual])
    return [ways[np.random.default_rng(seed).choice(len(ways), p=frequencies / frequencies.sum())]]
