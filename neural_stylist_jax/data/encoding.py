"""Runs an encoder over photos, once each, through the cache."""

import contextlib
import dataclasses
import errno
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import loky
import numpy as np

from data_builders import images
from data_builders.errors import InputError
from data_builders.messages import listing
from neural_stylist_jax.data.cache import Cache, Rows
from neural_stylist_jax.data.palettes import COLORS
from neural_stylist_jax.data.photos import Change, Preprocessing
from neural_stylist_jax.data.prefetch import prefetch
from neural_stylist_jax.data.sharing import Share

__all__ = ["Encoder", "Photo", "Unreadable", "encode", "undecodable"]

_MANY = 1000  # Photos that repay starting processes.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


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


class Unreadable(InputError):
    def __init__(self, faults: dict[str, str]):
        super().__init__(listing("photos cannot be read", list(faults.values())))
        self.faults = faults  # By digest.


def encode(photos: Sequence[Photo], encoder: Encoder, cache_dir: Path | None) -> Rows:
    """An `Encoder.row` for each photo. With no `cache_dir`, nothing touches the disk."""
    if not photos:
        return Rows(np.empty(0, encoder.row), np.arange(0))
    if cache_dir is None:
        with _all_faults(photos):
            workers = _workforce(len(photos))
            starts = range(0, len(photos), workers.size)
            chunks = (photos[start : start + workers.size] for start in starts)
            parts = [rows for _, rows in _run(chunks, encoder, workers)]
        return Rows(np.concatenate(parts), np.arange(len(photos)))
    recipe = f"{encoder.identity} {encoder.preprocessing}"
    cache = Cache(cache_dir / "features", recipe, encoder.row)
    digests = [photo.digest for photo in photos]
    written = set[str]()
    while True:  # Again where another process gave up its share.
        count = cache.count()
        rows = cache.find(digests)
        missing = {digests[n]: photos[n] for n in np.flatnonzero(rows.positions < 0).tolist()}
        if not missing:
            return rows
        if not written.isdisjoint(missing):
            raise OSError(f"the cache in {cache.folder} does not return what was written to it")
        _check_writable(cache, len(missing))
        with _all_faults(missing.values()):
            written |= _encode_share(missing, encoder, cache, count)


def _check_writable(cache: Cache, missing: int) -> None:
    try:
        cache.add([], np.empty(0, cache.dtype))
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise InputError(
            f"the cache in {cache.folder} lacks {missing:,} of the photos, and is read-only."
            " Name another with --cache_dir."
        ) from None


def undecodable(photos: Iterable[Photo]) -> dict[str, str]:
    """By digest, what is wrong with each photo that cannot be decoded."""
    faults = {photo.digest: images.fault(photo.read(), photo.name) for photo in photos}
    return {digest: fault for digest, fault in faults.items() if fault}


@contextlib.contextmanager
def _all_faults(photos: Iterable[Photo]) -> Iterator[None]:
    """Where one photo cannot be decoded, finds all that cannot."""
    try:
        yield
    except InputError:
        if faults := undecodable(photos):
            raise Unreadable(faults) from None
        raise


def _encode_share(
    missing: dict[str, Photo], encoder: Encoder, cache: Cache, count: int
) -> set[str]:
    """Encodes those that no other process has claimed, and waits for the rest.

    `count` is the cache's, from when they were found missing. Returns the digests written.
    """
    workers = _workforce(len(missing))
    written = set[str]()
    with Share(cache, missing.keys(), count) as share:
        chunks = ([missing[digest] for digest in claim] for claim in share.claims(workers.size))
        for chunk, rows in _run(chunks, encoder, workers):
            digests = [photo.digest for photo in chunk]
            share.deliver(digests, rows)
            written.update(digests)
        share.wait_for_others()
    return written


class _Workforce(NamedTuple):
    """Who decodes the photos."""

    size: int  # Of a chunk.
    map: Callable[..., Iterable[Any]]
    overlap: int  # Chunks at work at once, so that no process waits for a chunk's last photo.


def _workforce(photos: int) -> _Workforce:
    if loky.cpu_count() <= 4 or photos <= _MANY:
        return _Workforce(64, map, 1)
    # Outlines and palettes hold the interpreter lock, so feeding an accelerator takes processes.
    pool = loky.get_reusable_executor(timeout=60, env=_ONE_THREAD)
    return _Workforce(256, functools.partial(pool.map, chunksize=8), 3)


def _run(
    chunks: Iterable[Sequence[Photo]], encoder: Encoder, workers: _Workforce
) -> Iterator[tuple[Sequence[Photo], np.ndarray]]:
    def load(chunk: Sequence[Photo]) -> tuple[Sequence[Photo], np.ndarray, np.ndarray]:
        rows = np.empty(len(chunk), encoder.row)
        _, names, reads, changes = zip(*chunk, strict=True)
        loaded = workers.map(encoder.preprocessing, (read() for read in reads), names, changes)
        pixels, rows["palette"], rows["empty"] = zip(*loaded, strict=True)
        return chunk, rows, np.stack(pixels)

    for chunk, rows, pixels in prefetch(load, chunks, threads=workers.overlap):
        rows["inputs"] = encoder.apply(pixels)
        yield chunk, rows
