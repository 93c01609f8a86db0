"""Bi-LSTM with VSE (Han et al., 2017): an outfit is a sequence that predicts its next item."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.norms import masked_mean
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.in_batch import rival_counts
from neural_stylist_jax.losses.objective import (
    Embeddings,
    Objective,
    Outputs,
    Verdict,
    register_loss,
)
from neural_stylist_jax.models.base import Items, OutfitModel, Projection, register_model

__all__ = ["BiLSTM", "next_item"]


@register_model("bilstm")
class BiLSTM(OutfitModel):
    width: int = 128
    dropout: float = 0.3
    bank: int = 1024  # Training items that scores are normalised over, in place of the test set.

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"next_item": 1.0, "vse": 1.0})

    def setup(self) -> None:
        self.project = Projection(self.width, self.dropout)
        self.cells = [nn.RNN(nn.OptimizedLSTMCell(self.width)) for _ in range(2)]
        self.readouts = [nn.Dense(self.width) for _ in range(2)]
        self.stored = self.variable("batch_stats", "bank", jnp.zeros, (self.bank, self.width))
        self.kinds = self.variable("batch_stats", "kinds", jnp.zeros, self.bank)

    def embed(self, items: Items, train: bool) -> Embeddings:
        return {"item": self.project(items.levels[3], train)}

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

    def remember(self, items: Array, types: Array, present: Array) -> None:
        """Moves the batch's items into the bank, and the oldest out."""
        order = jnp.argsort(~jnp.pad(present, (0, self.bank), constant_values=True))[: self.bank]
        self.stored.value = jnp.concatenate([jax.lax.stop_gradient(items), self.stored.value])[
            order
        ]
        self.kinds.value = jnp.concatenate([types.astype(float), self.kinds.value])[order]

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        guesses, slots, real = self.predict(worn["item"], types, mask)
        targets = jnp.take_along_axis(jnp.tile(worn["item"], (2, 1, 1)), slots[..., None], 1)
        kinds = jnp.take_along_axis(jnp.tile(types, (2, 1)), slots, 1)
        own = (guesses * targets).sum(-1)
        others = jnp.where(
            kinds[..., None] == self.kinds.value[None, None], guesses @ self.stored.value.T, -1e9
        )
        likelihood = masked_mean(own - jnp.logaddexp(own, nn.logsumexp(others, -1)), real, 1)
        return Verdict(likelihood.reshape(2, -1).sum(0)[:, None])


@register_loss("next_item")
def next_item(outputs: Outputs, batch: Batch) -> Array:
    """Forward and backward softmax over the batch's items of the next item's type and group."""
    items, mask = outputs.embeddings["item"], batch.mask & batch.positive[:, None]
    guesses, slots, real = outputs.model.predict(
        items[batch.outfits], batch.types[batch.outfits], mask
    )
    outputs.model.remember(items, batch.types, batch.present)
    answers = jnp.take_along_axis(jnp.tile(batch.outfits, (2, 1)), slots, 1)
    return 2 * functions.contrastive(
        guesses @ items.T, answers, counts=rival_counts(batch, answers), mask=real
    )
