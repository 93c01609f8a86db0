"""Bi-LSTM with VSE (Han et al., 2017): an outfit is a sequence that predicts its next item."""

from typing import Protocol, runtime_checkable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.norms import masked_mean
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.in_batch import rival_counts
from neural_stylist_jax.losses.needs import require
from neural_stylist_jax.losses.objective import (
    Embeddings,
    Objective,
    Outputs,
    Verdict,
    register_loss,
)
from neural_stylist_jax.models.base import Items, OutfitModel, Projection, register_model

__all__ = ["BiLSTM", "PredictsNext", "any_next_item", "next_item"]


@runtime_checkable
class PredictsNext(Protocol):
    def predict(self, x: Array, types: Array, mask: Array) -> tuple[Array, Array, Array]: ...


@register_model("bilstm")
class BiLSTM(OutfitModel):
    width: int = 128
    dropout: float = 0.3
    bank: int = 1024  # Training items that scores are normalised over, in place of the test set.
    within_type: bool = True  # False is the paper's softmax, over items of every type.

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"next_item" if self.within_type else "any_next_item": 1.0, "vse": 1.0})

    def setup(self) -> None:
        self.project = Projection(self.width, self.dropout)
        self.cells = [nn.RNN(nn.OptimizedLSTMCell(self.width)) for _ in range(2)]
        self.readouts = [nn.Dense(self.width) for _ in range(2)]
        self.stored = self.variable("batch_stats", "bank", jnp.zeros, (self.bank, self.width))
        self.kinds = self.variable("batch_stats", "kinds", jnp.zeros, self.bank)

    def embed(self, items: Items, train: bool) -> Embeddings:
        x = self.project(items.levels[3], train)
        if train and not self.is_initializing():
            present = jnp.ones(len(x), bool) if items.present is None else items.present
            self._remember(jax.lax.stop_gradient(x), items.types, present)
        return {"item": x}

    def predict(self, x: Array, types: Array, mask: Array) -> tuple[Array, Array, Array]:
        """Guesses [2B, L - 1, width] in both directions, the slots guessed, and which are real."""
        # The canonical order: by type, then by content, with empty slots last.
        orders = [jnp.lexsort((sign * x.sum(-1), sign * types, ~mask)) for sign in (1, -1)]
        guesses = [
            readout(cell(jnp.take_along_axis(x, order[:, :-1, None], 1)))
            for order, cell, readout in zip(orders, self.cells, self.readouts, strict=True)
        ]
        slots = jnp.concatenate(orders)[:, 1:]
        return (
            jnp.concatenate(guesses),
            slots,
            jnp.take_along_axis(jnp.tile(mask, (2, 1)), slots, 1),
        )

    def _remember(self, items: Array, types: Array, present: Array) -> None:
        """Moves the batch's items into the bank, and the oldest out."""
        real = jnp.pad(present, (0, self.bank), constant_values=True)
        kept = jnp.argsort(~real)[: self.bank]
        self.stored.value = jnp.concatenate([items, self.stored.value])[kept]
        self.kinds.value = jnp.concatenate([types.astype(float), self.kinds.value])[kept]

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        guesses, slots, real = self.predict(worn["item"], types, mask)
        targets = jnp.take_along_axis(jnp.tile(worn["item"], (2, 1, 1)), slots[..., None], 1)
        kinds = jnp.take_along_axis(jnp.tile(types, (2, 1)), slots, 1)
        own = (guesses * targets).sum(-1)
        others = guesses @ self.stored.value.T
        if self.within_type:
            others = jnp.where(kinds[..., None] == self.kinds.value[None, None], others, -1e9)
        likelihood = masked_mean(own - jnp.logaddexp(own, nn.logsumexp(others, -1)), real, 1)
        return Verdict(likelihood.reshape(2, -1).sum(0)[:, None])


@register_loss("next_item")
def next_item(outputs: Outputs, batch: Batch) -> Array:
    """Forward and backward softmax over the batch's items of the next item's type and group."""
    model: PredictsNext = require(outputs.model, PredictsNext)
    items = outputs.embeddings["item"]
    mask = batch.mask & batch.positive[:, None]
    guesses, slots, real = model.predict(items[batch.outfits], batch.types[batch.outfits], mask)
    answers = jnp.take_along_axis(jnp.tile(batch.outfits, (2, 1)), slots, 1)
    return 2 * functions.contrastive(
        guesses @ items.T, answers, counts=rival_counts(batch, answers), mask=real
    )


@register_loss("any_next_item")
def any_next_item(outputs: Outputs, batch: Batch) -> Array:
    """The same over all of the batch's items."""
    return next_item(outputs, batch._replace(pools=jnp.zeros_like(batch.pools)))
