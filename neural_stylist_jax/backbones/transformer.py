"""The blocks that SigLIP's two towers share, under the published names.

In bfloat16 only the operands of matrix products are rounded. The products are summed, and all
else is kept, in float32. That is also the one form in which a CPU is fast at bfloat16.
"""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

__all__ = ["WIDTH", "attend", "dense", "layers", "mlp"]

WIDTH = 768
_HEADS, _LAYERS = 12, 12
_product = functools.partial(jnp.matmul, preferred_element_type=jnp.float32)


def dense(width: int, dtype: Any, name: str) -> nn.Module:
    product = functools.partial(jax.lax.dot_general, preferred_element_type=jnp.float32)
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


def layers(x: Array, dtype: Any) -> list[Array]:
    """The tokens after each layer. Call it inside a compact module, which gets the parameters."""
    after = []
    for layer in range(_LAYERS):
        name = f"encoder.layers.{layer}"
        normed = nn.LayerNorm(name=f"{name}.layer_norm1")(x)
        x += attend(normed, normed, dtype, f"{name}.self_attn")
        x += mlp(nn.LayerNorm(name=f"{name}.layer_norm2")(x), dtype, name)
        after.append(x)
    return after
