"""A model behind its input layer: the part of a run that turns features into verdicts."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from data_builders.errors import InputError
from neural_stylist_jax.data.batches import Batch, Images
from neural_stylist_jax.layers.attributes import Attributes
from neural_stylist_jax.layers.correction import Correction
from neural_stylist_jax.layers.norms import Standardize
from neural_stylist_jax.losses.objective import Embeddings, Verdict
from neural_stylist_jax.models.base import Items, OutfitModel

__all__ = ["Inputs", "Network"]


class Inputs(NamedTuple):
    """N items, as the backbone and the item table give them."""

    features: Any  # [N, features]
    palettes: Any  # [N, 5, 5]
    types: Any  # [N]
    attributes: Any  # [N, attributes]: see `data.attributes`.
    words: Any = None  # [N, W]: see `data.words`.
    present: Any = None  # [N] false for padding

    @classmethod
    def of(cls, batch: Batch) -> "Inputs":
        if isinstance(batch.inputs, Images):
            raise InputError("this batch holds images, not features: give make_loss a FineTuning")
        return cls(
            batch.inputs, batch.palettes, batch.types, batch.attributes, batch.words, batch.present
        )


class Network(nn.Module):
    """`init` takes the feature statistics from the batch that it is given."""

    model: OutfitModel
    corrects_staging: bool = False  # Whether it has a `Correction`, fitted to restaged views.
    moving_statistics: bool = False  # Whether they follow a backbone whose batch norm moves.
    standardizes: bool = True  # If not, the statistics serve only to recognise photos.

    def setup(self) -> None:
        self.standardize = Standardize(self.moving_statistics)
        self.correction = Correction()
        self.attributes = Attributes(self.model.spec.attributes)

    def __call__(self, batch: Batch, train: bool = False) -> Verdict:
        """On the batch's outfits."""
        embeddings = self.embed(Inputs.of(batch), train)
        worn = jax.tree.map(lambda table: table[batch.outfits], embeddings)
        return self.judge(worn, batch.types[batch.outfits], batch.mask, train)

    def standardized(
        self, features: Array, present: Array | None = None, train: bool = False
    ) -> Array:
        # A channel that training items barely light must not swamp the rest on a new photo.
        return jnp.clip(self.standardize(features, present, train), -10, 10)

    def corrected(self, standardized: Array) -> Array:
        return self.correction(standardized) if self.corrects_staging else standardized

    def embed(self, inputs: Inputs, train: bool = False) -> Embeddings:
        features = self.corrected(self.standardized(inputs.features, inputs.present, train))
        if not self.standardizes:  # The call above still keeps the statistics.
            features = inputs.features
        features, attributes = self.attributes(features, inputs.attributes, train)
        ends = list(itertools.accumulate(self.model.spec.widths))
        levels = jnp.split(features, ends[:-1], -1)
        palettes = inputs.palettes.reshape(len(features), -1)
        items = Items(levels, palettes, inputs.types, attributes, inputs.present, inputs.words)
        embeddings = self.model.embed(items, train)
        if not isinstance(embeddings, Mapping):
            raise InputError('a model\'s embed must return a dict, as in {"item": vectors}')
        return embeddings

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool = False) -> Verdict:
        verdict = self.model.judge(worn, types, mask, train)
        if not isinstance(verdict, Verdict) or jnp.shape(verdict.logits)[:-1] != (len(mask),):
            raise InputError("a model's judge must return a Verdict with logits [outfits, scores]")
        return verdict

    def affinity(self, *arguments: Any) -> Array:
        return self.model.affinity(*arguments)
