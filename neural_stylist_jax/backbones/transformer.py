"""The blocks that SigLIP's two towers share, under the published names.

In bfloat16 only the operands of matrix products are rounded. The products are summed, and all
else is kept, in float32. That is also the one form in which a CPU is fast at bfloat16.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers import hardware

__all__ = ["WIDTH", "attend", "dense", "layers", "mlp"]

WIDTH = 768
_HEADS, _LAYERS = 12, 12


def _in_float32(
    multiply: Callable[..., Array], a: Array, b: Array, *more: Any, **options: Any
) -> Array:
    # A GPU before Ampere cannot compile bfloat16 products, yet must open a run that has them.
    if not (hardware.on_cpu() or hardware.has_bfloat16()):
        a, b = a.astype(jnp.float32), b.astype(jnp.float32)
    return multiply(a, b, *more, **options, preferred_element_type=jnp.float32)


_product = functools.partial(_in_float32, jnp.matmul)


def dense(width: int, dtype: Any, name: str) -> nn.Module:
    product = functools.partial(_in_float32, jax.lax.dot_general)
    return nn.Dense(width, dtype=dtype, dot_general=product, name=name)


def _by_head(x: Array) -> Array:
    return x.reshape(*x.shape[:2], _HEADS, -1).swapaxes(1, 2)


def attend(query: Array, tokens: Array, dtype: Any, name: str) -> Array:
    q, k, v = (
        _by_head(dense(WIDTH, dtype, f"{name}.{role}_proj")(x)).astype(dtype)
        for role, x in zip("qkv", (query, tokens, tokens), strict=True)
    )
    scores = _product(q, k.mT) / math.sqrt(q.shape[-1])
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    # Dividing after the product, not before it, spares a pass over the largest array.
    mixed = _product(weights.astype(dtype), v) / weights.sum(-1, keepdims=True)
    return dense(WIDTH, dtype, f"{name}.out_proj")(mixed.swapaxes(1, 2).reshape(query.shape))


def mlp(x: Array, dtype: Any, name: str) -> Array:
    hidden = nn.gelu(dense(4 * WIDTH, dtype, f"{name}.mlp.fc1")(x))
    return dense(WIDTH, dtype, f"{name}.mlp.fc2")(hidden)


def _layer(owner: Any, x: Array, name: str) -> Array:
    normed = nn.LayerNorm(name=f"{name}.layer_norm1")(x)
    x += attend(normed, normed, owner.dtype, f"{name}.self_attn")
    return x + mlp(nn.LayerNorm(name=f"{name}.layer_norm2")(x), owner.dtype, name)


def layers(owner: nn.Module, x: Array, rematerialized: bool = False) -> list[Array]:
    """The tokens after each layer. `owner` is the compact module that gets the parameters."""
    after = []
    for n in range(_LAYERS):
        layer = functools.partial(_layer, name=f"encoder.layers.{n}")
        after.append(x := (nn.remat(layer) if rematerialized else layer)(owner, x))
    return after
