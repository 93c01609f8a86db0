"""The catalogue as a visitor browses it."""

import functools
import hashlib
import io
import re
from collections.abc import Sequence

import numpy as np

from data_builders import images
from data_builders.errors import InputError
from data_builders.tables import clean
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.service import schemas
from neural_stylist_jax.stylist.catalog import Catalog

__all__ = ["Shop", "small_jpeg"]

_LISTED_VALUES = 100  # Of a column, at most.
_THUMBNAIL = 400  # Pixels.
_KEPT = 2048  # Thumbnails, of about 20 kB each.


def small_jpeg(photo: bytes, side: int) -> bytes:
    file = io.BytesIO()
    images.decode(photo, side=side).save(file, "JPEG", quality=88)
    return file.getvalue()


class Shop:
    def __init__(self, run: Run, catalog: Catalog, shown: Sequence[str]):
        self.run, self.catalog, self.shown = run, catalog, shown
        values = {name: sorted(set(catalog.columns.get(name, ())) - {""}) for name in shown}
        self.filters = {name: x for name, x in values.items() if len(x) <= _LISTED_VALUES}
        listed = "".join(entry.id + entry.digest for entry in catalog.entries)
        self.version = hashlib.sha256(listed.encode(errors="replace")).hexdigest()[:16]
        self.thumbnail = functools.lru_cache(_KEPT)(self._thumbnail)
        self._texts = self._searchable()

    def items(self, kind: str, search: str, part: slice) -> list[schemas.Product]:
        """Each word, or its singular, begins one of their id, title, type, colour or garment."""
        chosen = self.catalog.offered
        if kind:
            chosen = chosen & (
                self.catalog.embedded.types == self.run.manifest.type_numbers([kind])
            )
        # Scripts that are written without spaces have no beginnings of words to go by.
        stems = [f" {_stem(x)}" if x.isascii() else x for x in _words(clean(search))]
        found = [
            n for n in np.flatnonzero(chosen).tolist() if all(x in self._texts[n] for x in stems)
        ]
        return [
            {**entry.shown(), "columns": {name: entry.columns.get(name, "") for name in self.shown}}
            for entry in (self.catalog.entries[n] for n in found[part])
        ]

    def _searchable(self) -> list[str]:
        looks, alternatives = self.catalog.looks, self.run.alternatives
        garments = np.full(len(self.catalog), "")
        if alternatives and looks is not None:
            garments = alternatives.describer.named(looks, "style")
        return [
            " ".join(
                ["", *_words(f"{entry.id} {entry.title} {entry.type} {entry.color} {garment}")]
            )
            for entry, garment in zip(self.catalog.entries, garments, strict=True)
        ]

    def _thumbnail(self, number: int) -> bytes:
        """Only ever of the photo that the item's scores come from."""
        entry = self.catalog.entries[number]
        try:
            photo = entry.read()
        except InputError:  # Its message names a path on the server.
            raise InputError(f"the photo of {entry.id!r} can no longer be read") from None
        if images.digest(photo) != entry.digest:
            raise InputError(
                f"the photo of {entry.id!r} has changed. Restart the server to use it."
            )
        return small_jpeg(photo, _THUMBNAIL)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _stem(word: str) -> str:
    """What a plural shares with its singular, as `accessor`, `scar` or `dress`."""
    return re.sub(r"(?<=...)(ies|ves|(?<=ss|ch|sh)es|(?<!s)s)$", "", word)
