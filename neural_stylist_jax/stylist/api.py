"""`Stylist`: every use of a trained run. The command line and the service only call it."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

from data_builders import images
from data_builders.errors import InputError
from data_builders.item_table import type_name
from data_builders.limits import MIN_ITEMS, check_size
from data_builders.options import Options
from data_builders.paths import local_path
from neural_stylist_jax.data.dataset import padded
from neural_stylist_jax.recognition.recognizer import palette_colors
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist import listings, shapes, wearing, wishes
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes, Id
from neural_stylist_jax.stylist.indexing import Indexer
from neural_stylist_jax.stylist.judging import Critic, named_group
from neural_stylist_jax.stylist.listings import Listing
from neural_stylist_jax.stylist.repairing import Repairer
from neural_stylist_jax.stylist.results import Appearance, Diagnosis, Offer, Repair, Score
from neural_stylist_jax.stylist.search import Found, Search
from neural_stylist_jax.stylist.wearing import Loose, Source, Wearable

__all__ = ["Stylist"]


class Stylist:
    """Methods take an outfit, and the `items` that its ids and any candidates come from."""

    def __init__(self, run: Run, places: Places = Places()):
        self.run, self.places = run, places
        self.types, self.grades = run.manifest.types, run.manifest.grades
        self.indexer = Indexer(run, places)

    @classmethod
    def load(
        cls, workdir: Path | str, *, cache_dir: Path | str = "", weights: Path | str = ""
    ) -> Self:
        """`weights` is a copy of the backbone's, for a machine that cannot reach the hub."""
        return cls(Run.open(workdir, weights), Places(cache_dir=str(cache_dir)))

    def index(
        self,
        path: Path | str,
        *,
        owned: bool = False,
        only: Collection[Id] | None = None,
        **reading: Any,
    ) -> Catalog:
        """Encodes a table of items or a folder of photos, through the cache.

        `only` names the ids needed. Without it, items of types that the run lacks are left out
        with a note. So are photos of no garment. The result lists both as `left_out`.
        `reading` is `photos`, `fetch`, `column_map` and `skip_missing`, as in `Config`.
        """
        return self.indexer.garments(self._listing(path, reading), owned, only)

    def photos(self, given: Sequence[Loose], ids: Sequence[Id] = ()) -> Catalog:
        """Encodes photos or (type, photo) pairs, as the user's own. Nothing is written to disk."""
        return Catalog.of(wearing.garments(self.run, given, ids))

    def wear(
        self, outfit: Wearable, items: Clothes | None = None, *, least: int = MIN_ITEMS
    ) -> Clothes:
        """The outfit's items, encoded. Pass the result to several methods to encode just once.

        With `items`, a text or a number is always an id, so that no id can name a file. A photo's
        file is then a `Path`, or comes in a (type, photo) pair.
        """
        return wearing.wear(self.run, outfit, items, least)

    def describe(
        self,
        items: Source | Sequence[Loose],
        *,
        ids: Sequence[Id] = (),
        embeddings: Path | str = "",
        **reading: Any,
    ) -> list[Appearance]:
        """The type, colour and familiarity of each photo. One of no garment has no type.

        `items` is a table, a folder, or loose photos, which `ids` may name. `embeddings` is a
        NumPy archive to write the garments' `vectors` to. `reading` is as for `index`.
        """
        archive = local_path(embeddings)
        given_types = dict[str, str]()
        if isinstance(items, Path | str) and not images.is_photo(local_path(items)):
            if len(ids):
                raise InputError("ids are for loose photos: a table or a folder has its own")
            # A type that the run lacks is reported as given, and embedded as guessed.
            listed = self._listing(items, reading)
            given_types = {entry.item.id: entry.item.type for entry in listed.entries}
            retyped = [listings.retyped(entry, self.run) for entry in listed.entries]
            found = self.indexer.pictures(listed._replace(entries=retyped))
        elif unused := Options(**reading).given:
            raise InputError(f"{unused[0]} is for a table or a folder, not for loose photos")
        else:
            photos: Any = items if isinstance(items, list | tuple) else [items]
            found = Catalog.of(wearing.pictures(self.run, photos, ids))
        if embeddings:
            found.garments().vectors().save(archive)
        by_palette = palette_colors(found.palettes).tolist()
        return [
            entry.with_type(given_types.get(entry.id)).appearance(color)
            for entry, color in zip(found.entries, by_palette, strict=True)
        ]

    def score(
        self, outfit: Wearable, items: Catalog | None = None, *, aspect: str = "overall"
    ) -> Score:
        """`score` from 0 to 1, the likeliest grade as `level`, its `probabilities`, and `items`."""
        return Critic(self.run, aspect).score(self.wear(outfit, items))

    def score_many(
        self, outfits: Sequence[Sequence[Id]], items: Catalog, *, aspect: str = "overall"
    ) -> list[Score]:
        """`score` for outfits of item ids, in batches."""
        rows = [list(dict.fromkeys(map(items.find, outfit))) for outfit in outfits]
        for n, row in enumerate(rows, 1):
            check_size(len(row), f"outfit {n}")
        return Critic(self.run, aspect).scores(items, padded(rows)) if rows else []

    def diagnose(
        self, outfit: Wearable, items: Catalog | None = None, *, aspect: str = "overall"
    ) -> Diagnosis:
        """`score`, with `items` and `pairs` worst first, and the worst item's likely `factor`.

        Blame is what a well-chosen substitute would add to the score's log odds.
        """
        return Critic(self.run, aspect).diagnose(self.wear(outfit, items))

    def recommend(
        self,
        outfit: Wearable,
        items: Catalog,
        *,
        aspect: str = "overall",
        max_swaps: int = 2,
        threshold: float = 0.9,
        locked: Collection[Id] = (),
    ) -> Repair:
        """Algorithm 1: swaps the most blamed item for its best substitute while the score rises.

        `stopped` is `threshold` (the best grade is that likely), `max_swaps` or `no_gain`.
        """
        if max_swaps < 0 or not 0 <= threshold <= 1:
            raise InputError("max_swaps must be at least 0, and threshold from 0 to 1")
        worn = self.wear(outfit, items)
        search = Search(self.run.scorer, items, aspect)
        group = self._candidate_group(worn, items)
        repairer = Repairer(Critic(self.run, aspect), search, group, max_swaps, threshold)
        return repairer.repair(worn, {worn.find(item) for item in locked})

    def complete(
        self,
        outfit: Wearable,
        items: Catalog,
        *,
        types: Sequence[str] = (),
        color: str = "",
        count: int = 3,
        aspect: str = "overall",
    ) -> list[Offer]:
        """Up to `count` different outfits that add one item of each of `types`.

        Without `types`, it fills the commonest shape of training outfit that holds the given
        items. With `color`, the first type added is in that colour; the outfit may then be empty.
        """
        worn = self.wear(outfit, items, least=0 if color or types else 1)
        added = [type_name(name) for name in types] or self._usual_additions(worn, items)
        kinds = self._kinds(added)
        check_size(len(worn) + len(added), "the completed outfit")
        search = self._search(items, aspect, count)
        group = self._candidate_group(worn, items)
        if color:
            search = dataclasses.replace(search, narrow=wishes.in_color(items, color, kinds[0]))
            if not len(search.candidates(worn, kinds[0], group, (), 1)):
                return []
        found = search.complete(worn, kinds, group, count)
        return self._offers(found, aspect, [*worn.types, *added])

    def similar(
        self, outfit: Wearable, items: Catalog, *, count: int = 3, aspect: str = "overall"
    ) -> list[Offer]:
        """Good outfits of other items, each close to the given item of its type."""
        worn = self.wear(outfit, items)
        search = self._search(items, aspect, count)
        search = dataclasses.replace(search, narrow=wishes.similar_to(items, worn))
        group = self._candidate_group(worn, items)
        found = search.complete(worn.take([]), self._kinds(worn.types), group, count)
        return self._offers(found, aspect, worn.types)

    def swap(
        self,
        outfit: Wearable,
        items: Catalog,
        *,
        remove: Id,
        to_type: str = "",
        count: int = 3,
        aspect: str = "overall",
    ) -> list[Offer]:
        """The best outfits with one item replaced by another of its type, or of `to_type`."""
        worn = self.wear(outfit, items)
        slot = worn.find(remove)
        old = worn.entries[slot]
        (kind,) = self._kinds([type_name(to_type) or old.type])
        group = old.group or self._candidate_group(worn, items)
        search = self._search(items, aspect, count)
        found = search.additions(worn.without(slot), kind, group, count, [old.digest])
        return self._offers(found, aspect)

    def cart(
        self,
        cart: Wearable,
        items: Catalog | None = None,
        *,
        count: int = 3,
        aspect: str = "overall",
    ) -> list[Offer]:
        """The best outfits that the cart's items make among themselves."""
        held = self.wear(cart, items)
        mixed = [entry._replace(group="") for entry in held.entries]  # As the shopper has.
        search = self._search(
            Catalog.of(Clothes(mixed, held.embedded, held.palettes)), aspect, count
        )
        found = []
        for shape in shapes.fillable(self.run.manifest.shapes, held.types):
            found += search.complete(held.take([]), self._kinds(shape), "", count)
        return self._offers(found, aspect)[:count]

    def _listing(self, path: Path | str, reading: dict[str, Any]) -> Listing:
        found = listings.read(path, self.run, Options(**reading, disjoint=False, features=()))
        found.options.check_mapped(found.entries[0].columns, ())
        return found

    def _kinds(self, types: Sequence[str]) -> list[int]:
        return self.run.manifest.type_numbers(types).tolist()

    def _candidate_group(self, worn: Clothes, items: Catalog) -> str:
        """Loose photos draw on the group that they look like, if the catalogue has it."""
        if (name := named_group(worn)) or not len(worn):
            return name
        guess = self.run.manifest.groups[Critic(self.run).stand_in_group(worn)]
        return guess if guess in items.groups else ""

    def _usual_additions(self, worn: Clothes, items: Catalog) -> list[str]:
        stocked = {self.types[kind] for kind in set(items.embedded.types[items.offered].tolist())}
        if not (added := shapes.usual_additions(self.run.manifest.shapes, worn.types, stocked)):
            raise InputError("this outfit has all the usual types. Name the types to add.")
        return added

    def _search(self, items: Catalog, aspect: str, count: int) -> Search:
        self.run.scorer.check_aspect(aspect)
        if count < 1:
            raise InputError("count must be at least 1")
        return Search(self.run.scorer, items, aspect)

    def _offers(self, found: list[Found], aspect: str, wanted: Sequence[str] = ()) -> list[Offer]:
        """Best first."""
        critic = Critic(self.run, aspect)
        offers: list[Offer] = [
            {**critic.score(outfit), "missing": shapes.lacking(wanted, outfit.types)}
            for outfit, _ in found
        ]
        return sorted(offers, key=lambda offer: -offer["score"])
