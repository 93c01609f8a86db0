"""Terms for models with a pair space.

Every ordered pair of slots (i, j) of a positive outfit gives a triplet: item i is the anchor,
item j the positive, and the rival outfit's item j the negative.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.norms import masked_mean, norm
from neural_stylist_jax.layers.pairs import pair_mask, sides
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.needs import ComparesPairs, require
from neural_stylist_jax.losses.objective import Embeddings, Outputs, register_loss
from neural_stylist_jax.losses.terms import general

__all__ = [
    "AdaptiveOutfitTriplet",
    "AdaptiveTriplet",
    "outfit_triplet",
    "similarity",
    "triplet",
    "triplets",
]

Triplets = tuple[Array, Array, Array]  # Distances to the positive, to the negative, and a mask.


def _valid(batch: Batch) -> Array:
    return pair_mask(batch.mask) & (batch.rivals != batch.outfits)[:, None]


def triplets(outputs: Outputs, batch: Batch) -> Triplets:
    """Three arrays [B, L, L], with the anchor on the first slot axis."""

    def gather(index: Array) -> Embeddings:
        return jax.tree.map(lambda table: table[index], outputs.embeddings)

    model: ComparesPairs = require(outputs.model, ComparesPairs)
    anchors = gather(batch.outfits[:, :, None])
    types = sides(batch.types[batch.outfits])
    near = -model.compare(anchors, gather(batch.outfits[:, None]), *types)
    far = -model.compare(anchors, gather(batch.rivals[:, None]), *types)
    return near, far, _valid(batch)


def _outfit_triplets(outputs: Outputs, batch: Batch) -> Triplets:
    """CSA-Net's: the anchor is the rest of the outfit, at its mean distance."""
    near, far, mask = triplets(outputs, batch)
    return masked_mean(near, mask, 1), masked_mean(far, mask, 1), mask.any(1)


@register_loss("triplet")
def triplet(outputs: Outputs, batch: Batch) -> Array:
    near, far, mask = triplets(outputs, batch)
    return functions.triplet(near, far, mask=mask)


@register_loss("outfit_triplet")
def outfit_triplet(outputs: Outputs, batch: Batch) -> Array:
    near, far, mask = _outfit_triplets(outputs, batch)
    return functions.triplet(near, far, mask=mask)


@register_loss("adaptive_triplet")
class AdaptiveTriplet(nn.Module):
    """SATL. `--satl` and `--nosatl` switch a triplet term to `adaptive_<name>` and back."""

    source: Callable[[Outputs, Batch], Triplets] = triplets

    @nn.compact
    def __call__(self, outputs: Outputs, batch: Batch) -> Array:
        near, far, mask = self.source(outputs, batch)
        sharpness = nn.softplus(self.param("sharpness", nn.initializers.zeros, ()))
        return functions.adaptive_triplet(near, far, sharpness, mask=mask)


@register_loss("adaptive_outfit_triplet")
class AdaptiveOutfitTriplet(AdaptiveTriplet):
    source: Callable[[Outputs, Batch], Triplets] = _outfit_triplets


@register_loss("similarity")
def similarity(outputs: Outputs, batch: Batch) -> Array:
    """SAT's Eq. 4: unmasked, two items of one type are nearer each other than the anchor."""
    items = general(outputs)
    anchor, positive = sides(items[batch.outfits])
    negative = items[batch.rivals][:, None]
    types = batch.types[batch.outfits]
    mask = _valid(batch) & jnp.not_equal(*sides(types))
    near = jnp.broadcast_to(norm(positive - negative), mask.shape)
    hinges = [functions.triplet(near, norm(x - anchor), mask=mask) for x in (positive, negative)]
    return hinges[0] + hinges[1]
