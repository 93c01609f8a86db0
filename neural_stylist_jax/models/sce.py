"""SCE-Net (Tan et al., 2019): the two items, not their types, choose a mix of masks."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers.norms import norm, unit
from neural_stylist_jax.layers.pairs import mask_init
from neural_stylist_jax.losses.objective import Embeddings, Objective
from neural_stylist_jax.models.base import Items, PairModel, Projection, register_model

__all__ = ["SCE"]


@register_model("sce")
class SCE(PairModel):
    width: int = 128
    conditions: int = 5
    dropout: float = 0.1

    recipe = {"learning_rate": 6e-3}

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"triplet": 1.0, "mask_l1": 5e-4, "embedding_l2": 5e-4})

    def setup(self) -> None:
        self.project = Projection(self.width, self.dropout)
        self.masks = nn.relu(self.param("masks", mask_init, (self.conditions, self.width)))
        self.hidden, self.weigh = nn.Dense(32), nn.Dense(self.conditions)

    def embed(self, items: Items, train: bool) -> Embeddings:
        return {"item": self.project(items.levels[3], train)}

    def compare(self, a: Embeddings, b: Embeddings, type_a: Array, type_b: Array) -> Array:
        # The weight branch sees one pair, in no order. Seeing a triplet would give away the answer.
        x, y = a["item"], b["item"]
        weights = nn.softmax(self.weigh(nn.relu(self.hidden(unit(x)) + self.hidden(unit(y)))))

        def mix(item: Array) -> Array:
            """The weighted sum of the item's masked unit vectors."""
            lengths = jnp.sqrt(jnp.square(item) @ jnp.square(self.masks).T + 1e-12)
            return item * ((weights / lengths) @ self.masks)

        return -norm(mix(x) - mix(y))

    def extras(self) -> dict[str, Array]:
        return {"masks": self.masks}
