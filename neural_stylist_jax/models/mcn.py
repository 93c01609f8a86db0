"""MCN, the multi-layered comparison network (Wang, Wu and Zhong, 2019)."""

from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers.pairs import (
    Comparison,
    PairMasks,
    PairPredictor,
    masked_cosine,
    pair_mean,
    sides,
)
from neural_stylist_jax.losses.objective import Embeddings, Objective, Verdict
from neural_stylist_jax.models.base import LEVELS, Items, Levels, OutfitModel, register_model

__all__ = ["MCN"]


@register_model("mcn")
class MCN(OutfitModel):
    width: int = 128  # 0: the paper's, the backbone's own on levels 1 to 3 and 1000 on level 4.
    # `concat` is MLCC's, which Neural Stylist gives MCN on Evaluation3 (its section 4.9).
    predictor: Literal["cp", "concat"] = "cp"
    dropout: float = 0.3

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"classify": 1.0, "vse": 1.0, "mask_l1": 5e-4, "embedding_l2": 5e-3})

    def setup(self) -> None:
        self.levels = Levels(self.spec, self.width, self.dropout)
        self.gates = [PairMasks(self.spec.types, w) for w in self.levels.widths]
        self.comparison = Comparison(self.spec.types, self.spec.classes)
        self.predictors = [PairPredictor(self.spec.classes, concatenate=True) for _ in LEVELS]

    def embed(self, items: Items, train: bool) -> Embeddings:
        return self.levels(items, train)

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        members = [sides(worn[name]) for name in LEVELS]
        gates = [gate(*sides(types)) for gate in self.gates]
        if self.predictor == "cp":
            cosines = [
                masked_cosine(a, b, gate) for (a, b), gate in zip(members, gates, strict=True)
            ]
            logits = self.comparison(jnp.stack(cosines, -1), types, mask, train)
        else:
            levels = zip(self.predictors, members, gates, strict=True)
            matrices = [predict(a * gate, b * gate) for predict, (a, b), gate in levels]
            logits = pair_mean(jnp.stack(matrices).mean(0), mask)
        return Verdict(logits, extras={"masks": self.gates[3].table})
