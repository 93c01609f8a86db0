"""One look for every item of a catalogue, with a cap on how often an item recurs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.stylist.advising import Advisor
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.results import Offer, Offers
from neural_stylist_jax.stylist.search import NARROW
from neural_stylist_jax.stylist.variety import MARGIN

__all__ = ["each_look"]

_FOR_SHAPE = 0.03  # Of score: the most that a look gives up for its drawn shape.
_SLACK = 1.5  # Times an even share of the looks, which the items of a scarce type may each be in.
_RUNNERS_UP = 6

Look = frozenset[str]


def each_look(
    advisor: Advisor,
    types: Sequence[str],
    max_share: float,
    done: Mapping[str, Sequence[str]],
    avoid: Iterable[Sequence[str]],
) -> Iterator[tuple[str, Offers]]:
    """In the order of the photos, since the first looks have the most to choose from."""
    if not 0 < max_share <= 1:
        raise InputError("max_share must be over 0, and at most 1")
    catalog = advisor.search.catalog
    leads = [
        n for n in np.flatnonzero(catalog.offered).tolist() if catalog.entries[n].id not in done
    ]
    leads.sort(key=lambda n: (catalog.entries[n].digest, catalog.entries[n].id))
    spare = _caps(catalog, max_share) - 1  # Each is in its own look.
    for own, look in done.items():
        spare[[catalog.find(item) for item in look if item != own]] -= 1
    made, avoided = set(map(frozenset, done.values())), set(map(frozenset, avoid))

    for worn in (catalog.take([lead]) for lead in leads):
        search = advisor.search._replace(catalog=catalog.offering(spare > 0), effort=NARROW)
        offers = _new_look(advisor._replace(search=search), worn, types, made, avoided)
        if offers:
            made.add(_items(offers[0]))
            spare[[catalog.find(item["item_id"]) for item in offers[0]["items"][1:]]] -= 1
        elif (spare <= 0).any() and _new_look(advisor, worn, types, made, avoided):
            offers = Offers(why="its candidates are all in as many looks as max_share allows")
        yield worn.entries[0].id, offers


def _items(offer: Offer) -> Look:
    return frozenset(item["item_id"] for item in offer["items"])


def _new_look(
    advisor: Advisor, worn: Clothes, types: Sequence[str], made: set[Look], avoided: set[Look]
) -> Offers:
    """One that was not made for another item, if any is about as good, and never an avoided one."""
    if not types and worn.types[0] not in advisor.shapes.usual(worn.types)[0].types:
        return Offers(why=f"no usual outfit has type {worn.types[0]}")
    first = _look(advisor, worn, types)
    if not first or not (_items(first[0]) in made or _items(first[0]) in avoided):
        return first
    others = advisor._replace(offered=_RUNNERS_UP).complete(worn, types)
    allowed = [offer for offer in (*first, *others) if _items(offer) not in avoided]
    new = [
        x for x in allowed if _items(x) not in made and x["score"] >= allowed[0]["score"] - MARGIN
    ]
    return Offers((new or allowed)[:1], why="" if allowed else "its best looks have been reviewed")


def _look(advisor: Advisor, worn: Clothes, types: Sequence[str]) -> Offers:
    """In a drawn shape, unless that does clearly worse than another, as a coat over shorts may."""
    shapes, frequencies = zip(*advisor.shapes.usual(worn.types), strict=True)
    rng = np.random.default_rng(int(worn.photo_keys[0]))
    shape = shapes[rng.choice(len(shapes), p=np.divide(frequencies, sum(frequencies)))]
    drawn = advisor.complete(worn, types, shape)
    if not advisor.wish and (types or len(shapes) == 1):  # There was no other way.
        return drawn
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
