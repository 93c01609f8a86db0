"""Outfit models. Importing a model's file registers it."""

from neural_stylist_jax.models import (
    bilstm,
    csa,
    mcn,
    mlcc,
    ocm_cf,
    outfit_transformer,
    pooling,
    s_val,
    sat,
    sce,
    ssl,
    stylist,
    type_aware,
)
from neural_stylist_jax.models.base import (
    MODELS,
    Items,
    OutfitModel,
    PairModel,
    Shots,
    Spec,
    register_model,
)
from neural_stylist_jax.models.network import Network

__all__ = [
    "MODELS",
    "Items",
    "Network",
    "OutfitModel",
    "PairModel",
    "Shots",
    "Spec",
    "register_model",
]
__all__ += [
    "bilstm",
    "csa",
    "mcn",
    "mlcc",
    "ocm_cf",
    "outfit_transformer",
    "pooling",
    "s_val",
    "sat",
    "sce",
    "ssl",
    "stylist",
    "type_aware",
]
