"""Losses on plain arrays. Each is zero, with finite gradients, when everything is masked."""

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Bool, Float, Int

from neural_stylist_jax.layers.norms import masked_mean, unit

__all__ = [
    "adaptive_triplet",
    "contrastive",
    "cross_entropy",
    "difficulty",
    "focal",
    "set_ranking",
    "triplet",
    "visual_semantic",
    "weighted_triplet",
]

MARGIN = 0.3
Scalar = Float[Array, ""]
Distances = Float[Array, "*triplets"]


def cross_entropy(
    logits: Float[Array, "*rows classes"],
    labels: Int[Array, "*rows"],
    *,
    mask: Bool[Array, "*rows"],
) -> Scalar:
    """The mean of -log softmax(logits)[label]: MLCC's Eq. 7 and 13.

    >>> logits, labels = jnp.zeros((1, 2)), jnp.array([0])
    >>> round(float(cross_entropy(logits, labels, mask=jnp.array([True]))), 3)
    0.693
    """
    logits = jnp.where(mask[..., None], logits, 0)
    return masked_mean(optax.softmax_cross_entropy_with_integer_labels(logits, labels), mask)


def focal(
    logits: Float[Array, "*rows classes"],
    labels: Int[Array, "*rows"],
    *,
    mask: Bool[Array, "*rows"],
    gamma: float = 2.0,
) -> Scalar:
    """The mean of -(1 - p)^gamma log p, where p is the label's probability.

    >>> logits, labels = jnp.zeros((1, 2)), jnp.array([0])
    >>> round(float(focal(logits, labels, mask=jnp.array([True]))), 3)
    0.173
    """
    logits = jnp.where(mask[..., None], logits, 0)
    surprise = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return masked_mean((-jnp.expm1(-surprise)) ** gamma * surprise, mask)


def difficulty(near: Distances, far: Distances, margin: float = MARGIN) -> Distances:
    """max(0, near - far + margin): SAT's hinge (Eq. 2) and its difficulty score (Eq. 6)."""
    return jax.nn.relu(near - far + margin)


def triplet(
    near: Distances, far: Distances, *, mask: Bool[Array, "*triplets"], margin: float = MARGIN
) -> Scalar:
    """The mean hinge.

    >>> round(float(triplet(jnp.array([0.5]), jnp.array([0.6]), mask=jnp.array([True]))), 3)
    0.2
    """
    return masked_mean(difficulty(near, far, margin), mask)


def adaptive_triplet(
    near: Distances, far: Distances, sharpness: Scalar, *, mask: Bool[Array, "*triplets"]
) -> Scalar:
    """SATL (SAT's Eq. 3 and 7): the mean of hinge * DS * w, with w ~ exp(sharpness * DS).

    w has mean one. Minimising over it would favour easy triplets, so `sharpness` instead gets
    the gradient that maximises the loss less w's divergence from uniform.
    """
    hinge = difficulty(near, far)
    score = jax.lax.stop_gradient(jnp.where(mask, hinge, 0))
    tilt = sharpness * (score - score.max())
    total = masked_mean(jnp.exp(tilt), mask)
    log_weight = tilt - jnp.log(jnp.where(mask.any(), total, 1))
    weight = jnp.exp(log_weight)
    adversary = masked_mean(weight * (log_weight - score**2), mask)
    loss = masked_mean(hinge * score * jax.lax.stop_gradient(weight), mask)
    return loss + adversary - jax.lax.stop_gradient(adversary)


def weighted_triplet(
    near: Distances, far: Distances, weights: Distances, *, mask: Bool[Array, "*triplets"]
) -> Scalar:
    """SATL as printed (SAT's Eq. 3 and 7): the mean of hinge * DS * w. DS is the hinge again."""
    return masked_mean(jnp.square(jnp.where(mask, difficulty(near, far), 0)) * weights, mask)


def set_ranking(
    near: Float[Array, " rows"],
    far: Float[Array, "rows negatives"],
    *,
    mask: Bool[Array, "rows negatives"],
    margin: float = 2.0,
) -> Scalar:
    """OutfitTransformer's: the mean hinge over a row's negatives, plus that of its nearest."""
    hinges = jnp.where(mask, difficulty(jnp.broadcast_to(near[:, None], far.shape), far, margin), 0)
    return masked_mean(masked_mean(hinges, mask, 1) + hinges.max(1), mask.any(1))


def visual_semantic(
    images: Float[Array, "items dim"],
    texts: Float[Array, "items dim"],
    *,
    mask: Bool[Array, "items items"],
    margin: float = 0.2,
) -> Scalar:
    """MLCC's Eq. 14: an item's image and text are closer than either is to another item's.

    `mask` marks the pairs of items that count as different.
    """
    similarity = unit(images) @ unit(texts).T
    own = jnp.diagonal(similarity)
    hinges = jax.nn.relu(margin + similarity - own[:, None]) + jax.nn.relu(
        margin + similarity - own[None]
    )
    return masked_mean(hinges, mask)


def contrastive(
    scores: Float[Array, "*rows candidates"],
    answers: Int[Array, "*rows"],
    *,
    counts: Float[Array, "*rows candidates"],
    mask: Bool[Array, "*rows"],
) -> Scalar:
    """Softmax cross-entropy in which a wrong candidate stands `counts` times and the answer once.

    Counting candidates as often as they are worn leaves popularity out of the learned score.
    """
    counts = jnp.where(jax.nn.one_hot(answers, scores.shape[-1], dtype=bool), 1, counts)
    return cross_entropy(jnp.where(counts > 0, scores + jnp.log(counts), -1e9), answers, mask=mask)
