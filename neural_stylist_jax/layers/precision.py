"""Keeps float32 in float32 on every device."""

import functools
from collections.abc import Callable

import jax

__all__ = ["exact"]


def exact[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """`function` with its float32 products in full. Put it under `jax.jit`.

    Left to itself, a GPU rounds their operands to ten bits, and a score would depend on the
    machine and on the other outfits in the call.
    """

    @functools.wraps(function)
    def in_full(*arguments: P.args, **options: P.kwargs) -> T:
        with jax.default_matmul_precision("float32"):
            return function(*arguments, **options)

    return in_full
