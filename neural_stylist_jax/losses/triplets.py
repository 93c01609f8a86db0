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
from neural_stylist_jax.losses.in_batch import rival_sets
from neural_stylist_jax.losses.needs import ComparesPairs, require
from neural_stylist_jax.losses.objective import Embeddings, Outputs, register_loss
from neural_stylist_jax.losses.terms import general

__all__ = [
    "SATL_PREFIXES",
    "AdaptiveTriplet",
    "WeightedTriplet",
    "mined_triplet",
    "outfit_triplet",
    "similarity",
    "triplet",
    "triplets",
]

# By the value of `--satl_weights`: what goes before a triplet term's name to name its SATL form.
SATL_PREFIXES = {"tilted": "adaptive_", "free": "weighted_"}
_MINED = 10  # Negatives that CSA-Net chooses from.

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


def _mined_triplets(outputs: Outputs, batch: Batch) -> Triplets:
    """The same, against one of a set of negatives: the nearest that is semi-hard, if any is.

    A semi-hard negative is farther than the positive. Always taking the nearest can collapse.
    """
    near, _, blanked = _outfit_triplets(outputs, batch)

    def distances(rivals: Array) -> Array:
        return _outfit_triplets(outputs, batch._replace(rivals=rivals))[1]

    rivals, exist = rival_sets(batch, _MINED)
    far = jax.vmap(distances, -1, -1)(rivals)
    semi_hard = exist & (far > near[..., None])
    eligible = jnp.where(semi_hard.any(-1, keepdims=True), semi_hard, exist)
    nearest = jnp.where(eligible, far, 1e9).min(-1)
    return near, nearest, blanked & exist.any(-1)


@register_loss("triplet")
def triplet(outputs: Outputs, batch: Batch) -> Array:
    near, far, mask = triplets(outputs, batch)
    return functions.triplet(near, far, mask=mask)


@register_loss("outfit_triplet")
def outfit_triplet(outputs: Outputs, batch: Batch) -> Array:
    near, far, mask = _outfit_triplets(outputs, batch)
    return functions.triplet(near, far, mask=mask)


@register_loss("mined_triplet")
def mined_triplet(outputs: Outputs, batch: Batch) -> Array:
    near, far, mask = _mined_triplets(outputs, batch)
    return functions.triplet(near, far, mask=mask)


@register_loss("adaptive_triplet")
class AdaptiveTriplet(nn.Module):
    """SATL, with weights that are tilted toward hard triplets."""

    source: Callable[[Outputs, Batch], Triplets] = triplets

    @nn.compact
    def __call__(self, outputs: Outputs, batch: Batch) -> Array:
        near, far, mask = self.source(outputs, batch)
        sharpness = nn.softplus(self.param("sharpness", nn.initializers.zeros, ()))
        return functions.adaptive_triplet(near, far, sharpness, mask=mask)


@register_loss("weighted_triplet")
class WeightedTriplet(nn.Module):
    """SATL as printed, with a free weight for each training example. It is kept above zero."""

    source: Callable[[Outputs, Batch], Triplets] = triplets

    @nn.compact
    def __call__(self, outputs: Outputs, batch: Batch) -> Array:
        near, far, mask = self.source(outputs, batch)
        logarithms = self.param("log_weights", nn.initializers.zeros, (batch.totals.examples,))
        weights = jax.lax.broadcast_in_dim(jnp.exp(logarithms[batch.examples]), near.shape, (0,))
        return functions.weighted_triplet(near, far, weights, mask=mask)


register_loss("adaptive_outfit_triplet")(AdaptiveTriplet(_outfit_triplets))
register_loss("weighted_outfit_triplet")(WeightedTriplet(_outfit_triplets))
register_loss("adaptive_mined_triplet")(AdaptiveTriplet(_mined_triplets))
register_loss("weighted_mined_triplet")(WeightedTriplet(_mined_triplets))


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
