"""`Stylist`: every use of a trained run. The command line and the service only call it."""

import dataclasses
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from data_builders import images
from data_builders.errors import InputError
from data_builders.item_table import type_name
from data_builders.limits import MAX_ITEMS, MIN_ITEMS
from data_builders.options import Options
from data_builders.paths import local_path, output_path
from neural_stylist_jax.data.prefetch import prefetch, prefetch_after_first
from neural_stylist_jax.recognition.recognizer import palette_colors
from neural_stylist_jax.runs.arguments import several, typed
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist import asked, listings, wearing
from neural_stylist_jax.stylist.advising import Advisor
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import ARCHIVE_MARK, Clothes, Id
from neural_stylist_jax.stylist.each import each_look
from neural_stylist_jax.stylist.indexing import Indexer
from neural_stylist_jax.stylist.judging import Critic
from neural_stylist_jax.stylist.listings import Listing
from neural_stylist_jax.stylist.matching import Matcher
from neural_stylist_jax.stylist.repairing import Aim, Case
from neural_stylist_jax.stylist.results import Appearance, Diagnosis, Offers, Repair, Score
from neural_stylist_jax.stylist.search import Effort, Search
from neural_stylist_jax.stylist.shapes import Shapes
from neural_stylist_jax.stylist.wearing import Loose, Source, Wearable
from neural_stylist_jax.wishing.parsing import Want, parse
from neural_stylist_jax.wishing.vocabulary import color_named

__all__ = ["Stylist"]

_BLOCK = 128  # Outfits blamed at once.


