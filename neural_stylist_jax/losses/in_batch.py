"""Negatives from the batch: each item of an outfit against others that could replace it."""

import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.needs import FillsBlanks, require
from neural_stylist_jax.losses.objective import Outputs, register_loss

__all__ = ["fill_in", "rival_counts", "rival_sets"]


def rival_counts(batch: Batch, answers: Array) -> Array:
    """[..., N]: how often the batch wears each item that shares an answer's type and group."""
    worn = jnp.zeros(len(batch.present)).at[batch.outfits].add(batch.mask.astype(float))
    return jnp.where(batch.pools[:, None] == batch.pools[None], worn[None], 0)[answers]


def _wrong_answers(batch: Batch, mask: Array) -> Array:
    """`rival_counts` [B, L, N] for each slot. An outfit's other top is no rival for its top."""
    worn = jax.nn.one_hot(batch.outfits, len(batch.present), dtype=bool) & mask[..., None]
    return jnp.where(worn.any(1, keepdims=True), 0, rival_counts(batch, batch.outfits))


def rival_sets(batch: Batch, size: int) -> tuple[Array, Array]:
    """[B, L, size]: negatives for each slot of a positive outfit, and which of them exist.

    They are drawn as often as they are worn, with replacement, and anew at every step.
    """
    mask = batch.mask & batch.positive[:, None]
    totals = jnp.cumsum(_wrong_answers(batch, mask), -1)
    # The seed enters through the batch, whose order it decides.
    key = jax.random.fold_in(jax.random.key(0), batch.step)
    points = jax.random.uniform(key, (*mask.shape, size)) * totals[..., -1:]
    drawn = (totals[:, :, None] <= points[..., None]).sum(-1)
    exist = mask[..., None] & (drawn < len(batch.present))
    return jnp.where(exist, drawn, 0), exist


@register_loss("fill_in")
def fill_in(outputs: Outputs, batch: Batch) -> Array:
    """Blanks each slot in turn, and has each of the model's spaces rank the items for it."""
    model: FillsBlanks = require(outputs.model, FillsBlanks)
    mask = batch.mask & batch.positive[:, None]
    counts = _wrong_answers(batch, mask)
    spaces = model.blank_scores(outputs.embeddings, batch.outfits, batch.types, mask)
    each = [functions.contrastive(x, batch.outfits, counts=counts, mask=mask) for x in spaces]
    return jnp.stack(each).mean()
