"""A request that works for each call, made of a catalogue's own items."""

from typing import Any

from data_builders.limits import MIN_ITEMS
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog

__all__ = ["PHOTO", "examples"]

PHOTO = "BASE64_OF_A_PHOTO"


def examples(stylist: Stylist, catalog: Catalog) -> dict[str, dict[str, Any]]:
    """By call: a body, or for `items` and `photo` a query."""
    if not len(catalog):
        return {}
    first = catalog.entries[0]
    by_type = {x.type: x.id for x in reversed(catalog.entries) if x.group in (first.group, "")}
    outfit = [
        by_type[name] for name in stylist.shapes.usual([first.type])[0].types if name in by_type
    ]
    outfit = list(dict.fromkeys(outfit))
    if len(outfit) < MIN_ITEMS:
        outfit = [entry.id for entry in catalog.entries[:MIN_ITEMS]]
    upload = {"item_id": "mine", "photo": PHOTO} | (
        {} if stylist.run.recognizer else {"type": first.type}
    )
    return {
        "items": {"type": first.type, "limit": 3},
        "photo": {"item_id": first.id},
        "describe": {"uploads": [upload]},
        "encode": {"uploads": [upload]},
        "score": {"outfit": outfit},
        "diagnose": {"outfit": outfit},
        "recommend": {"outfit": outfit, "locked": outfit[:1]},
        "complete": {"outfit": outfit[:1], "count": 2},
        "similar": {"outfit": outfit},
        "swap": {"outfit": outfit, "remove": outfit[-1]},
        "cart": {"outfit": outfit},
    }
