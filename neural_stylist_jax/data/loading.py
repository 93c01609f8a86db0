"""From a source folder to a `Dataset`, and from its items to cached rows."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_builders import make_builder
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.encoding import Encoder, Photo, encode

__all__ = ["encode_items", "load", "losses", "summary"]


def load(dataset: str, source: str, data_dir: Path, *, fold: int = -1, **options: Any) -> Dataset:
    """Prepares the data if need be, and opens it."""
    from data_builders.prepared import open_prepared  # Imports TFDS.

    return Dataset(
        open_prepared(make_builder(dataset, source, data_dir=data_dir, **options).prepare()), fold
    )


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


def losses(dataset: Dataset) -> dict[str, int]:
    """How many records were left out, by kind and reason."""
    return dict(collections.Counter(f"{x.kind}s ({x.reason})" for x in dataset.prepared.left_out))


def summary(dataset: Dataset) -> dict[str, Any]:
    prepared = dataset.stored
    return {
        "folder": str(prepared.folder),
        "items": len(prepared.items),
        "photos": len({item.photo for item in prepared.items}),
        "outfits": dict(collections.Counter(outfit.split for outfit in prepared.outfits)),
        "questions": len(prepared.questions),
        "left_out": losses(dataset),
        "left_out_list": str(prepared.folder / "left_out.jsonl"),
    }
