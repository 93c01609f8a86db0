"""Softmax over the batch's items: each item of an outfit against all that could replace it."""

import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.norms import masked_mean
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.objective import Outputs, register_loss

__all__ = ["agreement", "fill_in", "rival_counts"]


def rival_counts(batch: Batch, answers: Array) -> Array:
    """[..., N]: how often the batch wears each item that shares an answer's type and group."""
    worn = jnp.zeros(len(batch.present)).at[batch.outfits].add(batch.mask.astype(float))
    return jnp.where(batch.pools[:, None] == batch.pools[None], worn[None], 0)[answers]


def _blanks(outputs: Outputs, batch: Batch) -> tuple[Array, Array, Array]:
    """Scores [spaces, B, L, N] for every item in every blank, their counts, and the real blanks."""
    mask = batch.mask & batch.positive[:, None]
    # An outfit's other top is no wrong answer for its blank top.
    worn = jax.nn.one_hot(batch.outfits, len(batch.present), dtype=bool) & mask[..., None]
    counts = jnp.where(worn.any(1, keepdims=True), 0, rival_counts(batch, batch.outfits))
    return (
        jnp.stack(outputs.model.blank_scores(outputs.embeddings, batch.outfits, batch.types, mask)),
        counts,
        mask,
    )


@register_loss("fill_in")
def fill_in(outputs: Outputs, batch: Batch) -> Array:
    """Blanks each slot in turn, and has each space rank the batch's items for it."""
    scores, counts, mask = _blanks(outputs, batch)
    return jax.vmap(lambda s: functions.contrastive(s, batch.outfits, counts=counts, mask=mask))(
        scores
    ).mean()


@register_loss("agreement")
def agreement(outputs: Outputs, batch: Batch) -> Array:
    """Each space also learns the ranking of their mean, which fits the training outfits less."""
    scores, counts, mask = _blanks(outputs, batch)
    logits = functions.counted(scores, batch.outfits, counts)
    teacher = jax.lax.stop_gradient(jax.nn.softmax(logits.mean(0, keepdims=True)))
    return masked_mean(-(teacher * jax.nn.log_softmax(logits)).sum(-1).mean(0), mask)
