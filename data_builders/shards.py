"""The TFDS schema, and a release as shards in it."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from data_builders import images
from data_builders.errors import InputError
from data_builders.records import Item, Outfit, Question, Release

__all__ = ["Shards", "features", "split_into_shards"]

_LISTS = ("items", "candidates")
_TEXTS = sorted({*Item._fields, *Outfit._fields, *Question._fields} - set(_LISTS))
_BLANK = {**dict.fromkeys(_TEXTS, ""), **dict.fromkeys(_LISTS, ()), "image": b""}
_SHARD_BYTES = 128 << 20  # TFDS holds a shard in memory while it writes it.
_SHARD_RECORDS = 50_000

Row = dict[str, Any]
Shards = list[Callable[[], Iterator[tuple[int, Row]]]]


def features() -> tfds.features.FeaturesDict:
    """One dictionary for all splits: the fields of every kind of record."""
    text = tfds.features.Text
    fields = {name: text() for name in _TEXTS}
    fields |= {name: tfds.features.Sequence(text()) for name in _LISTS}
    # The file's own bytes: TFDS's image feature passes corrupt files and keeps alpha.
    fields["image"] = tfds.features.Tensor(shape=(), dtype=np.bytes_)
    return tfds.features.FeaturesDict(fields)


def split_into_shards(
    release: Release, sizes: Mapping[str, int], written: dict[str, None]
) -> dict[str, Shards]:
    """By split. `sizes` are the photos' by digest. `written` gains each digest in its turn."""
    kept = {item.photo for item in release.items}
    mean_bytes = sum(sizes[photo] for photo in kept) // len(kept)
    per_shard = max(1, _SHARD_BYTES // mean_bytes)
    splits = {"photos": _shards(_photos(release, written), len(kept), per_shard)}
    tables: dict[str, list[Any]] = {"items": release.items, "questions": release.questions}
    for outfit in release.outfits:
        tables.setdefault(outfit.split, []).append(outfit)
    for name, records in tables.items():
        if records:
            rows = (record._asdict() for record in records)
            splits[name] = _shards(rows, len(records), _SHARD_RECORDS)
    return splits


def _photos(release: Release, written: dict[str, None]) -> Iterator[Row]:
    photo_of = {item.id: item.photo for item in release.items}
    for item, name, data in release.photos():
        if item in photo_of and photo_of[item] not in written:
            if data is None or images.digest(data) != photo_of[item]:
                raise InputError(f"{name} changed while it was being prepared. Run again.")
            written[photo_of[item]] = None
            yield {"photo": photo_of[item], "image": data}


def _shards(rows: Iterator[Row], count: int, size: int) -> Shards:
    """TFDS writes shards in turn, so each takes up the rows where the last left off."""
    return [functools.partial(_examples, rows, size)] * math.ceil(count / size)


def _examples(rows: Iterator[Row], count: int) -> Iterator[tuple[int, Row]]:
    return enumerate(_BLANK | row for row in itertools.islice(rows, count))
