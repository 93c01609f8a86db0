"""S-VAL (Kim et al., 2021): a backbone learns colour and texture from photos, with no outfits.

Only the abstract was at hand. The rest follows a third party's port; see docs/models.md.
"""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.basic import MLP
from neural_stylist_jax.layers.norms import masked_mean, unit
from neural_stylist_jax.losses import functions
from neural_stylist_jax.losses.needs import entry, require
from neural_stylist_jax.losses.objective import Embeddings, Objective, Outputs, register_loss
from neural_stylist_jax.models.base import Items, PairModel, Shots, register_model

__all__ = ["SVAL", "MemoryBank", "ShapelessPatch", "SolvesPretexts", "Texture", "color_histogram"]

_BINS = 25  # For each of red, green and blue.
_PATCH = 32  # Pixels that a patch is resized to.
_PATCH_TRIES = 30
_MOSTLY = 0.4  # The share of a patch that must be garment.
_CHANNELS = 16  # Of the Gram matrix, whose square is a row of its bank.
_TEMPERATURE = 0.07


def _garment(pixels: Array) -> Array:
    """Where one photo differs from its border."""
    border = jnp.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return jnp.abs(pixels - jnp.median(border, 0)[None, None]).max(-1) > 12


def _histogram(pixels: Array, counted: Array) -> Array:
    """[3, bins], of the `counted` pixels, or of all if none is."""
    weights = (counted | ~counted.any()).ravel().astype(jnp.float32)
    bins = (pixels.reshape(-1, 3) * (_BINS / 256)).astype(int)
    return jax.vmap(lambda x: jnp.bincount(x, weights, length=_BINS), 1)(bins) / weights.sum()


def _patch(pixels: Array, garment: Array, key: Array) -> Array:
    """A crop too small to show a shape: the first near the middle that is mostly garment."""
    side, (size_key, place_key) = len(pixels), jax.random.split(key)
    size = side * jax.random.uniform(size_key, minval=0.1, maxval=0.3)
    middles = side * (0.5 + jax.random.truncated_normal(place_key, -2, 2, (_PATCH_TRIES, 2)) / 8)
    inside = jnp.abs(jnp.arange(side)[None, None] + 0.5 - middles[..., None]) < size / 2
    rows, columns = inside.astype(jnp.float32).swapaxes(0, 1)
    shares = jnp.einsum("ty,yx,tx->t", rows, garment.astype(jnp.float32), columns) / size**2
    corner = middles[jnp.minimum(shares, _MOSTLY).argmax()] - size / 2
    zoom = jnp.full(2, _PATCH / size)
    shape = _PATCH, _PATCH, 3
    return jax.image.scale_and_translate(pixels, shape, (0, 1), zoom, -corner * zoom, "linear")


@runtime_checkable
class SolvesPretexts(Protocol):
    """The heads, which only training uses."""

    def histogram_logits(self, items: Array) -> Array: ...

    def patch_vectors(self, patches: Array) -> Array: ...

    def texture_vectors(self, maps: Array) -> Array: ...


@register_model("s_val")
class SVAL(PairModel):
    width: int = 128  # Of the heads. An item is the backbone's own output.

    recipe = {"finetune": True, "examples": "items", "views": 0}

    @nn.nowrap
    def objective(self) -> Objective:
        return Objective({"color_histogram": 1.0, "shapeless_patch": 1e-2, "texture": 1e-5})

    @nn.nowrap
    def study(self, shots: Shots) -> Mapping[str, Array]:
        garments = jax.vmap(_garment)(shots.pixels)
        patches = jax.vmap(_patch)(shots.pixels, garments, shots.keys)
        return {
            "histogram": jax.vmap(_histogram)(shots.pixels, garments),
            "patch": shots.encode(patches),
            "patch_histogram": jax.vmap(_histogram)(patches, jnp.ones(patches.shape[:3], bool)),
            "map": shots.maps[2],  # The deepest that has positions in every backbone.
        }

    def setup(self) -> None:
        self.histogram_head = MLP((self.width, 3 * _BINS))
        self.patch_head = MLP((self.width, self.width))
        self.texture_head = MLP((self.width, _CHANNELS))

    def embed(self, items: Items, train: bool) -> Embeddings:
        return {"item": items.levels[3]}

    def compare(self, a: Embeddings, b: Embeddings, type_a: Array, type_b: Array) -> Array:
        return (unit(a["item"]) * unit(b["item"])).sum(-1)

    def histogram_logits(self, items: Array) -> Array:
        return self.histogram_head(items).reshape(-1, 3, _BINS)

    def patch_vectors(self, patches: Array) -> Array:
        return unit(self.patch_head(patches))

    def texture_vectors(self, maps: Array) -> Array:
        """Gram matrices: how a few learned channels vary together over a photo's positions."""
        channels = self.texture_head(
            maps.reshape(len(maps), -1, maps.shape[-1]).astype(jnp.float32)
        )
        return unit((channels.mT @ channels).reshape(len(maps), -1))


def _patches(outputs: Outputs, batch: Batch) -> Array:
    features = entry(batch.studies, "patch")
    return entry(outputs.embed(features), "item")


@register_loss("color_histogram")
def color_histogram(outputs: Outputs, batch: Batch) -> Array:
    """KL(predicted, true), summed over red, green and blue: the mean of photo and patch."""
    model: SolvesPretexts = require(outputs.model, SolvesPretexts)

    def divergence(items: Array, truth: Array) -> Array:
        predicted = nn.log_softmax(model.histogram_logits(items))
        each = optax.losses.kl_divergence_with_log_targets(jnp.log(truth + 1e-8), predicted)
        return masked_mean(each.sum(-1), batch.present)

    of_photo = divergence(outputs.embeddings["item"], batch.studies["histogram"])
    return (of_photo + divergence(_patches(outputs, batch), batch.studies["patch_histogram"])) / 2


class MemoryBank(nn.Module):
    """The loss of telling each photo from all others, by their unit vectors of earlier steps.

    The first pass over the photos fills it.
    """

    @nn.compact
    def __call__(self, vectors: Array, batch: Batch) -> Array:
        shape = batch.totals.items, vectors.shape[1]
        bank = self.variable("batch_stats", "rows", jnp.zeros, shape)
        rows, filled = bank.value, bank.value.any(1)
        if not self.is_initializing():
            places = jnp.where(batch.present, batch.items, len(rows))  # Padding falls off the end.
            moved = unit(rows[batch.items] + jax.lax.stop_gradient(vectors))
            bank.value = rows.at[places].set(moved, mode="drop")
        logits = jnp.where(filled[None], vectors @ rows.T / _TEMPERATURE, -1e9)
        return functions.cross_entropy(
            logits, batch.items, mask=batch.present & filled[batch.items]
        )


@register_loss("shapeless_patch")
class ShapelessPatch(nn.Module):
    @nn.compact
    def __call__(self, outputs: Outputs, batch: Batch) -> Array:
        model: SolvesPretexts = require(outputs.model, SolvesPretexts)
        return MemoryBank()(model.patch_vectors(_patches(outputs, batch)), batch)


@register_loss("texture")
class Texture(nn.Module):
    @nn.compact
    def __call__(self, outputs: Outputs, batch: Batch) -> Array:
        model: SolvesPretexts = require(outputs.model, SolvesPretexts)
        return MemoryBank()(model.texture_vectors(batch.studies["map"]), batch)
