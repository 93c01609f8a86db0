"""The step under `jax.jit` and under `jax.pmap`.

Both divide the images, gather the features, and repeat the cheap outfit model on every device,
so in-batch terms see the whole batch and the update does not depend on the number of devices.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from neural_stylist_jax.core.step import State
from neural_stylist_jax.data.batches import Batch, Batcher, Draw, Images, Portion
from neural_stylist_jax.data.prefetch import prefetch

__all__ = ["FORMS", "Form", "Jitted", "Pmapped", "stream"]

_AXIS = "images"

AnyStep = Callable[[State, Any], tuple[State, Any]]


class Form(Protocol):
    """One way to spread a step over devices."""

    devices: Sequence[Any]
    axis_name: str | None  # For `make_step` and the backbone.

    def compile(self, step: AnyStep, donates: bool = True) -> AnyStep:
        """If it `donates`, the result uses up the state that it is given."""

    def replicate(self, tree: Any) -> Any: ...

    def divide(self, images: Images) -> Images:
        """This host's images, over its devices."""

    def to_host(self, replicated: Any) -> Any: ...


class Jitted:
    axis_name: str | None = None

    def __init__(self, devices: Sequence[Any]):
        self.devices = devices
        self.whole, self.divided = _sharding(devices), _sharding(devices, _AXIS)

    def compile(self, step: AnyStep, donates: bool = True) -> AnyStep:
        return jax.jit(step, donate_argnums=0 if donates else (), out_shardings=self.whole)

    def replicate(self, tree: Any) -> Any:
        def place(x: Any) -> jax.Array:
            # A copy, because on a CPU a donated buffer could be the host's own array.
            return jax.make_array_from_process_local_data(self.whole, np.array(x), np.shape(x))

        return jax.tree.map(place, tree)

    def divide(self, images: Images) -> Images:
        return jax.make_array_from_process_local_data(self.divided, images)

    def to_host(self, replicated: Any) -> Any:
        return _first_replica(replicated)


class Pmapped:
    axis_name: str | None = _AXIS

    def __init__(self, devices: Sequence[Any]):
        self.devices = devices
        self.local = [devices[n] for n in _portion(devices).mine]
        self.stacked = _sharding(self.local, _AXIS)

    def compile(self, step: AnyStep, donates: bool = True) -> AnyStep:
        return jax.pmap(step, _AXIS, donate_argnums=0 if donates else (), devices=self.devices)

    def replicate(self, tree: Any) -> Any:
        copies = jax.tree.map(lambda x: np.stack([x] * len(self.local)), tree)
        return jax.device_put(copies, self.stacked)

    def divide(self, images: Images) -> Images:
        parts = jax.tree.map(lambda x: x.reshape(len(self.local), -1, *x.shape[1:]), images)
        return jax.device_put(parts, self.stacked)

    def to_host(self, replicated: Any) -> Any:
        first = _first_replica(replicated)
        return jax.tree.map(lambda x, stacked: x.reshape(stacked.shape[1:]), first, replicated)


FORMS: dict[str, Callable[[Sequence[Any]], Form]] = {"jit": Jitted, "pmap": Pmapped}


def stream(form: Form, batcher: Batcher, draws: Iterable[Draw]) -> Iterator[Batch]:
    """The batch of each draw, on the devices, made a few steps ahead."""
    portion = _portion(form.devices)

    def placed(draw: Draw) -> Batch:
        batch = batcher.batch(draw, portion)
        if not isinstance(batch.inputs, Images):
            return form.replicate(batch)
        rest = form.replicate(batch._replace(inputs=None))
        return rest._replace(inputs=form.divide(batch.inputs))

    return prefetch(placed, draws, threads=2)


def _sharding(devices: Sequence[Any], *axes: str) -> NamedSharding:
    return NamedSharding(Mesh(np.array(devices), (_AXIS,)), PartitionSpec(*axes))


def _portion(devices: Sequence[Any]) -> Portion:
    me = jax.process_index()
    return Portion(len(devices), tuple(n for n, d in enumerate(devices) if d.process_index == me))


def _first_replica(tree: Any) -> Any:
    """A copy, which outlives the donation of the original."""
    fetched = jax.device_get(jax.tree.map(lambda x: x.addressable_data(0), tree))
    return jax.tree.map(np.array, fetched)
