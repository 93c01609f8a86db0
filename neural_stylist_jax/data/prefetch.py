"""Overlaps the host's work with the device's."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

__all__ = ["prefetch"]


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
