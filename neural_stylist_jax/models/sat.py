"""SAT (Xiao and Yamasaki, 2022): a conditional similarity network trained with SATL."""

from typing import Literal

import flax.linen as nn
from jax import Array

from neural_stylist_jax.layers.norms import norm
from neural_stylist_jax.layers.pairs import PairMasks, masked_distance
from neural_stylist_jax.losses.objective import Embeddings, Objective
from neural_stylist_jax.models.base import Items, PairModel, Projection, register_model

__all__ = ["SAT"]


@register_model("sat")
class SAT(PairModel):
    width: int = 128
    # `plain` is Eq. 1 as printed. `unit` rectifies the mask and normalises, as Type-aware does.
    distance: Literal["unit", "plain"] = "unit"
    dropout: float = 0.1

    recipe = {"learning_rate": 6e-3}

    @nn.nowrap
    def objective(self) -> Objective:
        """Eq. 5."""
        terms = {"adaptive_triplet": 1.0, "similarity": 5e-5, "mask_l1": 5e-4, "embedding_l2": 5e-4}
        return Objective(terms, learned=tuple(terms))

    def setup(self) -> None:
        self.project = Projection(self.width, self.dropout)
        self.masks = PairMasks(self.spec.types, self.width, rectified=self.distance == "unit")

    def embed(self, items: Items, train: bool) -> Embeddings:
        return {"item": self.project(items.levels[3], train)}

    def compare(self, a: Embeddings, b: Embeddings, type_a: Array, type_b: Array) -> Array:
        """Eq. 1."""
        mask = self.masks(type_a, type_b)
        if self.distance == "plain":
            return -norm((a["item"] - b["item"]) * mask)
        return -masked_distance(a["item"], b["item"], mask)

    def extras(self) -> dict[str, Array]:
        return {"masks": self.masks.table}
