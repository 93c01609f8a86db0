"""MCN, the multi-layered comparison network (Wang, Wu and Zhong, 2019)."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers.pairs import Comparison, PairMasks, masked_cosine, sides
from neural_stylist_jax.losses.objective import Embeddings, Objective, Verdict
from neural_stylist_jax.models.base import LEVELS, Items, Levels, OutfitModel, register_model

__all__ = ["MCN"]


@register_model("mcn")
class MCN(OutfitModel):
    width: int = 128  # 0: the paper's, the backbone's own on levels 1 to 3 and 1000 on level 4.
    dropout: float = 0.3

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"classify": 1.0, "vse": 1.0, "mask_l1": 5e-4, "embedding_l2": 5e-3})

    def setup(self) -> None:
        self.levels = Levels(self.spec, self.width, self.dropout)
        self.gates = [PairMasks(self.spec.types, w) for w in self.levels.widths]
        self.comparison = Comparison(self.spec.types, self.spec.classes)

    def embed(self, items: Items, train: bool) -> Embeddings:
        return self.levels(items, train)

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        levels = zip(LEVELS, self.gates, strict=True)
        cosines = jnp.stack(
            [masked_cosine(*sides(worn[n]), gate(*sides(types))) for n, gate in levels], -1
        )
        logits = self.comparison(cosines, types, mask, train)
        return Verdict(logits, extras={"masks": self.gates[3].table})
