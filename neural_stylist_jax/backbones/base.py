"""What every backbone provides."""

from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Num

__all__ = ["Backbone", "Pretrained", "Tensors"]

Tensors = Mapping[str, np.ndarray]


class Pretrained(nn.Module):
    """A network whose weights are published for PyTorch."""

    dtype: Any = jnp.float32

    prefix: ClassVar[str] = ""  # Of our tensors in the published file.
    layout: ClassVar[str] = "no published weights"  # Which files fit, for messages.
    unused: ClassVar[tuple[str, ...]] = ()  # The prefixes of published tensors that it leaves out.
    example: ClassVar[Any]  # The shape of an input.

    def published(self, path: tuple[str, ...], tensors: Tensors) -> np.ndarray:
        """The variable at `path`, from tensors under PyTorch's names and in its layout."""
        leaf = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
        value = tensors[".".join((*path[:-1], leaf.get(path[-1], path[-1])))]
        if path[-1] != "kernel":
            return value
        if value.shape[2:] in ((), (1, 1)):  # A linear layer, or a convolution used as one.
            return value.reshape(len(value), -1).T
        return value.transpose(2, 3, 1, 0)


class Backbone(Pretrained):
    """Pixels to four levels of pooled features, shallow to deep, side by side."""

    axis_name: str | None = None  # Under pmap, for batch norm.
    trains: bool = False  # If so, it takes the form whose gradient keeps the fewest activations.

    widths: ClassVar[tuple[int, ...]]
    weights: ClassVar[str] = ""  # The default hub id.
    size: ClassVar[int | None] = None  # The one image size it takes, if it is fixed.
    mean: ClassVar[tuple[float, ...]] = (0.485, 0.456, 0.406)
    std: ClassVar[tuple[float, ...]] = (0.229, 0.224, 0.225)
    has_text: ClassVar[bool] = False  # Whether a text tower shares the space of its last level.
    takes_int8: ClassVar[bool] = False  # Whether `dtype` may be that, when it is frozen.
    example = jax.ShapeDtypeStruct((1, 224, 224, 3), jnp.uint8)

    def levels(self, x: Array, present: Array | None, train: bool) -> list[Array]:
        """Four maps of normalised pixels, each [images, ..., width]."""
        raise NotImplementedError

    @nn.compact
    def __call__(
        self,
        pixels: Num[Array, "images size size 3"],
        present: Bool[Array, " images"] | None = None,
        train: bool = False,
    ) -> Float[Array, "images features"]:
        x = (pixels / 255 - jnp.array([[[self.mean]]])) / jnp.array([[[self.std]]])
        maps = self.levels(
            x.astype("bfloat16" if self.dtype == "int8" else self.dtype), present, train
        )
        self.sow("intermediates", "maps", maps)
        # On some CPUs, XLA has fused a bfloat16 map into its mean wrongly, and given NaN.
        maps = jax.lax.optimization_barrier(maps)
        pooled = [m.reshape(len(m), -1, m.shape[-1]).mean(1, dtype=jnp.float32) for m in maps]
        return jnp.concatenate(pooled, -1)
