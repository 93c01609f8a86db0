"""Joins the other processes of a training, with this one's share of its node's GPUs."""

import os
import re
from collections.abc import Mapping

from absl.flags import FlagValues

from data_builders.messages import note

__all__ = ["join", "own_gpus"]


def join(values: FlagValues) -> None:
    import jax

    if values.distributed or values.coordinator:
        address, gpus = values.coordinator or None, own_gpus(os.environ)
        jax.distributed.initialize(address, values.processes, values.process_id, gpus)


def own_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """Among the visible ones. None leaves it to JAX, which under a scheduler takes just one."""
    visible = len(list(filter(None, environment.get("CUDA_VISIBLE_DEVICES", "").split(","))))
    on_node = int(environment.get("SLURM_GPUS_ON_NODE") or visible)
    place = _place_on_node(environment)
    if not (place and on_node) or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    rank, tasks = place
    visible = visible or on_node
    if visible < max(on_node, tasks):  # The scheduler has divided them already.
        return list(range(visible))
    each, idle = divmod(visible, tasks)
    if idle and not rank:
        note("--distributed", f"{tasks} tasks cannot share {visible} GPUs evenly, so {idle} idle")
    return list(range(rank * each, (rank + 1) * each))


def _place_on_node(environment: Mapping[str, str]) -> tuple[int, int] | None:
    """This task's rank on its node, and the number of tasks there."""
    if tasks := environment.get("OMPI_COMM_WORLD_LOCAL_SIZE"):
        return int(environment["OMPI_COMM_WORLD_LOCAL_RANK"]), int(tasks)
    if listed := environment.get("SLURM_STEP_TASKS_PER_NODE"):  # As "2(x3),1".
        runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", listed)
        by_node = [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]
        return int(environment["SLURM_LOCALID"]), by_node[int(environment["SLURM_NODEID"])]
    return None
