"""Lets processes that need the same rows of a cache share the work.

A claim is a list of digests beside a lock that its owner holds. The system frees the lock of a
killed process, and its claim then lapses. Claims change only under the cache's own lock.
"""

import itertools
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Self

import filelock
import numpy as np
from tqdm import tqdm

from neural_stylist_jax.data.cache import Cache

__all__ = ["Share"]

_POLL = 0.2  # Seconds between looks at the others' claims.


class Share:
    """One process's part in filling in the digests that were `missing` at the cache's `count`."""

    def __init__(self, cache: Cache, missing: Collection[str], count: int):
        self._cache, self._missing, self._count = cache, missing, count
        self._stored: set[str] = set()
        self._held: dict[Path, filelock.BaseFileLock] = {}  # Oldest first.
        self._bar = tqdm(total=len(missing), desc="Encoding", unit="photo", delay=1, mininterval=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()
        with self._cache.lock:
            while self._held:
                self._release_oldest()

    def claims(self, size: int) -> Iterator[list[str]]:
        """Claims and yields, `size` at a time, the digests that nobody has stored or claimed."""
        pending = iter(self._missing)
        while True:
            with self._cache.lock:
                self._catch_up()
                taken = self._claimed_by_others()
                free = (x for x in pending if x not in self._stored and x not in taken)
                if not (digests := list(itertools.islice(free, size))):
                    return
                self._claim(digests)
            yield digests

    def deliver(self, digests: Sequence[str], rows: np.ndarray) -> None:
        """Stores the rows of the oldest open claim."""
        with self._cache.lock:
            self._cache.add(digests, rows)
            self._release_oldest()
            self._catch_up()

    def wait_for_others(self) -> None:
        while True:
            with self._cache.lock:
                self._catch_up()
                if not any(digest in self._missing for digest in self._claimed_by_others()):
                    return
            time.sleep(_POLL)

    def _catch_up(self) -> None:
        added = self._cache.digests_from(self._count)
        self._count += len(added)
        self._stored.update(digest for digest in added if digest in self._missing)
        self._bar.update(len(self._stored) - self._bar.n)

    def _claimed_by_others(self) -> set[str]:
        digests: set[str] = set()
        for path in set(self._cache.folder.glob("*.claim")) - set(self._held):
            try:
                with filelock.FileLock(path.with_suffix(".owner"), blocking=False):
                    _remove(path)
            except filelock.Timeout:
                digests.update(path.read_text().split())
        return digests

    def _claim(self, digests: list[str]) -> None:
        path = self._cache.folder / f"{uuid.uuid4().hex}.claim"
        self._held[path] = filelock.FileLock(path.with_suffix(".owner"))
        self._held[path].acquire()
        path.write_text("\n".join(digests))

    def _release_oldest(self) -> None:
        path = next(iter(self._held))
        self._held.pop(path).release()
        _remove(path)


def _remove(claim: Path) -> None:
    claim.unlink(missing_ok=True)
    claim.with_suffix(".owner").unlink(missing_ok=True)
