"""The starter's judgement, which needs no outfits: items go together that share mood and hue."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from neural_stylist_jax.layers.norms import unit
from neural_stylist_jax.layers.pairs import pair_mean
from neural_stylist_jax.losses.objective import Embeddings, Verdict
from neural_stylist_jax.models.network import Inputs, Network

__all__ = ["StarterNetwork", "fit"]

_SHARPNESS = {"mood": 50, "hue": 100}  # Of the softmax over a photo's cosines with the phrases.
_SPACES = {"overall": ("mood", "hue"), "color": ("hue",)}
_PRIOR_ITEMS = 3  # A type's statistics lean on all items', as if it had so many more of those.


def _profiles(space: str, features: Any, phrases: Any) -> Array:
    """How far each phrase fits each photo. The roots of two items' chances overlap as a cosine."""
    cosines = unit(features[:, -phrases.shape[1] :]) @ phrases.T
    return jnp.sqrt(nn.softmax(_SHARPNESS[space] * cosines))


def fit(
    phrases: dict[str, np.ndarray], features: np.ndarray, types: np.ndarray, count: int
) -> dict[str, Any]:
    """The `starter` collection, from the text vectors of each space and a catalogue's photos.

    Profiles are standardised within each of `count` types, since all coats are somewhat wintry.
    """
    members = np.eye(count)[types].T
    weights = members + _PRIOR_ITEMS / len(types)
    weights /= weights.sum(1, keepdims=True)
    spaces = {}
    for space, vectors in phrases.items():
        profiles = np.asarray(_profiles(space, jnp.asarray(features), vectors))
        means = weights @ profiles
        spreads = np.sqrt(weights @ np.square(profiles - means[types]).sum(1)) + 1e-3
        parts = {"phrases": vectors, "means": means, "spreads": spreads}
        spaces[space] = {name: x.astype(np.float32) for name, x in parts.items()}
    return {"spaces": spaces, "model_weight": np.float32(0), "only_ranks": np.True_}


class StarterNetwork(Network):
    """Adds the starter's score as the last raw output, for calibration to weigh with the model's.

    It only judges. The model inside is trained apart, in a plain `Network`.
    """

    trained: bool = False  # If not, the model has no parameters and is never called.

    def embed(self, inputs: Inputs, train: bool = False) -> Embeddings:
        embeddings = dict(super().embed(inputs, train)) if self.trained else {}
        for name, space in self.variables["starter"]["spaces"].items():
            profiles = _profiles(name, inputs.features, space["phrases"])
            centered = profiles - space["means"][inputs.types]
            embeddings[name] = centered / space["spreads"][inputs.types, None]
        return embeddings

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool = False) -> Verdict:
        mood, color = (pair_mean(worn[n] @ worn[n].mT, mask)[:, None] for n in ("mood", "hue"))
        overall = mood + color
        if self.trained:
            learned: Any = super().judge(worn, types, mask, train)
            overall = jnp.concatenate([learned.logits, overall], 1)
            color = jnp.concatenate([learned.color.logits, color], 1)
        return Verdict(overall, color=Verdict(color))

    def affinity(self, *arguments: Any) -> Array:
        worn, _, mask, candidates, _, aspect = arguments
        own = sum(
            candidates[n] @ jnp.where(mask[:, None], worn[n], 0).sum(0) for n in _SPACES[aspect]
        )
        own *= jnp.sqrt(4 / jnp.maximum(mask.sum(), 1))  # As the default model scales its own.
        if not self.trained:
            return own
        share = self.variables["starter"]["model_weight"]
        return (1 - share) * own + share * super().affinity(*arguments)
