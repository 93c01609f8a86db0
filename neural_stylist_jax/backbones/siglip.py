"""SigLIP's vision tower. The levels are the tokens after layers 3, 6 and 9, and its output."""

import flax.linen as nn
import numpy as np
from jax import Array

from neural_stylist_jax.backbones.base import Backbone, Tensors
from neural_stylist_jax.backbones.transformer import WIDTH, attend, layers, mlp

__all__ = ["SigLIP"]

_PATCH = 16


class SigLIP(Backbone):
    widths = (WIDTH,) * 4
    weights = "google/siglip-base-patch16-224"
    layout = "google/siglip-base-patch16-224, its siglip2 twin, and models fine-tuned from them"
    prefix = "vision_model."
    size = 224
    mean = std = (0.5, 0.5, 0.5)
    has_text = takes_int8 = True

    def levels(self, x: Array, present: Array | None, train: bool) -> list[Array]:
        patch = (_PATCH, _PATCH)
        x = nn.Conv(WIDTH, patch, patch, name="embeddings.patch_embedding")(x)
        x = x.reshape(len(x), -1, WIDTH)
        positions = self.param(
            "embeddings.position_embedding.weight", nn.initializers.zeros, x.shape[1:]
        )
        maps = layers(self, x + positions[None], self.trains)
        probe = self.param("head.probe", nn.initializers.zeros, (1, 1, WIDTH))
        tokens = nn.LayerNorm(name="post_layernorm")(maps[-1])
        pooled = attend(probe.repeat(len(x), 0), tokens, self.dtype, "head.attention")
        pooled += mlp(nn.LayerNorm(name="head.layernorm")(pooled), self.dtype, "head.mlp")
        return [*maps[2:9:3], pooled]

    def published(self, path: tuple[str, ...], tensors: Tensors) -> np.ndarray:
        fused = [f"head.attention.{role}_proj" for role in "qkv"]
        if path[0] not in fused:
            return super().published(path, tensors)
        name = "head.attention.in_proj_" + ("bias" if path[1] == "bias" else "weight")
        return np.split(tensors[name], 3)[fused.index(path[0])].T
