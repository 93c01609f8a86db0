"""Type-aware embeddings, also called CSN (Vasileva et al., 2018): SAT's network, with titles."""

import flax.linen as nn

from neural_stylist_jax.losses.objective import Objective
from neural_stylist_jax.models.base import register_model
from neural_stylist_jax.models.sat import SAT

__all__ = ["TypeAware"]


@register_model("type_aware")
class TypeAware(SAT):
    @nn.nowrap
    def objective(self) -> Objective:
        terms = {"triplet": 1.0, "similarity": 5e-5, "mask_l1": 5e-4, "embedding_l2": 5e-4}
        return Objective(terms | {"vse": 5e-3})
