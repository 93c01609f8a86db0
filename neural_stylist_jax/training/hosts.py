"""What the processes of one training must agree on."""

from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

__all__ = ["anywhere", "from_leader", "is_leader", "wait_for_all"]

T = TypeVar("T")


def is_leader() -> bool:
    """The leader alone reads and writes the run's folder."""
    return jax.process_index() == 0


def from_leader(tree: T) -> T:
    return multihost_utils.broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def anywhere(flag: bool) -> bool:
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.array(flag)).any())


def wait_for_all() -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices("finished")
