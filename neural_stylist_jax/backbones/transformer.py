"""The blocks that SigLIP's two towers share, under the published names.

In bfloat16 only the operands of matrix products are rounded. The products are summed, and all
else is kept, in float32. That is also the one form in which a CPU is fast at bfloat16. In int8
the linear layers take integers, and attention stays in bfloat16. Hardware without bfloat16
multiplies in float32.
"""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers import hardware, quantized

__all__ = ["WIDTH", "Linear", "attend", "layers", "mlp"]

WIDTH = 768
_HEADS, _LAYERS = 12, 12


def _product(a: Array, b: Array, dtype: Any) -> Array:
    dtype = hardware.operand_type(jnp.bfloat16 if dtype == "int8" else dtype)
    a, b = a.astype(dtype), b.astype(dtype)
    # The gradient's products have a float32 operand, and in full would miss a GPU's tensor cores.
    precision = "default" if a.dtype == jnp.bfloat16 else None
    return jnp.matmul(a, b, precision=precision, preferred_element_type=jnp.float32)


class Linear(nn.Module):
    """Its kernel is in integers if `weights.on_device` has made it so."""

    width: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (x.shape[-1], self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        if self.has_variable("scales", "kernel"):
            y = quantized.product(x, kernel, self.get_variable("scales", "kernel"))
        else:
            y = _product(x, kernel, self.dtype)
        # In bfloat16 the bias is rounded too, as it was for the features of stored runs.
        bias = bias if self.dtype == "int8" else bias.astype(self.dtype)
        return y + jax.lax.broadcast_to_rank(bias, y.ndim)


def _by_head(x: Array) -> Array:
    return x.reshape(*x.shape[:2], _HEADS, -1).swapaxes(1, 2)


def attend(query: Array, tokens: Array, dtype: Any, name: str) -> Array:
    q, k, v = (
        _by_head(Linear(WIDTH, dtype, name=f"{name}.{role}_proj")(x))
        for role, x in zip("qkv", (query, tokens, tokens), strict=True)
    )
    scores = _product(q, k.mT, dtype) / math.sqrt(q.shape[-1])
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    # Dividing after the product, not before it, spares a pass over the largest array.
    mixed = _product(weights, v, dtype) / weights.sum(-1, keepdims=True)
    return Linear(WIDTH, dtype, name=f"{name}.out_proj")(mixed.swapaxes(1, 2).reshape(query.shape))


def mlp(x: Array, dtype: Any, name: str) -> Array:
    hidden = nn.gelu(Linear(4 * WIDTH, dtype, name=f"{name}.fc1")(x))
    return Linear(WIDTH, dtype, name=f"{name}.fc2")(hidden)


class _Layer(nn.Module):
    dtype: Any

    @nn.compact
    def __call__(self, x: Array) -> Array:
        normed = nn.LayerNorm(name="layer_norm1")(x)
        x += attend(normed, normed, self.dtype, "self_attn")
        return x + mlp(nn.LayerNorm(name="layer_norm2")(x), self.dtype, "mlp")


def layers(owner: Any, x: Array, rematerialized: bool = False) -> list[Array]:
    """The tokens after each layer. `owner` is the module that holds their variables.

    All layers are one jitted function, so a process traces and lowers it once, not twelve times.
    """
    layer = _Layer(owner.dtype, parent=None)
    init = jax.jit(layer.init)
    apply = jax.jit(jax.checkpoint(layer.apply) if rematerialized else layer.apply)
    after = []
    for n in range(_LAYERS):
        prefix = f"encoder.layers.{n}."
        if owner.is_initializing():
            for name, value in init(owner.make_rng("params"), x)["params"].items():
                owner.put_variable("params", prefix + name, value)
        variables = {
            collection: {k.removeprefix(prefix): v for k, v in held.items() if k.startswith(prefix)}
            for collection, held in owner.variables.items()
        }
        after.append(x := apply(variables, x))
    return after
