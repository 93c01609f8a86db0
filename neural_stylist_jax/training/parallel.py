"""The step under `jax.jit` and under `jax.pmap`.

Both shard the images, gather the features, and repeat the cheap outfit model on every device,
so in-batch terms see the whole batch and the update does not depend on the number of devices.
"""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from neural_stylist_jax.data.batches import Batch, Batcher
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.prefetch import prefetch
from neural_stylist_jax.training.step import Shard, State, Step

__all__ = ["FORMS", "Jitted", "Pmapped"]

_AXIS = "images"


class Jitted:
    def __init__(self, step: Step, devices: Sequence[Any]):
        mesh = Mesh(np.array(devices), (_AXIS,))
        self.devices, self.seed = devices, step.config.seed
        self.split, self.whole = (
            NamedSharding(mesh, PartitionSpec(*axes)) for axes in ([_AXIS], [])
        )
        self.compiled = self._compile(step)
        self.key = self.replicate(np.asarray(jax.random.PRNGKey(self.seed)))

    def _compile(self, step: Step) -> Any:
        gather = functools.partial(jax.lax.with_sharding_constraint, shardings=self.whole)
        return jax.jit(
            functools.partial(step, gather=gather), donate_argnums=0, out_shardings=self.whole
        )

    def replicate(self, tree: Any) -> Any:
        # Copies, because on a CPU a donated buffer could be the host's own array.
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(self.whole, np.array(x), np.shape(x)),
            tree,
        )

    def to_host(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: np.array(x.addressable_data(0)), tree)

    def _scatter(self, local: np.ndarray) -> Any:
        return jax.make_array_from_process_local_data(self.split, local)

    def feed(self, batch: Batch, rows: Rows) -> tuple[Shard, Batch]:
        """Reads this host's share of the inputs, and puts the batch on the devices."""
        extra = -len(batch.present) % len(self.devices)
        items, present = np.pad(batch.inputs, (0, extra), "edge"), np.pad(batch.present, (0, extra))
        noise = np.random.default_rng([self.seed, 2, batch.step]).random(
            (len(items), 3), np.float32
        )
        mine = np.repeat(
            [d.process_index == jax.process_index() for d in self.devices],
            len(items) // len(self.devices),
        )
        shard = Shard(rows.take("inputs", items[mine]), present[mine], noise[mine])
        return jax.tree.map(self._scatter, shard), self.replicate(batch._replace(inputs=None))

    def stream(self, batcher: Batcher, jobs: Iterable[Any]) -> Iterator[tuple[Shard, Batch]]:
        """Feeds, a few steps ahead, the batch of each job: the arguments of `Batcher.batch`."""
        return prefetch(lambda job: self.feed(batcher.batch(*job), batcher.rows), jobs, threads=2)

    def __call__(
        self, state: State, shard: Shard, batch: Batch
    ) -> tuple[State, dict[str, jax.Array]]:
        return self.compiled(state, shard, batch, self.key)


class Pmapped(Jitted):
    def _compile(self, step: Step) -> Any:
        backbone = step.backbone and step.backbone.clone(axis_name=_AXIS)
        function = functools.partial(
            dataclasses.replace(step, backbone=backbone),
            gather=functools.partial(jax.lax.all_gather, axis_name=_AXIS, tiled=True),
            average=functools.partial(jax.lax.pmean, axis_name=_AXIS),
        )
        self.local = [
            device for device in self.devices if device.process_index == jax.process_index()
        ]
        return jax.pmap(function, _AXIS, donate_argnums=0, devices=self.devices)

    def replicate(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: self._place(np.stack([x] * len(self.local))), tree)

    def to_host(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: np.array(x.addressable_data(0)).reshape(x.shape[1:]), tree)

    def _scatter(self, local: np.ndarray) -> Any:
        return self._place(local.reshape(len(self.local), -1, *local.shape[1:]))

    def _place(self, stacked: np.ndarray) -> Any:
        return jax.device_put(
            stacked, NamedSharding(Mesh(np.array(self.local), (_AXIS,)), PartitionSpec(_AXIS))
        )


FORMS = {"jit": Jitted, "pmap": Pmapped}
