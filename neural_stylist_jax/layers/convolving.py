"""Convolution and max-pooling, each as XLA's own operation and as slices of the input.

On a CPU, slices are a quarter faster for a 1 x 1 convolution, four times for the gradient of
pooling, and over ten times for that of a convolution on a map of 2 x 2.
"""

import functools
import itertools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

__all__ = ["Convolution", "max_pool"]

_SMALL_MAP = 2  # The side of the output.


def _shifted(x: Array, size: int, stride: int, axis: int) -> list[Array]:
    """What each position of a window sees along one axis, with PyTorch's zero padding."""
    padded = jnp.pad(x, [(size // 2,) * 2 if n == axis else (0, 0) for n in range(x.ndim)])
    return [jax.lax.slice_in_dim(padded, n, n + x.shape[axis], stride, axis) for n in range(size)]


def max_pool(x: Array, sliced: bool) -> Array:
    """3 x 3 at stride 2, for x >= 0."""
    if not sliced:
        return nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
    for axis in (1, 2):
        x = functools.reduce(jnp.maximum, _shifted(x, 3, 2, axis))
    return x


class Convolution(nn.Module):
    """Without bias. A 1 x 1 kernel is stored as a matrix."""

    width: int
    size: int
    stride: int
    dtype: Any
    sliced: bool  # Whether to take the sliced form where a CPU gains by it.

    @nn.compact
    def __call__(self, x: Array, scale: Array | None = None) -> Array:
        """`scale` multiplies each output channel, by way of the kernel."""
        size, stride = self.size, self.stride
        shape = size, size, x.shape[-1], self.width
        stored = shape[2:] if size == 1 else shape
        kernel = self.param("kernel", nn.initializers.lecun_normal(), stored)
        if scale is not None:
            kernel *= jax.lax.broadcast_to_rank(scale, kernel.ndim)
        x, kernel = x.astype(self.dtype), kernel.astype(self.dtype).reshape(shape)
        if self.sliced and (size == 1 or x.shape[1] <= _SMALL_MAP * stride):
            by_row = (_shifted(row, size, stride, 2) for row in _shifted(x, size, stride, 1))
            windows = jnp.concatenate(list(itertools.chain(*by_row)), -1)
            product = windows.reshape(-1, windows.shape[-1]) @ kernel.reshape(-1, self.width)
            return product.reshape(*windows.shape[:3], self.width)
        # Explicit padding: Flax's SAME is one pixel off PyTorch's at stride 2.
        padding, layout = [(size // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, None, None, layout)
