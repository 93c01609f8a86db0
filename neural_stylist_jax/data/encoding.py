"""Runs an encoder over photos, once each, through the cache."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from tqdm import tqdm

from data_builders import images
from neural_stylist_jax.data.cache import Cache, Rows
from neural_stylist_jax.data.palettes import COLORS
from neural_stylist_jax.data.photos import Change, Preprocessing
from neural_stylist_jax.data.prefetch import prefetch

__all__ = ["Encoder", "Photo", "encode"]


class Photo(NamedTuple):
    digest: str
    name: str  # For messages.
    read: Callable[[], bytes]
    change: Change | None = None  # Made to the decoded image. The digest must cover it.

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Photo":
        return cls(images.digest(data), name, lambda: data)

    @classmethod
    def from_path(cls, path: Path, where: str = "") -> "Photo":
        read = functools.partial(images.read_bytes, path)
        return cls(images.digest(read()), f"{where}: {path}" if where else str(path), read)


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A function of pixels. `identity` names its weights and precision, for the cache key."""

    identity: str
    preprocessing: Preprocessing
    output: np.dtype  # Of one photo, shape included.
    apply: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of_pixels(cls, preprocessing: Preprocessing) -> "Encoder":
        """Keeps the pixels themselves, so that fine-tuning decodes no photo twice."""
        output = np.dtype((np.uint8, (preprocessing.size, preprocessing.size, 3)))
        return cls("pixels", preprocessing, output, np.asarray)

    @property
    def row(self) -> np.dtype:
        return np.dtype([("inputs", self.output), ("palette", "f4", (COLORS, 5)), ("empty", "i4")])


def encode(photos: Sequence[Photo], encoder: Encoder, cache_dir: Path | None) -> Rows:
    """An `Encoder.row` for each photo. With no `cache_dir`, nothing touches the disk."""
    if cache_dir is None:
        table = np.concatenate([np.empty(0, encoder.row), *(r for _, r in _run(photos, encoder))])
        return Rows(table, np.arange(len(table)))
    recipe = f"{encoder.identity} {encoder.preprocessing}"
    cache = Cache(cache_dir / "features", recipe, encoder.row)
    digests = [photo.digest for photo in photos]
    rows = cache.find(digests)
    missing = list(
        {photos[n].digest: photos[n] for n in np.flatnonzero(rows.positions < 0).tolist()}.values()
    )
    if not missing:
        return rows
    with tqdm(total=len(missing), desc="Encoding", unit="photo", delay=1, mininterval=1) as bar:
        for chunk, encoded in _run(missing, encoder):
            cache.add([photo.digest for photo in chunk], encoded)
            bar.update(len(chunk))
    rows = cache.find(digests)
    if (rows.positions < 0).any():
        raise OSError(f"the cache in {cache.folder} does not return what was written to it")
    return rows


def _run(photos: Sequence[Photo], encoder: Encoder) -> Iterator[tuple[Sequence[Photo], np.ndarray]]:
    # Palettes hold the interpreter lock, so feeding an accelerator takes processes.
    many = joblib.cpu_count() > 4 and len(photos) > 2000
    size = 512 if many else 64
    workers = joblib.Parallel(-1 if many else 1, batch_size=8)

    def load(start: int) -> tuple[Sequence[Photo], list[tuple[np.ndarray, np.ndarray, int]]]:
        chunk = photos[start : start + size]
        return chunk, workers(
            joblib.delayed(encoder.preprocessing)(p.read(), p.name, p.change) for p in chunk
        )

    for chunk, loaded in prefetch(load, range(0, len(photos), size)):
        rows = np.empty(len(chunk), encoder.row)
        pixels, rows["palette"], rows["empty"] = zip(*loaded, strict=True)
        rows["inputs"] = encoder.apply(np.stack(pixels))
        yield chunk, rows
