"""Masked means and norms that stay finite, and batch norm that ignores padding."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

__all__ = ["BatchNorm", "Standardize", "masked_mean", "norm", "unit"]

_EPSILON = 1e-5
_MOMENTUM = 0.9

Axes = int | tuple[int, ...] | None


def masked_mean(values: Array, mask: Array, axis: Axes = None) -> Array:
    """The mean where `mask` holds, and zero where it holds nowhere. It broadcasts on the right.

    >>> float(masked_mean(jnp.array([1.0, 3.0, jnp.nan]), jnp.array([True, True, False])))
    2.0
    """
    mask = jnp.broadcast_to(
        mask.reshape(mask.shape + (1,) * (values.ndim - mask.ndim)), values.shape
    )
    return jnp.where(mask, values, 0).sum(axis) / jnp.maximum(mask.sum(axis), 1)


def norm(x: Float[Array, "*batch dim"]) -> Float[Array, "*batch"]:
    """The Euclidean norm, with a finite gradient at zero."""
    return jnp.sqrt(jnp.square(x).sum(-1) + 1e-12)


def unit(x: Float[Array, "*batch dim"]) -> Float[Array, "*batch dim"]:
    return x / norm(x)[..., None]


class BatchNorm(nn.Module):
    """Batch norm over the rows that are present, on all devices of `axis_name`.

    Flax's own averages the devices' means, which is wrong when they hold unequal padding.
    """

    axis_name: str | None = None

    def __call__(self, x: Array, present: Bool[Array, " rows"] | None, train: bool) -> Array:
        moments = None
        if train and present is not None and not self.is_initializing():
            moments = _moments(x, present, self.axis_name)
        return _affine(x, *self.scale_and_shift(x.shape[-1], moments))

    @nn.compact
    def scale_and_shift(
        self, width: int, moments: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array]:
        """By a batch's mean and variance, which the running ones then follow, or else by those."""
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, width)
        running_var = self.variable("batch_stats", "var", jnp.ones, width)
        mean, var = moments or (running_mean.value, running_var.value)
        if moments:
            _follow(running_mean, mean)
            _follow(running_var, var)
        scale = jax.lax.rsqrt(var + _EPSILON) * self.param("scale", nn.initializers.ones, (width,))
        return scale, self.param("bias", nn.initializers.zeros, (width,)) - mean * scale


class Standardize(nn.Module):
    """To mean 0 and variance 1, by the statistics of the rows that it was initialised with."""

    moving: bool = False  # Whether in training it acts as batch norm does.

    @nn.compact
    def __call__(self, x: Array, present: Bool[Array, " rows"] | None, train: bool) -> Array:
        present = jnp.ones(len(x), bool) if present is None else present
        running_mean = self.variable("batch_stats", "mean", lambda: _moments(x, present)[0])
        running_var = self.variable("batch_stats", "var", lambda: _moments(x, present)[1])
        mean, var = running_mean.value, running_var.value
        if train and self.moving and not self.is_initializing():
            mean, var = _moments(x, present)
            _follow(running_mean, mean)
            _follow(running_var, var)
        scale = jax.lax.rsqrt(var + _EPSILON)
        return _affine(x, scale, -mean * scale)


def _moments(x: Array, present: Array, axis_name: str | None = None) -> tuple[Array, Array]:
    """Each channel's mean and variance."""
    rows = jnp.where(present[:, None, None], x.reshape(len(x), -1, x.shape[-1]), 0)
    rows = rows.astype(jnp.float32)
    sums = present.sum() * rows.shape[1], rows.sum((0, 1)), jnp.square(rows).sum((0, 1))
    count, total, squares = jax.lax.psum(sums, axis_name) if axis_name else sums
    mean = total / jnp.maximum(count, 1)
    return mean, jnp.maximum(squares / jnp.maximum(count, 1) - mean**2, 0)


def _follow(running: nn.Variable, value: Array) -> None:
    running.value += (1 - _MOMENTUM) * (value - running.value)


def _affine(x: Array, scale: Array, bias: Array) -> Array:
    scale, bias = (jax.lax.broadcast_to_rank(v, x.ndim) for v in (scale, bias))
    return (x * scale + bias).astype(x.dtype)
