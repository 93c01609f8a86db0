"""Overlaps the host's work with the device's."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

__all__ = ["prefetch", "prefetch_after_first"]


def prefetch[T, U](
    function: Callable[[T], U], inputs: Iterable[T], *, threads: int = 1
) -> Iterator[U]:
    """`map`, in order, kept a few results ahead by background threads."""
    pending: collections.deque[Future[U]] = collections.deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for value in inputs:
            pending.append(pool.submit(function, value))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:  # After Ctrl-C or an error, only what has begun is finished.
        pool.shutdown(cancel_futures=True)


def prefetch_after_first[T, U](
    function: Callable[[T], U], inputs: Iterable[T], *, threads: int
) -> Iterator[U]:
    """The first call runs alone, so that what all of them need is not made by two at once.

    >>> list(prefetch_after_first(abs, [-1, 2, -3], threads=2))
    [1, 2, 3]
    """
    rest = iter(inputs)
    yield from map(function, itertools.islice(rest, 1))
    yield from prefetch(function, rest, threads=threads)
