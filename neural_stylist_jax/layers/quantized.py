"""Matrix products in 8-bit integers, with a scale for each token and each output channel."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from neural_stylist_jax.layers import hardware

__all__ = ["product", "quantized"]


def quantized(x: Any, axis: int) -> tuple[Any, Any]:
    """Integers, and the scale that each line along `axis` had. NumPy or JAX."""
    scale = abs(x).max(axis, keepdims=True) / 127 + 1e-12
    return (x / scale).round().astype(np.int8), scale


def product(x: Array, kernel: Array, scale: Array) -> Array:
    """x @ (kernel * scale), with `x` rounded as the kernel is."""
    tokens, own_scale = quantized(x, -1)
    if hardware.on_cpu() and own_scale.size == 1:  # For one token, XLA's product is far slower.
        sums = (tokens.reshape(-1, 1).astype(jnp.int32) * kernel).sum(0).reshape(*x.shape[:-1], -1)
    elif hardware.on_cpu():
        sums = jnp.matmul(tokens, kernel, preferred_element_type=jnp.int32)
    else:  # The same sums on a GPU, since either float holds the integers.
        dtype = hardware.operand_type("bfloat16")
        sums = jnp.matmul(tokens.astype(dtype), kernel.astype(dtype), preferred_element_type="f4")
    return sums * own_scale * jax.lax.broadcast_to_rank(scale, x.ndim)
