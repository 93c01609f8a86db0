"""Softmax over the batch's items: each item of an outfit against all that could replace it."""

import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.needs import FillsBlanks, require
from neural_stylist_jax.losses.objective import Outputs, register_loss

__all__ = ["fill_in", "rival_counts"]


def rival_counts(batch: Batch, answers: Array) -> Array:
    """[..., N]: how often the batch wears each item that shares an answer's type and group."""
    worn = jnp.zeros(len(batch.present)).at[batch.outfits].add(batch.mask.astype(float))
    return jnp.where(batch.pools[:, None] == batch.pools[None], worn[None], 0)[answers]


@register_loss("fill_in")
def fill_in(outputs: Outputs, batch: Batch) -> Array:
    """Blanks each slot in turn, and has each of the model's spaces rank the items for it."""
    model: FillsBlanks = require(outputs.model, FillsBlanks)
    mask = batch.mask & batch.positive[:, None]
    # An outfit's other top is no wrong answer for its blank top.
    worn = jax.nn.one_hot(batch.outfits, len(batch.present), dtype=bool) & mask[..., None]
    counts = jnp.where(worn.any(1, keepdims=True), 0, rival_counts(batch, batch.outfits))
    spaces = model.blank_scores(outputs.embeddings, batch.outfits, batch.types, mask)
    each = [functions.contrastive(x, batch.outfits, counts=counts, mask=mask) for x in spaces]
    return jnp.stack(each).mean()
