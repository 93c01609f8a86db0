"""SSL (Revanur, Kumar and Sharma, 2021): a few outfits, mirrored among many loose items.

Only the abstract was at hand. The rest follows a third party's review; see docs/models.md.
"""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.ndimage import map_coordinates

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.norms import norm, unit
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.needs import Unsuited, entry
from neural_stylist_jax.losses.objective import Embeddings, Objective, Outputs, register_loss
from neural_stylist_jax.losses.triplets import triplets
from neural_stylist_jax.models.base import Items, PairModel, Projection, Shots, register_model

__all__ = ["SSL", "consistency", "labelled_triplet", "pseudo_triplet", "recolored", "reshaped"]

_MARGIN = 0.4


def reshaped(pixels: Array, key: Array) -> Array:
    """One photo turned, sheared and cropped."""
    angle, shear, zoom = jax.random.uniform(key, (3,), minval=-1)
    cos, sin = jnp.cos(0.5 * angle), jnp.sin(0.5 * angle)
    turn, slant = jnp.array([[cos, -sin], [sin, cos]]), jnp.array([[1, 0.3 * shear], [0, 1]])
    middle = (len(pixels) - 1) / 2
    grid = jnp.indices(pixels.shape[:2]) - middle
    sources = (0.85 + 0.15 * zoom) * jnp.tensordot(turn @ slant, grid, 1) + middle
    return jax.vmap(lambda x: map_coordinates(x, list(sources), 1, "nearest"), -1, -1)(pixels)


def recolored(pixels: Array, key: Array) -> Array:
    """One photo with its hue turned by a sixth to five sixths, and its shades bent."""
    turn, bend = jax.random.uniform(key, (2,))
    angle = jnp.pi * (1 + 4 * turn) / 3
    grey = pixels.mean(-1, keepdims=True)
    across = (jnp.roll(pixels, 1, -1) - jnp.roll(pixels, -1, -1)) / 3**0.5
    turned = grey + (pixels - grey) * jnp.cos(angle) + across * jnp.sin(angle)
    return 255 * jnp.clip(turned / 255, 0, 1) ** 2 ** (2 * bend - 1)  # White stays white.


@register_model("ssl")
class SSL(PairModel):
    width: int = 128
    dropout: float = 0.2

    recipe = {"epochs": 24, "batch_size": 128, "learning_rate": 3e-3, "loose_items": 512}

    @nn.nowrap
    def objective(self) -> Objective:
        terms = {"labelled_triplet": 1.0, "pseudo_triplet": 1.0}
        return Objective(terms | ({"consistency": 0.1} if self.spec.finetuned else {}))

    @nn.nowrap
    def study(self, shots: Shots) -> Mapping[str, Array]:
        copies = [jax.vmap(change)(shots.pixels, shots.keys) for change in (reshaped, recolored)]
        # One pass for both, or batch norm would tell the model which is the negative.
        positive, negative = jnp.split(shots.encode(jnp.concatenate(copies)), 2)
        return {"reshaped": positive, "recolored": negative}

    @nn.compact
    def embed(self, items: Items, train: bool) -> Embeddings:
        x = Projection(self.width, self.dropout)(items.levels[3], train)
        # A fully connected layer for each type, which starts as the identity.
        shape = self.spec.types, self.width, self.width
        as_each_type = jnp.einsum(
            "ni,tio->nto", x, self.param("layers", nn.initializers.zeros, shape)
        )
        return {"item": unit(x + as_each_type[jnp.arange(len(x)), items.types])}

    def compare(self, a: Embeddings, b: Embeddings, type_a: Array, type_b: Array) -> Array:
        return -norm(a["item"] - b["item"])


@register_loss("labelled_triplet")
def labelled_triplet(outputs: Outputs, batch: Batch) -> Array:
    near, far, mask = triplets(outputs, batch)
    return functions.triplet(near, far, mask=mask, margin=_MARGIN)


@register_loss("pseudo_triplet")
def pseudo_triplet(outputs: Outputs, batch: Batch) -> Array:
    """The same, with every item replaced by the nearest loose one of its type and group."""
    items = unit(entry(outputs.embeddings, "item"))
    eligible = batch.loose[None] & (batch.pools[:, None] == batch.pools[None])
    nearest = jnp.where(eligible, items @ items.T, -jnp.inf).argmax(1)
    mirrored = batch._replace(
        outfits=nearest[batch.outfits],
        rivals=nearest[batch.rivals],
        mask=batch.mask & eligible.any(1)[batch.outfits],
    )
    return labelled_triplet(outputs, mirrored)


@register_loss("consistency")
def consistency(outputs: Outputs, batch: Batch) -> Array:
    """A loose item lies nearer to itself in another shape than to itself in another colour."""
    if not batch.studies:
        raise Unsuited("it needs altered photos, which ssl makes under --finetune")
    versions = batch.inputs, entry(batch.studies, "reshaped"), entry(batch.studies, "recolored")
    photo, positive, negative = (entry(outputs.embed(x), "item") for x in versions)
    near, far = norm(photo - positive), norm(photo - negative)
    return functions.triplet(near, far, mask=batch.loose, margin=_MARGIN)
