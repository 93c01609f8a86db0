"""Turns tables, folders and loose photos into encoded items."""

import collections
import itertools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from data_builders import catalog_files
from data_builders.catalog_files import Listed
from data_builders.errors import InputError, unknown
from data_builders.images import SUFFIXES
from data_builders.limits import MIN_ITEMS
from data_builders.records import listing
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.encoding import Photo, encode
from neural_stylist_jax.inference.scoring import Embedded
from neural_stylist_jax.recognition.recognizer import palette_colors
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run, photo_keys
from neural_stylist_jax.stylist import listings
from neural_stylist_jax.stylist.catalog import Catalog, Entry

__all__ = ["Outfit", "Reader"]

Source = Path | str | bytes
Loose = tuple[str, Source] | Source  # With no type, or the empty one, the type is guessed.
# Item ids of a catalogue and loose photos, in any mix; or {type: photo}; or encoded items.
Outfit = Sequence[Loose] | Mapping[str, Source] | Catalog


class Reader:
    """The part of `Stylist` that opens a run and reads items."""

    def __init__(self, run: Run, places: Places = Places()):
        self.run, self.places = run, places
        self.types, self.levels = run.manifest.types, run.manifest.levels

    @classmethod
    def load(cls, workdir: Path | str, *, cache_dir: Path | str = "") -> Self:
        return cls(Run.open(workdir), Places(cache_dir=str(cache_dir)))

    def index(
        self, path: Path | str, *, owned: bool = False, only: Collection[str] | None = None
    ) -> Catalog:
        """Encodes a table of items or a folder of photos, through the cache.

        `only` names the ids needed. Without it, items of types that the run lacks are left out
        with a note. So are photos of no garment, which the result lists as `left_out`.
        """
        listed = listings.read(path, self.run)
        if only is None:
            listed = listings.of_known_types(path, listed, self.run)
        else:
            listed = [entry for entry in listed if entry.item.id in only]
        garments = self._read(listed, owned).garments()
        if only is None and garments.left_out:
            named = listings.some([f"{e.id!r} ({e.instead})" for e in garments.left_out.values()])
            if not len(garments):
                raise InputError(f"{path}: no photo shows a garment: {named}")
            listings.note(path, f"left out {len(garments.left_out):,} with no garment: {named}")
        return garments

    def describe(
        self,
        items: Path | str | Sequence[Loose],
        *,
        ids: Sequence[str] = (),
        embeddings: Path | str = "",
    ) -> list[dict[str, Any]]:
        """The type, colour and familiarity of each photo. One of no garment has no type.

        `items` is a table, a folder, or loose photos, which `ids` may name. `embeddings` is a
        NumPy archive to write.
        """
        given: dict[str, str] = {}
        if not isinstance(items, Path | str):
            found = self._loose(items, ids)
        elif Path(items).suffix.lower() in SUFFIXES:
            found = self._loose([items], ids)
        else:  # A type that the run lacks is reported as given, and embedded as guessed.
            listed = listings.read(items, self.run)
            given = {entry.item.id: entry.item.type for entry in listed if entry.item.type}
            found = self._read([listings.retyped(entry, self.run) for entry in listed], owned=False)
        if embeddings:
            found.garments().save_embeddings(Path(embeddings).expanduser())
        by_palette = palette_colors(found.palettes).tolist()
        return [
            entry._replace(color=entry.color or color).with_type(given.get(entry.id)).appearance()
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

    def _read(self, listed: list[Listed], owned: bool) -> Catalog:
        for entry in listed:
            self._check_type(entry.item.type, entry.where)
        photos, faults = [], []
        for entry in listed:
            try:
                photos.append(Photo.from_path(entry.path, entry.where))
            except InputError as error:
                faults.append(f"{entry.where}: {error}")
        if faults:
            raise InputError(listing("photos cannot be read", faults))
        entries = [
            Entry(
                item.id,
                item.type,
                file,
                photo.digest,
                item.title,
                "" if owned else item.group,
                owned,
                columns,
            )
            for (item, file, _, columns), photo in zip(listed, photos, strict=True)
        ]
        return self._encoded(entries, photos, self.places.cache)

    def photos(self, given: Sequence[Loose], ids: Sequence[str] = ()) -> Catalog:
        """Encodes photos or (type, photo) pairs, as the user's own. Nothing is written to disk."""
        found = self._loose(given, ids)
        if refusals := [entry.refusal() for entry in found.entries if entry.instead]:
            raise InputError(listing("photos are refused", refusals))
        return found

    def _loose(self, given: Sequence[Loose], ids: Sequence[str]) -> Catalog:
        entries, photos = [], []
        for n, part in enumerate(given):
            kind, source = ("", part) if isinstance(part, Path | str | bytes) else part
            kind = catalog_files.type_name(kind)
            file: Path | bytes
            if isinstance(source, bytes):
                name, file = ids[n] if ids else f"{kind or 'photo'}-{n + 1}", source
            else:
                name, file = ids[n] if ids else str(source), Path(source).expanduser()
            self._check_type(kind, name)
            photos.append(
                Photo.from_bytes(file, name) if isinstance(file, bytes) else Photo.from_path(file)
            )
            entries.append(Entry(name, kind, file, photos[-1].digest, owned=True))
        return self._encoded(entries, photos, None)

    def _encoded(self, entries: list[Entry], photos: list[Photo], cache: Path | None) -> Catalog:
        if not entries:
            blank = {name: x[:0] for name, x in self.run.stand_ins.embeddings.items()}
            return Catalog(
                [],
                Embedded(blank, np.zeros(0, np.int32)),
                np.zeros((0, 5, 5), np.float32),
                np.zeros(0, bool),
            )
        rows = encode(photos, self.run.encoder, cache)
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

        With `items`, a text is always an id, so that no id can name a file. A photo is then a
        `Path`, bytes or a (type, photo) pair.
        """
        parts: Any = list(outfit.items()) if isinstance(outfit, Mapping) else outfit
        if isinstance(parts, str | bytes):
            raise InputError("an outfit is a list of item ids and photos, not one text")
        catalog_files.check_size(len(parts), "outfit", least)
        return parts if isinstance(parts, Catalog) else self._gather(parts, items)

    def _gather(self, parts: Sequence[Any], items: Catalog | None) -> Catalog:
        is_id = [items is not None and isinstance(part, str) for part in parts]
        ids = list(itertools.compress(parts, is_id))
        loose = [part for part, listed in zip(parts, is_id, strict=True) if not listed]
        pieces = [items.take(map(items.find, ids))] if items is not None else []
        worn = Catalog.join([*pieces, self.photos(loose)])
        if len(worn.number) < len(worn):
            twice = collections.Counter(entry.id for entry in worn.entries).most_common(1)[0][0]
            raise InputError(f"{twice} is in the outfit twice")
        joined_order = np.argsort(np.logical_not(is_id), kind="stable")
        return worn.take(np.argsort(joined_order))
