"""CSA-Net (Lin, Tran and Davis, 2020): the two types attend over a few subspaces."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from neural_stylist_jax.layers.basic import MLP
from neural_stylist_jax.layers.pairs import mask_init, masked_distance
from neural_stylist_jax.losses.objective import Embeddings, Objective
from neural_stylist_jax.models.base import Items, PairModel, Projection, register_model

__all__ = ["CSA"]


@register_model("csa")
class CSA(PairModel):
    width: int = 128
    subspaces: int = 5
    mining: bool = False  # Whether a blank has a set of negatives, as in the paper, or one.
    dropout: float = 0.1

    recipe = {"learning_rate": 6e-3}

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"mined_triplet" if self.mining else "outfit_triplet": 1.0})

    @nn.nowrap
    def grown(self, path: tuple[str, ...], earlier: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """The attention reads one type and then the other, so each half of it grows."""
        halves = zip(np.split(earlier, 2), np.split(fresh, 2), strict=True)
        return np.concatenate([PairModel.grown(self, path, *half) for half in halves])

    def setup(self) -> None:
        self.project = Projection(self.width, self.dropout)
        self.masks = self.param("masks", mask_init, (self.subspaces, self.width))
        self.attention = MLP((32, self.subspaces))

    def embed(self, items: Items, train: bool) -> Embeddings:
        return {"item": self.project(items.levels[3], train)}

    def compare(self, a: Embeddings, b: Embeddings, type_a: Array, type_b: Array) -> Array:
        types = jax.nn.one_hot(jnp.stack(jnp.broadcast_arrays(type_a, type_b), -1), self.spec.types)
        weights = nn.softmax(self.attention(types.reshape(*types.shape[:-2], -1)))
        return -masked_distance(a["item"], b["item"], weights @ self.masks)
