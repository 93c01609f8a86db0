"""Type-aware embeddings, also called CSN (Vasileva et al., 2018): SAT's network, with titles."""

import flax.linen as nn

from neural_stylist_jax.losses.objective import Objective
from neural_stylist_jax.models.base import register_model
from neural_stylist_jax.models.sat import SAT

__all__ = ["TypeAware"]


@register_model("type_aware")
class TypeAware(SAT):
    recipe = {"learning_rate": 6e-3}

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({**super().objective().terms, "vse": 5e-3})
