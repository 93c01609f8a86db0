"""`complete --each`."""

import collections
from collections.abc import Iterator
from typing import Any

from absl.flags import FlagValues
from tqdm import tqdm

from data_builders.errors import InputError
from data_builders.messages import note, some
from data_builders.paths import local_path
from neural_stylist_jax.cli import printing
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.lookbook import Lookbook
from neural_stylist_jax.stylist.results import Offers

__all__ = ["run"]


def run(stylist: Stylist, items: Catalog, values: FlagValues, options: dict[str, Any]) -> None:
    book = Lookbook(local_path(values.out), items) if values.out else None
    done, avoid = (book.done(values.again), book.reviewed) if book else ({}, [])
    looks = stylist.complete_each(
        items, max_share=values.max_share, done=done, avoid=avoid, **options
    )
    offered = {entry.id for entry, yes in zip(items.entries, items.offered, strict=True) if yes}
    looks = _watched(looks, len(offered), len(offered & done.keys()))
    if not book:
        for key, offers in sorted(looks, key=lambda look: items.find(look[0])):
            printing.emit_for(key, offers, values.json, printing.offers)
        return
    book.extend(looks)
    if not book.rows:
        raise InputError("no item has a look")
    result = {"out": values.out, "looks": len(book.rows), "sheets": str(book.draw_sheets())}
    if stylist.run.caveat:
        result["caveat"] = stylist.run.caveat
    printing.emit(result, values.json, printing.lookbook)


def _watched(
    looks: Iterator[tuple[str, Offers]], total: int, done: int
) -> Iterator[tuple[str, Offers]]:
    """With a progress bar, and at the end a note on the items that got no look."""
    by_reason = collections.defaultdict(list)
    for key, offers in tqdm(looks, "Styling", total, initial=done, unit="look"):
        if not offers:
            by_reason[offers.why].append(repr(key))
        yield key, offers
    for why, keys in by_reason.items():
        note("--each", f"no look for {len(keys):,} ({why}): {some(keys)}")
