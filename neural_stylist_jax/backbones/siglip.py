"""SigLIP's vision tower. The levels are the tokens after layers 3, 6 and 9, and its output."""

import functools

import flax.linen as nn
import jax
import numpy as np
from jax import Array

from neural_stylist_jax.backbones.base import Backbone, Tensors

__all__ = ["SigLIP"]

_WIDTH, _HEADS, _LAYERS, _PATCH = 768, 12, 12, 16


class SigLIP(Backbone):
    widths = (_WIDTH,) * 4
    weights = "google/siglip-base-patch16-224"
    prefix = "vision_model."
    size = 224
    mean = std = (0.5, 0.5, 0.5)

    def levels(self, x: Array, present: Array | None, train: bool) -> list[Array]:
        dense = functools.partial(nn.Dense, dtype=self.dtype)
        layer_norm = functools.partial(nn.LayerNorm, dtype=self.dtype)

        def attend(query: Array, tokens: Array, name: str) -> Array:
            q, k, v = (
                dense(_WIDTH, name=f"{name}.{role}_proj")(y).reshape(*y.shape[:2], _HEADS, -1)
                for role, y in zip("qkv", (query, tokens, tokens), strict=True)
            )
            mixed = jax.nn.dot_product_attention(q, k, v).reshape(query.shape)
            return dense(_WIDTH, name=f"{name}.out_proj")(mixed)

        def mlp(y: Array, name: str) -> Array:
            hidden = nn.gelu(dense(4 * _WIDTH, name=f"{name}.mlp.fc1")(y))
            return dense(_WIDTH, name=f"{name}.mlp.fc2")(hidden)

        patch = (_PATCH, _PATCH)
        x = nn.Conv(_WIDTH, patch, patch, dtype=self.dtype, name="embeddings.patch_embedding")(x)
        x = x.reshape(len(x), -1, _WIDTH)
        positions = self.param(
            "embeddings.position_embedding.weight", nn.initializers.zeros, x.shape[1:]
        )
        x += positions[None].astype(self.dtype)
        maps = []
        for layer in range(_LAYERS):
            name = f"encoder.layers.{layer}"
            y = layer_norm(name=f"{name}.layer_norm1")(x)
            x += attend(y, y, f"{name}.self_attn")
            x += mlp(layer_norm(name=f"{name}.layer_norm2")(x), name)
            maps.append(x)
        probe = self.param("head.probe", nn.initializers.zeros, (1, 1, _WIDTH)).astype(self.dtype)
        x = attend(probe.repeat(len(x), 0), layer_norm(name="post_layernorm")(x), "head.attention")
        return [*maps[2:9:3], x + mlp(layer_norm(name="head.layernorm")(x), "head")]

    def published(self, path: tuple[str, ...], tensors: Tensors) -> np.ndarray:
        fused = [f"head.attention.{role}_proj" for role in "qkv"]
        if path[0] not in fused:
            return super().published(path, tensors)
        name = "head.attention.in_proj_" + ("bias" if path[1] == "bias" else "weight")
        return np.split(tensors[name], 3)[fused.index(path[0])].T
