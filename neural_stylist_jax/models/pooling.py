"""Pooling (Li et al., 2017), and the same after self-attention, as MCN's authors ran them."""

import flax.linen as nn
from jax import Array

from neural_stylist_jax.layers.attention import attend
from neural_stylist_jax.layers.norms import BatchNorm, masked_mean, unit
from neural_stylist_jax.losses.objective import Embeddings, Objective, Verdict
from neural_stylist_jax.models.base import Items, OutfitModel, Projection, register_model

__all__ = ["Pooling", "SelfAttention"]


@register_model("pooling")
class Pooling(OutfitModel):
    width: int = 256
    dropout: float = 0.1

    recipe = {"learning_rate": 6e-3}

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"classify": 1.0, "vse": 1.0})

    def setup(self) -> None:
        self.project = Projection(self.width, self.dropout)

    def embed(self, items: Items, train: bool) -> Embeddings:
        return {"item": self.project(items.levels[3], train)}

    def mix(self, x: Array, mask: Array) -> Array:
        return x

    @nn.compact
    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        x = nn.Dense(self.width)(masked_mean(self.mix(worn["item"], mask), mask, 1))
        return Verdict(nn.Dense(self.spec.classes)(nn.relu(BatchNorm()(x, mask.any(1), train))))


@register_model("self_attention")
class SelfAttention(Pooling):
    dropout: float = 0.3

    recipe = {}

    def mix(self, x: Array, mask: Array) -> Array:
        # With no residual, sharp attention would drop items. Unit inputs keep it soft.
        query, key = (nn.Dense(self.width)(unit(x)) for _ in range(2))
        return attend(query, key, x, mask, heads=1)[0]
