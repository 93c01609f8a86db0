"""Turns tables, folders and loose photos into encoded items."""

import collections
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from data_builders import catalog_files
from data_builders.errors import InputError
from data_builders.limits import MIN_ITEMS
from data_builders.records import listing
from neural_stylist_jax.data.encoding import Photo, encode
from neural_stylist_jax.inference.scoring import Embedded
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist.catalog import Catalog, Entry

__all__ = ["Outfit", "Reader"]

Source = Path | str | bytes
# Item ids of a catalogue and (type, photo) pairs, in any mix; or {type: photo}; or encoded items.
Outfit = Sequence[str | tuple[str, Source]] | Mapping[str, Source] | Catalog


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
        """Encodes a table of items, or a folder with a subfolder per type, through the cache.

        `only` names the ids needed. Without it, types that the run lacks are left out with a note.
        """
        listed = catalog_files.read_items(Path(path).expanduser())
        if only is not None:
            listed = [entry for entry in listed if entry.item.id in only]
        elif known := [entry for entry in listed if entry.item.type in self.types]:
            for kind, count in collections.Counter(
                e.item.type for e in listed if e.item.type not in self.types
            ).items():
                print(
                    f"{path}: left out {count} of type {kind!r}, which this run does not know",
                    file=sys.stderr,
                )
            listed = known
        self.run.manifest.type_numbers([e.item.type for e in listed], [e.where for e in listed])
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

    def photos(self, given: Sequence[tuple[str, Source]], ids: Sequence[str] = ()) -> Catalog:
        """Encodes loose (type, photo) pairs, as the user's own. Nothing is written to disk."""
        entries, photos = [], []
        for n, (kind, source) in enumerate(given):
            kind = catalog_files.type_name(kind)
            name = (
                ids[n] if ids else f"{kind}-{n + 1}" if isinstance(source, bytes) else str(source)
            )
            self.run.manifest.type_numbers([kind], [name])
            file = source if isinstance(source, bytes) else Path(source).expanduser()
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
        embedded = self.run.scorer.embed(
            rows, self.run.manifest.type_numbers([e.type for e in entries])
        )
        return Catalog(entries, embedded, rows.take("palette"), np.full(len(entries), True))

    def wear(
        self, outfit: Outfit, items: Catalog | None = None, *, least: int = MIN_ITEMS
    ) -> Catalog:
        """The outfit's items, encoded. Pass the result to several methods to encode just once."""
        parts: Any = list(outfit.items()) if isinstance(outfit, Mapping) else outfit
        if isinstance(parts, str | bytes):
            raise InputError(
                "an outfit is a list of item ids and (type, photo) pairs, not one text"
            )
        catalog_files.check_size(len(parts), "outfit", least)
        return parts if isinstance(parts, Catalog) else self._gather(parts, items)

    def _gather(self, parts: Sequence[Any], items: Catalog | None) -> Catalog:
        ids = [part for part in parts if isinstance(part, str)]
        if items is None and ids:
            raise InputError("item ids need a catalogue: give --items, or give photos as type=file")
        loose = [part for part in parts if not isinstance(part, str)]
        pieces = [items.take(map(items.find, ids))] if items is not None else []
        worn = Catalog.join([*pieces, self.photos(loose)])
        if len(worn.number) < len(worn):
            twice = collections.Counter(entry.id for entry in worn.entries).most_common(1)[0][0]
            raise InputError(f"{twice} is in the outfit twice")
        return worn.take(
            np.argsort(np.argsort([not isinstance(p, str) for p in parts], kind="stable"))
        )