class Stylist:
    """Methods take an outfit, and the `items` that its ids and any candidates come from."""

    def __init__(self, run: Run, places: Places = Places()):
        self.run, self.places = run, places
        self.types, self.grades = run.manifest.types, run.manifest.grades
        self.indexer = Indexer(run, places)
        self.shapes, self.matcher = Shapes(run.manifest), Matcher(run)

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
        if items is not None:
            asked.check_indexed(items)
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
        archive = output_path(embeddings, "embeddings", ARCHIVE_MARK)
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
        rows = asked.rows(outfits, items)
        return Critic(self.run, aspect).scores(items, rows) if len(rows) else []

    def diagnose(
        self, outfit: Wearable, items: Catalog | None = None, *, aspect: str = "overall"
    ) -> Diagnosis:
        """`score`, with `items` and `pairs` worst first, and the worst item's likely `factor`.

        Blame is what a well-chosen substitute would add to the score's log odds.
        """
        return Critic(self.run, aspect).diagnose(self.wear(outfit, items))

    def diagnose_many(
        self, outfits: Sequence[Sequence[Id]], items: Catalog, *, aspect: str = "overall"
    ) -> Iterator[Diagnosis]:
        """`diagnose` for outfits of item ids, in batches. They come in order, as they are ready."""
        self.run.scorer.check_aspect(aspect)
        critic, blocks = Critic(self.run, aspect), _blocks(asked.rows(outfits, items), items)
        diagnosed = prefetch(lambda block: critic.diagnoses(*block), blocks, threads=2)
        return itertools.chain.from_iterable(diagnosed)

    def recommend(
        self,
        outfit: Wearable,
        items: Catalog,
        *,
        aspect: str = "overall",
        max_swaps: int = 2,
        threshold: float = 0.9,
        locked: Collection[Id] = (),
        wish: str = "",
    ) -> Repair:
        """The fewest swaps that mend the outfit, trying the most blamed items first.

        `stopped` is `threshold` (the best grade is that likely), `max_swaps` or `no_gain`. With a
        `wish`, the items that go against it are swapped whatever the score.
        """
        aim, worn = Aim(max_swaps, threshold), self.wear(outfit, items)
        advisor, slots = self._advisor(items, aspect, wish=wish), asked.locked_slots(worn, locked)
        (case,) = advisor.cases(worn, np.arange(len(worn))[None], aim)
        return advisor.repair(case, slots, aim)

    def recommend_many(
        self,
        outfits: Sequence[Sequence[Id]],
        items: Catalog,
        *,
        aspect: str = "overall",
        max_swaps: int = 2,
        threshold: float = 0.9,
        locked: Collection[Id] = (),
        wish: str = "",
    ) -> Iterator[Repair]:
        """`recommend` for outfits of item ids. They come in order, as they are ready.

        A lock holds in whichever outfits have the item.
        """
        aim, advisor = Aim(max_swaps, threshold), self._advisor(items, aspect, wish=wish)
        kept = asked.locked_ids(locked)
        asked.check_listed(kept, items)

        def repaired(case: Case) -> Repair:
            slots = asked.locked_slots(case.worn, kept & case.worn.number.keys())
            return advisor.repair(case, slots, aim)

        blocks = _blocks(asked.rows(outfits, items), items)
        cases = prefetch(lambda block: advisor.cases(*block, aim), blocks)
        return prefetch_after_first(repaired, itertools.chain.from_iterable(cases), threads=2)

    def complete(
        self,
        outfit: Wearable,
        items: Catalog,
        *,
        types: Sequence[str] = (),
        color: str = "",
        wish: str = "",
        count: int = 3,
        locked: Collection[Id] = (),
        aspect: str = "overall",
    ) -> Offers:
        """Up to `count` different outfits that add one item of each of `types`.

        Without `types`, it fills the usual shapes of training outfit that hold the given items.
        The outfit may be empty. `color` is for the first type added, or else a main garment.
        All given items stay, and any that are `locked` join them.
        """
        worn = self.wear(outfit, items, least=0)
        joining = asked.locked_ids(locked) - worn.number.keys()
        asked.check_listed(joining, items)
        worn = worn.joined(items.take(sorted(map(items.find, joining))))
        advisor = self._advisor(items, aspect, count, wish, color)
        return advisor.complete(worn, asked.types(types))

    def complete_each(
        self,
        items: Catalog,
        *,
        max_share: float = 0.02,
        done: Mapping[str, Sequence[str]] | None = None,
        avoid: Iterable[Sequence[str]] = (),
        types: Sequence[str] = (),
        color: str = "",
        wish: str = "",
        aspect: str = "overall",
    ) -> Iterator[tuple[str, Offers]]:
        """Yields the id of each item on offer with one look for it, in an order of its own.

        No item is in more than `max_share` of the looks, unless its type has too few items for
        that. `done` has the items of looks made earlier, by id. They count, and are not made again.
        No look repeats one in `avoid`.
        """
        advisor = self._advisor(items, aspect, 1, wish, color)
        made = {own: several(look, "a look") for own, look in (done or {}).items()}
        avoided = [several(look, "a look") for look in several(avoid, "avoid")]
        return each_look(advisor, asked.types(types), max_share, made, avoided)

    def similar(
        self,
        outfit: Wearable,
        items: Catalog,
        *,
        count: int = 3,
        locked: Collection[Id] = (),
        aspect: str = "overall",
    ) -> Offers:
        """Good outfits with the `locked` items, and for each other item one that is close to it."""
        worn = self.wear(outfit, items)
        return self._advisor(items, aspect, count).similar(worn, asked.locked_slots(worn, locked))

    def swap(
        self,
        outfit: Wearable,
        items: Catalog,
        *,
        remove: Id,
        to_type: str = "",
        wish: str = "",
        count: int = 3,
        locked: Collection[Id] = (),
        aspect: str = "overall",
    ) -> Offers:
        """The best outfits with one item replaced: by its type, `to_type`, or what is wished."""
        worn = self.wear(outfit, items)
        if (slot := worn.find(remove)) in asked.locked_slots(worn, locked):
            raise InputError(f"{worn.entries[slot].id} is locked, so it cannot be swapped")
        return self._advisor(items, aspect, count, wish).swap(worn, slot, type_name(to_type))

    def cart(
        self,
        cart: Wearable,
        items: Catalog | None = None,
        *,
        count: int = 3,
        locked: Collection[Id] = (),
        aspect: str = "overall",
    ) -> Offers:
        """The best outfits that the cart's items make among themselves. Each has the `locked`.

        An empty cart stands for all of `items`. If those are too many for a cart, it is `complete`.
        """
        if len(cart) or not isinstance(items, Catalog):
            held = self.wear(cart, items)
            mixed = [entry._replace(group="") for entry in held.entries]  # As the shopper has.
            held = dataclasses.replace(held, entries=mixed)
        elif len(items) <= MAX_ITEMS:
            held = items.take(np.flatnonzero(items.offered))
        else:
            return self.complete([], items, count=count, locked=locked, aspect=aspect)
        own = Catalog.of(held)
        return self._advisor(own, aspect, count).among(own.take(asked.locked_slots(held, locked)))

    def _listing(self, path: Path | str, reading: dict[str, Any]) -> Listing:
        options = typed(Options(**reading, disjoint=False, features=()))
        found = listings.read(path, self.run, options)
        found.options.check_mapped(found.entries[0].columns, ())
        return found

    def _advisor(
        self, items: Catalog, aspect: str, count: int = 1, wish: str = "", color: str = ""
    ) -> Advisor:
        asked.check_indexed(items)
        self.run.scorer.check_aspect(aspect)
        if count < 1:
            raise InputError("count must be at least 1")
        parsed = parse(wish or "", self.run.manifest.type_names)
        if color:
            parsed.wants.insert(0, Want(color.strip().casefold(), ((color_named(color),),)))
        self.matcher.check_knows(parsed.free_words, items)
        search = Search(self.run.scorer, items, aspect, Effort.for_offers(count))
        return Advisor(Critic(self.run, aspect), search, self.shapes, self.matcher, parsed, count)


def _blocks(rows: np.ndarray, items: Catalog) -> Iterator[tuple[Clothes, np.ndarray]]:
    """Some of the outfits at a time: the items that they wear, and their rows into those."""
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        used = np.unique(block[block >= 0])
        yield items.take(used), np.where(block >= 0, np.searchsorted(used, block), -1)
