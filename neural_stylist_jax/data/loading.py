"""From a source folder to a `Dataset`, and from its items to cached rows."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from data_builders import builder_class, make_builder
from data_builders.errors import InputError
from data_builders.messages import note
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.encoding import Encoder, Photo, encode

if TYPE_CHECKING:
    from data_builders.prepared import Prepared

__all__ = ["encode_items", "load", "left_out", "prepare", "prepare_again", "summary"]


def load(dataset: str, source: str, data_dir: Path, **options: Any) -> Dataset:
    """Prepares the data if need be, and opens it. `options` are those of `make_builder`."""
    return Dataset(prepare(dataset, source, data_dir, **options))


def prepare(dataset: str, source: str, data_dir: Path, **options: Any) -> "Prepared":
    from data_builders.prepared import open_prepared  # Imports TFDS.

    return open_prepared(make_builder(dataset, source, data_dir=data_dir, **options).prepare())


def prepare_again(
    dataset: str, source: str, data_dir: Path, earlier: str, fold: int = -1, **options: Any
) -> "Prepared":
    """A run's own source. If it can no longer be read, the copy that the run was begun on."""
    from data_builders.prepared import find_prepared, open_prepared

    try:
        prepared = prepare(dataset, source, data_dir, earlier=earlier, **options)
    except InputError as error:
        if not (folder := find_prepared(data_dir, earlier)):
            raise
        cause = str(error).splitlines()[0]
        note(source, f"cannot be read now, so this run goes on with its prepared copy ({cause})")
        return open_prepared(folder)
    if prepared.fingerprint == earlier or not builder_class(dataset.partition("/")[0]).DRAWN:
        return prepared
    # The same drawings, which another build of Pillow has compressed to other bytes.
    if folder := find_prepared(data_dir, earlier):
        return open_prepared(folder)
    # A fold tests on items that training saw, and a run knows those by their bytes.
    return prepared if fold >= 0 else dataclasses.replace(prepared, fingerprint=earlier)


def encode_items(
    photos: Sequence[Photo],
    numbers: np.ndarray,
    count: int,
    encoder: Encoder,
    cache_dir: Path | None,
) -> Rows:
    """`count` rows, with the photos' at `numbers`. The rest are placeholders."""
    index = np.zeros(count, int)
    index[numbers] = np.arange(len(numbers))
    return encode(photos, encoder, cache_dir).subset(index)


def _lost(prepared: "Prepared") -> dict[str, int]:
    return dict(collections.Counter(f"{x.kind}s ({x.reason})" for x in prepared.left_out))


def left_out(dataset: Dataset, copied_questions: int = 0) -> dict[str, int]:
    """How many records were left out, by kind and reason."""
    copies = {"outfits": dataset.copies, "questions": copied_questions}
    named = {f"{kind} (copy of a training outfit)": n for kind, n in copies.items() if n}
    return _lost(dataset.prepared) | named


def _shared_with_training(dataset: Dataset) -> dict[str, dict[str, int]]:
    """For each other split: how many of its outfits and distinct photos training has too."""
    keys: dict[str, list[int]] = collections.defaultdict(list)
    photos: dict[str, set[str]] = collections.defaultdict(set)
    for outfit in dataset.stored.outfits:
        keys[outfit.split].append(dataset.key(outfit.items))
        photos[outfit.split].update(dataset.photo_of[item] for item in outfit.items)
    trained = set(keys.pop("train", ()))
    return {
        split: {
            "outfits": sum(key in trained for key in keys[split]),
            "items": len(photos[split] & photos["train"]),
            "of_items": len(photos[split]),
        }
        for split in keys
    }


def summary(dataset: Dataset) -> dict[str, Any]:
    prepared = dataset.stored
    return {
        "folder": str(prepared.folder),
        "items": len(prepared.items),
        "photos": len({item.photo for item in prepared.items}),
        "outfits": dict(collections.Counter(outfit.split for outfit in prepared.outfits)),
        "questions": len(prepared.questions),
        "shared_with_training": _shared_with_training(dataset),
        "left_out": _lost(prepared),
        "left_out_list": str(prepared.folder / "left_out.jsonl"),
    }
