"""A model behind its input layer: the part of a run that turns features into verdicts."""

import itertools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers.correction import Correction
from neural_stylist_jax.layers.norms import BatchNorm
from neural_stylist_jax.losses.objective import Embeddings, Verdict
from neural_stylist_jax.models.base import Items, OutfitModel

__all__ = ["Network"]


class Network(nn.Module):
    model: OutfitModel
    corrects_staging: bool = False  # Whether it has a `Correction`, fitted to restaged views.

    def setup(self) -> None:
        # Starts from the statistics of the training items, and moves only with the backbone's.
        self.standardize = BatchNorm(affine=False)
        self.correction = Correction()

    def standardized(
        self, features: Array, present: Array | None = None, train: bool = False
    ) -> Array:
        # A channel that training items barely light must not swamp the rest on a new photo.
        return jnp.clip(self.standardize(features, present, train), -10, 10)

    def corrected(self, standardized: Array) -> Array:
        return self.correction(standardized) if self.corrects_staging else standardized

    def embed(
        self,
        features: Array,
        palettes: Array,
        types: Array,
        present: Array | None = None,
        train: bool = False,
    ) -> Embeddings:
        """`present` marks the rows to update the feature statistics from, if they are to move."""
        features = self.corrected(self.standardized(features, present, train))
        levels = jnp.split(features, list(itertools.accumulate(self.model.spec.widths[:-1])), -1)
        return self.model.embed(Items(levels, palettes.reshape(len(palettes), -1), types), train)

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool = False) -> Verdict:
        return self.model.judge(worn, types, mask, train)

    def affinity(self, *arguments: Any) -> Array:
        return self.model.affinity(*arguments)
