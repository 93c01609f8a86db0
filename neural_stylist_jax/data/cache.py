"""A store of fixed-size rows, keyed by photo content and read through a memory map.

Row n of `rows` belongs to entry n of `keys`. Both files only grow, under a lock, and a key is
written after its row. A key's checksum covers the row, so damage reads as a miss. Reading takes
no lock and writes nothing.
"""

import dataclasses
import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

__all__ = ["Cache", "Rows"]

_KEY = np.dtype([("digest", "S64"), ("checksum", "<u4")])


@dataclasses.dataclass(frozen=True)
class Rows:
    """Chosen rows of a table, read only when indexed."""

    table: np.ndarray
    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, field: str, index: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.table[field][self.positions[index]]

    def subset(self, index: np.ndarray) -> "Rows":
        return Rows(self.table, self.positions[index])


class Cache:
    """The rows that one `recipe`, a text naming all that they depend on, gives for photos."""

    def __init__(self, root: Path, recipe: str, dtype: np.dtype):
        self.dtype = dtype
        self.folder = root / hashlib.sha256(f"{recipe} {dtype}".encode()).hexdigest()[:24]
        self._keys, self._rows = self.folder / "keys", self.folder / "rows"
        self.lock = FileLock(self.folder / "lock")

    def count(self) -> int:
        if not (self._keys.exists() and self._rows.exists()):
            return 0
        keys = self._keys.stat().st_size
        rows = self._rows.stat().st_size
        return min(keys // _KEY.itemsize, rows // self.dtype.itemsize)

    def digests_from(self, start: int) -> list[str]:
        """Those of the rows that were added since `count` gave `start`."""
        if (count := self.count()) <= start:
            return []
        keys = np.fromfile(self._keys, _KEY, count - start, offset=start * _KEY.itemsize)
        return [digest.decode("latin-1") for digest in keys["digest"].tolist()]

    def find(self, digests: Sequence[str]) -> Rows:
        """The rows of these photos, at position -1 where absent or damaged."""
        if not (count := self.count()):
            return Rows(np.empty(0, self.dtype), np.full(len(digests), -1))
        keys = np.fromfile(self._keys, _KEY, count)
        table = np.asarray(np.memmap(self._rows, self.dtype, "r", shape=(count,)))
        raw = table.view(np.uint8).reshape(count, -1)
        latest = {digest: n for n, digest in enumerate(keys["digest"].tolist())}
        checksums = keys["checksum"].tolist()

        def position(digest: bytes) -> int:
            n = latest.get(digest, -1)
            return n if n >= 0 and zlib.crc32(raw[n], zlib.crc32(digest)) == checksums[n] else -1

        return Rows(table, np.array([position(digest.encode()) for digest in digests], int))

    def add(self, digests: Sequence[str], rows: np.ndarray) -> None:
        keys = [
            (digest, zlib.crc32(row.tobytes(), zlib.crc32(digest.encode())))
            for digest, row in zip(digests, rows, strict=True)
        ]
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.lock:
            count = self.count()
            for path, array in ((self._rows, rows), (self._keys, np.array(keys, _KEY))):
                with path.open("ab") as file:
                    file.truncate(count * array.itemsize)  # Drops what a killed writer left.
                    file.write(array.tobytes())
