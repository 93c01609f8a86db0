"""Do offers have what was wished? Asks with titles hidden, and checks against Mango's attributes.

python -m experiments.wishes --workdir=RUN --items=items.csv --attributes=attributes.csv

The attributes are `item_id`, `color`, `shade`, `fabric` and `garment`. Each wish is made from an
empty outfit, and for ten seeded items whose outfits lack the type that has most of it. A figure is
the mean over wishes of the share of granting items that have the attribute, among those that have
any. It takes two minutes on two cores. docs/results.md has the figures.
"""

import collections
import dataclasses
import time
from pathlib import Path

import numpy as np
from absl import flags

from data_builders.tables import read_table
from experiments import runner
from neural_stylist_jax.recognition.lexicon import COLORS, SHADES
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog

_WORKDIR = flags.DEFINE_string("workdir", None, "The run.")
_ITEMS = flags.DEFINE_string("items", None, "The item table.")
_ATTRIBUTES = flags.DEFINE_string("attributes", None, "What each item truly is.")

_SHADES = {
    "cream": "crudo offwhite marfil vainilla",
    "camel": "camel caramelo",
    "mustard": "mostaza ocre",
    "khaki": "khaki oliva",
    "fuchsia": "fucsia",
    "chocolate": "chocolate",
    "rust": "caldero terracota",
    "turquoise": "turquesa agua",
    "lilac": "lila malva",
}
_GARMENTS = (
    "jeans, trousers, skirt, jumpsuit, blazer, cardigan, sweater, sweatshirt, blouse, shirt,"
    " t-shirt, sandals, earrings, necklace, belt, sunglasses, trainers"
)
# By row of the table: its column, and for each wish the values that grant it.
_ASKED: dict[str, tuple[str, dict[str, list[str]]]] = {
    "Colours": ("color", {name: [name] for name in COLORS}),
    "Shades, by their colour": ("color", {name: [SHADES[name][0]] for name in _SHADES}),
    "Shades, exactly": ("shade", {name: values.split() for name, values in _SHADES.items()}),
    "Garments": (
        "garment",
        {name: [name] for name in _GARMENTS.split(", ")}
        | {"boots": ["boots", "ankle boots"], "shorts": ["shorts", "bermudas"], "dress": ["dress"]},
    ),
    "Fabrics": (
        "fabric",
        {name: [name] for name in ("denim", "knit", "jersey")}
        | {"leather": ["leather", "faux leather"]},
    ),
}
_OCCASIONS = (
    "a summer wedding, something warm for the office, a day at the beach, a job interview,"
    " a night out dancing, a winter walk, a funeral, a lazy Sunday, a music festival, a gala"
)


def _granting(stylist: Stylist, items: Catalog, wish: str, having: set[str]) -> list[list[str]]:
    """For each request, the items that are said to grant the wish."""
    stocked = [entry for entry in items.entries if entry.id in having]
    (kind, _), *_ = collections.Counter(entry.type for entry in stocked).most_common()
    groups = {entry.group for entry in stocked if entry.type == kind}
    leads = [entry.id for entry in items.entries if entry.type != kind and entry.group in groups]
    replies = [stylist.complete([], items, wish=wish)]
    for lead in np.random.default_rng(0).choice(leads, 10).tolist():
        replies.append(stylist.complete([lead], items, wish=wish, types=[kind]))
    return [[item for offer in offers for item in offer["wished"]] for offers in replies]


def _milliseconds(stylist: Stylist, items: Catalog, wishes: list[str]) -> str:
    taken = []
    for wish, entry in zip(wishes, items.entries[:: len(items) // len(wishes)], strict=False):
        start = time.perf_counter()
        stylist.complete([entry.id], items, wish=wish)
        taken.append(1000 * (time.perf_counter() - start))
    return f"median {np.median(taken):.0f} ms, at most {max(taken):.0f}"


def main(shared: list[str]) -> None:
    stylist = Stylist.load(_WORKDIR.value or "", cache_dir=runner.places(shared).cache)
    items = stylist.index(_ITEMS.value or "")
    items = dataclasses.replace(items, entries=[e._replace(title="") for e in items.entries])
    rows = read_table(Path(_ATTRIBUTES.value or ""), ["item_id"])
    truth = {row.cells["item_id"]: row.cells for row in rows}
    table = []
    for name, (column, wishes) in _ASKED.items():
        shares, answered = dict[str, float](), list[bool]()
        for wish, values in wishes.items():
            having = {item for item, cells in truth.items() if cells[column] in values}
            replies = _granting(stylist, items, wish, having)
            answered += map(bool, replies)
            known = [item for reply in replies for item in reply if truth[item][column]]
            shares[wish] = float(np.mean([item in having for item in known])) if known else 0
        worst = ", ".join(
            f"{x} {100 * shares[x]:.0f}" for x in sorted(shares, key=shares.__getitem__)[:3]
        )
        figures = float(np.mean(list(shares.values()))), float(np.mean(answered))
        table.append([name, str(len(wishes)), *(runner.spread([x]) for x in figures), worst])
    runner.table(["Wishes", "Count", "Have it", "Answered", "Worst"], table)

    _milliseconds(stylist, items, ["a walk", "red boots", "", "a wool coat"])
    print("Warm, no wish:", _milliseconds(stylist, items, [""] * 10))
    print("Warm, a new occasion:", _milliseconds(stylist, items, _OCCASIONS.split(", ")))


if __name__ == "__main__":
    flags.mark_flags_as_required(["workdir", "items", "attributes"])
    runner.launch(main)
