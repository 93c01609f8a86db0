"""Terms for models that judge whole outfits, and the regularisers."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.norms import masked_mean, norm
from neural_stylist_jax.layers.pairs import pair_mask
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.needs import Unsuited, entry
from neural_stylist_jax.losses.objective import Outputs, register_loss

__all__ = [
    "VisualSemantic",
    "classify",
    "color",
    "correlation",
    "embedding_l2",
    "focal",
    "general",
    "mask_l1",
]


def general(outputs: Outputs) -> Array:
    """The items' deepest embedding, before any mask."""
    embeddings = outputs.embeddings
    return embeddings["level4"] if "level4" in embeddings else entry(embeddings, "item")


def _grade_logits(outputs: Outputs) -> Array:
    """A model may put raw scores after them."""
    logits = outputs.verdict.logits[:, : outputs.model.spec.classes]
    if logits.shape[1] < outputs.model.spec.classes:
        raise Unsuited("it has no logit for each grade")
    return logits


@register_loss("classify")
def classify(outputs: Outputs, batch: Batch) -> Array:
    """MLCC's Eq. 7."""
    return functions.cross_entropy(_grade_logits(outputs), outputs.labels, mask=outputs.mask.any(1))


@register_loss("focal")
def focal(outputs: Outputs, batch: Batch) -> Array:
    """`classify`, with less weight on the outfits that it has right."""
    return functions.focal(_grade_logits(outputs), outputs.labels, mask=outputs.mask.any(1))


@register_loss("color")
def color(outputs: Outputs, batch: Batch) -> Array:
    """MLCC's Eq. 13."""
    if outputs.verdict.color is None:
        raise Unsuited("it has no colour head")
    return classify(outputs._replace(verdict=outputs.verdict.color), batch)


@register_loss("correlation")
def correlation(outputs: Outputs, batch: Batch) -> Array:
    """MLCC's Eq. 12, as a mean over pairs."""
    error = entry(outputs.verdict.extras, "color_error")
    return masked_mean(jnp.square(error), pair_mask(outputs.mask))


@register_loss("mask_l1")
def mask_l1(outputs: Outputs, batch: Batch) -> Array:
    """MLCC's Eq. 5 and SAT's l1 term: the mean L1 norm of a mask."""
    return jnp.abs(entry(outputs.verdict.extras, "masks")).sum(-1).mean()


@register_loss("embedding_l2")
def embedding_l2(outputs: Outputs, batch: Batch) -> Array:
    """MLCC's Eq. 6 and SAT's l2 term: the mean norm of an embedding."""
    return masked_mean(norm(general(outputs)), batch.present)


@register_loss("vse")
class VisualSemantic(nn.Module):
    """MLCC's Eq. 14, over the batch's items that have a title. Equal titles are no negatives."""

    @nn.compact
    def __call__(self, outputs: Outputs, batch: Batch) -> Array:
        images = general(outputs)
        vectors = nn.Embed(outputs.model.spec.words + 1, images.shape[1])(batch.words)
        texts = masked_mean(vectors, batch.words > 0, 1)
        titled = batch.present & (batch.words > 0).any(1)
        differ = titled[:, None] & titled[None] & (batch.titles[:, None] != batch.titles[None])
        return functions.visual_semantic(nn.Dense(images.shape[1])(images), texts, mask=differ)
