"""Outfit models. Importing a model's file registers it."""

from neural_stylist_jax.models import (
    bilstm,
    csa,
    mcn,
    mlcc,
    ocm_cf,
    pooling,
    sat,
    sce,
    stylist,
    type_aware,
)
from neural_stylist_jax.models.base import (
    MODELS,
    Items,
    OutfitModel,
    PairModel,
    Spec,
    register_model,
)
from neural_stylist_jax.models.network import Network

__all__ = ["MODELS", "Items", "Network", "OutfitModel", "PairModel", "Spec", "register_model"]
__all__ += [
    "bilstm",
    "csa",
    "mcn",
    "mlcc",
    "ocm_cf",
    "pooling",
    "sat",
    "sce",
    "stylist",
    "type_aware",
]
