"""Turns tables, folders and loose photos into encoded items."""

import collections
import dataclasses
import itertools
import numbers
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from PIL import Image

from data_builders import images
from data_builders.errors import InputError, unknown
from data_builders.item_table import type_name
from data_builders.limits import MIN_ITEMS, check_size
from data_builders.messages import listing, note, some
from data_builders.options import Options
from data_builders.paths import local_path
from data_builders.tables import clean
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.encoding import Photo, encode
from neural_stylist_jax.inference.scoring import Embedded
from neural_stylist_jax.recognition.recognizer import palette_colors
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run, photo_keys
from neural_stylist_jax.stylist import listings
from neural_stylist_jax.stylist.catalog import Catalog, Entry, Id
from neural_stylist_jax.stylist.listed_photos import encode_listing
from neural_stylist_jax.stylist.listings import Listing

__all__ = ["Outfit", "Reader"]

Source = Path | str | bytes | IO[bytes] | Image.Image | np.ndarray
Loose = tuple[str, Source] | Source  # With no type, or the empty one, the type is guessed.
# Item ids of a catalogue and loose photos, in any mix; or {type: photo}; or encoded items.
Outfit = Sequence[Loose | Id] | Mapping[str, Source] | Catalog


class Reader:
    """The part of `Stylist` that opens a run and reads items."""

    def __init__(self, run: Run, places: Places = Places()):
        self.run, self.places = run, places
        self.types, self.levels = run.manifest.types, run.manifest.levels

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
        return self.index_listing(self._listing(path, reading), owned=owned, only=only)

    def _listing(self, path: Path | str, reading: dict[str, Any]) -> Listing:
        found = listings.read(path, self.run, Options(**reading, disjoint=False))
        found.options.check_mapped(found.entries[0].columns, ())
        return found

    def index_listing(
        self, given: Listing, *, owned: bool = False, only: Collection[Id] | None = None
    ) -> Catalog:
        strange = listings.of_unknown_types(given, self.run) if only is None else {}
        wanted = None if only is None else set(map(clean, only))
        entries = [
            entry
            for entry in given.entries
            if entry.item.id not in strange and (wanted is None or entry.item.id in wanted)
        ]
        found = self._read(given._replace(entries=entries), owned)
        strays = [f"{entry.id!r} ({entry.instead})" for entry in found.entries if entry.instead]
        garments = found.garments()
        if only is None:
            if strays and not len(garments):
                raise InputError(f"{given.path}: no photo shows a garment: {some(strays)}")
            if strays:
                note(given.path, f"left out {len(strays):,} with no garment: {some(strays)}")
            if unpublished := int((~garments.offered).sum()):
                note(given.path, f"{unpublished:,} of its products are not published, nor offered")
        return dataclasses.replace(garments, left_out={**garments.left_out, **strange})

    def describe(
        self,
        items: Source | Sequence[Loose],
        *,
        ids: Sequence[Id] = (),
        embeddings: Path | str = "",
        **reading: Any,
    ) -> list[dict[str, Any]]:
        """The type, colour and familiarity of each photo. One of no garment has no type.

        `items` is a table, a folder, or loose photos, which `ids` may name. `embeddings` is a
        NumPy archive to write. `reading` is as for `index`.
        """
        given: dict[str, str] = {}
        archive = local_path(embeddings)
        if isinstance(items, Path | str) and not images.is_photo(local_path(items)):
            if len(ids):
                raise InputError("ids are for loose photos: a table or a folder has its own")
            # A type that the run lacks is reported as given, and embedded as guessed.
            listed = self._listing(items, reading)
            given = {entry.item.id: entry.item.type for entry in listed.entries}
            retyped = [listings.retyped(entry, self.run) for entry in listed.entries]
            found = self._read(listed._replace(entries=retyped), owned=False)
        elif unused := Options(**reading).given:
            raise InputError(f"{unused[0]} is for a table or a folder, not for loose photos")
        else:
            photos: Any = items if isinstance(items, list | tuple) else [items]
            found = self._loose(photos, ids)
        if embeddings:
            found.garments().save_embeddings(archive)
        by_palette = palette_colors(found.palettes).tolist()
        return [
            entry.with_type(given.get(entry.id)).appearance(color)
            for entry, color in zip(found.entries, by_palette, strict=True)
        ]

    def _check_type(self, kind: str, where: str) -> None:
        if kind and kind not in self.types:
            raise unknown("type", kind, self.types, where)
        if not kind and not self.run.recognizer:
            raise InputError(
                f"{where}: a run of version 0.1.0 cannot guess a type. Train it again, or give"
                " types: as in top=shirt.jpg, in a `type` column, or as subfolders."
            )

    def _read(self, given: Listing, owned: bool) -> Catalog:
        for entry in given.entries:
            self._check_type(entry.item.type, entry.where)
        paths, digests, rows, faults = encode_listing(given, self.run.encoder, self.places)
        kept = [entry for entry in given.entries if entry.item.id not in faults]
        entries = [Entry.of(x, paths[x.item.id], digests[x.item.id], owned) for x in kept]
        offered = np.array([entry.published for entry in kept], bool)
        return dataclasses.replace(self._encoded(entries, rows), offered=offered, left_out=faults)

    def photos(self, given: Sequence[Loose], ids: Sequence[Id] = ()) -> Catalog:
        """Encodes photos or (type, photo) pairs, as the user's own. Nothing is written to disk."""
        found = self._loose(given, ids)
        if refusals := [entry.refusal() for entry in found.entries if entry.instead]:
            raise InputError(listing("photos are refused", refusals))
        return found

    def _loose(self, given: Sequence[Loose], ids: Sequence[Id]) -> Catalog:
        if len(ids) not in (0, len(given)):
            raise InputError(f"{len(given)} photos need as many ids, not {len(ids)}")
        entries, photos = [], []
        for n, part in enumerate(given):
            is_pair = isinstance(part, tuple | list) and len(part) == 2
            typed: Any = part if is_pair else ("", part)
            kind, source = type_name(typed[0]), typed[1]
            if isinstance(source, numbers.Real):
                raise InputError(f"{source} is no photo. An id needs the items that it comes from.")
            is_path = isinstance(source, str | os.PathLike)
            unnamed = source if is_path else f"{kind or 'photo'}-{n + 1}"
            name = str(ids[n] if len(ids) else unnamed)
            self._check_type(kind, name)
            file = local_path(source) if is_path else images.to_bytes(source, name)
            photo = (
                Photo.from_path(file) if isinstance(file, Path) else Photo.from_bytes(file, name)
            )
            photos.append(photo)
            entries.append(Entry(name, kind, file, photo.digest, owned=True))
        return self._encoded(entries, encode(photos, self.run.encoder, None))

    def _encoded(self, entries: list[Entry], rows: Rows) -> Catalog:
        if not entries:
            blank = {name: x[:0] for name, x in self.run.stand_ins.embeddings.items()}
            return Catalog(
                [],
                Embedded(blank, np.zeros(0, np.int32)),
                np.zeros((0, 5, 5), np.float32),
                np.zeros(0, bool),
            )
        familiarity = self.run.familiarity(rows) if self.run.familiarity else None
        entries = self._recognized(entries, rows, familiarity)
        types = self.run.manifest.type_numbers([entry.type for entry in entries])
        embedded = self.run.embed(rows, types, familiarity=familiarity)
        return Catalog(entries, embedded, rows.take("palette"), np.full(len(entries), True))

    def _recognized(
        self, entries: list[Entry], rows: Rows, familiarity: np.ndarray | None
    ) -> list[Entry]:
        """The entries, with what their photos show."""
        run = self.run
        if run.recognizer is None or familiarity is None:
            return entries
        seen = run.recognizer.look(rows, familiarity)
        trained_on = np.isin(photo_keys(entry.digest for entry in entries), run.seen)
        return [
            entry._replace(
                type=entry.type or self.types[seen.types[n]],
                type_guessed=not entry.type,
                familiarity=round(float(familiarity[n]), 2),
                color=str(seen.colors[n]),
                instead="" if trained_on[n] else str(seen.instead[n]),
            )
            for n, entry in enumerate(entries)
        ]

    def wear(
        self, outfit: Outfit, items: Catalog | None = None, *, least: int = MIN_ITEMS
    ) -> Catalog:
        """The outfit's items, encoded. Pass the result to several methods to encode just once.

        With `items`, a text or a number is always an id, so that no id can name a file. A photo's
        file is then a `Path`, or comes in a (type, photo) pair.
        """
        parts: Any = list(outfit.items()) if isinstance(outfit, Mapping) else outfit
        if isinstance(parts, str | bytes):
            raise InputError("an outfit is a list of item ids and photos, not one text")
        check_size(len(parts), "outfit", least)
        return parts if isinstance(parts, Catalog) else self._gather(parts, items)

    def _gather(self, parts: Sequence[Any], items: Catalog | None) -> Catalog:
        is_id = [items is not None and isinstance(part, str | numbers.Real) for part in parts]
        ids = list(itertools.compress(parts, is_id))
        loose = [part for part, listed in zip(parts, is_id, strict=True) if not listed]
        pieces = [items.take(map(items.find, ids))] if items is not None else []
        worn = Catalog.join([*pieces, self.photos(loose)])
        if len(worn.number) < len(worn):
            twice = collections.Counter(entry.id for entry in worn.entries).most_common(1)[0][0]
            raise InputError(f"{twice} is in the outfit twice")
        joined_order = np.argsort(np.logical_not(is_id), kind="stable")
        return worn.take(np.argsort(joined_order))
