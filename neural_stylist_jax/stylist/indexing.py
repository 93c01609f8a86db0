"""From a table of items or a folder of photos to a `Catalog`, through the cache."""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError
from data_builders.messages import note, some
from data_builders.tables import clean
from neural_stylist_jax.runs.arguments import several
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist import listings
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Entry, Id
from neural_stylist_jax.stylist.embedding import check_type, embedded
from neural_stylist_jax.stylist.listed_photos import encode_listing
from neural_stylist_jax.stylist.listings import Listing

__all__ = ["Indexer"]


class Indexer(NamedTuple):
    run: Run
    places: Places

    def garments(self, given: Listing, owned: bool, only: Collection[Id] | None) -> Catalog:
        """Those of the ids in `only`. Without it, all that the run can judge, with notes."""
        if only is not None:
            wanted = set(map(clean, several(only, "only")))
            entries = [entry for entry in given.entries if entry.item.id in wanted]
            return self.pictures(given._replace(entries=entries), owned).garments()
        strange = listings.of_unknown_types(given, self.run)
        entries = [entry for entry in given.entries if entry.item.id not in strange]
        found = self.pictures(given._replace(entries=entries), owned)
        garments = found.garments()
        if strays := [
            f"{entry.id!r} ({entry.instead})" for entry in found.entries if entry.instead
        ]:
            if not len(garments):
                raise InputError(f"{given.path}: no photo shows a garment: {some(strays)}")
            note(given.path, f"left out {len(strays):,} with no garment: {some(strays)}")
        if unpublished := int((~garments.offered).sum()):
            note(given.path, f"{unpublished:,} of its products are not published, nor offered")
        return dataclasses.replace(garments, left_out={**garments.left_out, **strange})

    def pictures(self, given: Listing, owned: bool = False) -> Catalog:
        """All that can be read, whether or not they show garments."""
        for entry in given.entries:
            check_type(self.run, entry.item.type, entry.where)
        paths, digests, rows, faults = encode_listing(given, self.run.encoder, self.places)
        kept = [entry for entry in given.entries if entry.item.id not in faults]
        entries = [Entry.of(x, paths[x.item.id], digests[x.item.id], owned) for x in kept]
        offered = np.array([entry.published for entry in kept], bool)
        return Catalog.of(embedded(self.run, entries, rows), offered, faults)
