"""What the processes of one training must agree on, and the work that they share."""

import math
from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import multihost_utils

__all__ = ["anywhere", "from_leader", "is_leader", "shared", "wait_for_all"]


def is_leader() -> bool:
    """The leader alone reads and writes the run's folder."""
    return jax.process_index() == 0


def from_leader[T](tree: T) -> T:
    return multihost_utils.broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def shared[T](function: Callable[[np.ndarray], T], rows: np.ndarray) -> T:
    """`function(rows)`, which gives arrays with a row for each. Each host works out a part."""
    count = jax.process_count()
    if count == 1:
        return function(rows)
    parts = np.resize(np.arange(len(rows)), (count, math.ceil(len(rows) / count)))
    mine = function(rows[parts[jax.process_index()]])
    return jax.tree.map(
        lambda x: x[: len(rows)], multihost_utils.process_allgather(mine, tiled=True)
    )


def anywhere(flag: bool) -> bool:
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.array(flag)).any())


def wait_for_all() -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices("finished")
