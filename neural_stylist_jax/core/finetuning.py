"""A backbone inside the loss."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.backbones import Backbone
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.models import Shots

__all__ = ["FineTuning", "Study"]

Study = Callable[[Shots], Mapping[str, Array]]


class FineTuning(NamedTuple):
    """If the backbone has an `axis_name`, each device along it holds a share of the images."""

    backbone: Backbone
    variables: Any  # To start from.
    augment: tuple[str, ...] = ()  # `flip`, `crop` or both.
    batch_norm: bool = False  # Whether batch statistics move.

    def encoded(self, variables: Any, batch: Batch, study: Study, key: Array) -> tuple[Batch, Any]:
        """The batch with features and studies for its images, and the backbone's new statistics."""
        images = batch.inputs

        def run(pixels: Array) -> Any:
            present = jnp.tile(images.present, len(pixels) // len(images.present))
            arguments = variables, pixels, present, self.batch_norm
            return self.backbone.apply(*arguments, mutable=["batch_stats", "intermediates"])

        def encode(pixels: Array) -> Array:
            if side := self.backbone.size:
                pixels = jax.image.resize(pixels, (len(pixels), side, side, 3), "linear")
            return run(pixels)[0]

        pixels = jax.vmap(functools.partial(_augmented, self.augment))(images.pixels, images.noise)
        features, kept = run(pixels)
        # By its noise, a photo gets the same key whichever device holds it.
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, images.noise[:, 0].view(jnp.uint32))
        (maps,) = kept["intermediates"]["maps"]
        found = features, dict(study(Shots(pixels.astype(jnp.float32), keys, maps, encode)))
        if self.backbone.axis_name:
            found = jax.lax.all_gather(found, self.backbone.axis_name, tiled=True)
        # The images may be padded further, to divide among devices.
        features, studies = jax.tree.map(lambda x: x[: len(batch.present)], found)
        return batch._replace(inputs=features, studies=studies), kept.get("batch_stats", {})

    def at_rest(self, study: Study, variables: Any, batch: Batch) -> Batch:
        """`encoded` for `init`: on one device, with no augmentation and no batch statistics."""
        plain = FineTuning(self.backbone.clone(axis_name=None), variables)
        return plain.encoded(variables, batch, study, jax.random.key(0))[0]


def _augmented(kinds: tuple[str, ...], pixels: Array, noise: Array) -> Array:
    """Mirrors one image half of the time, and shifts it by up to a sixteenth of its side."""
    if "flip" in kinds:
        pixels = jnp.where(noise[0] < 0.5, pixels[:, ::-1], pixels)
    if "crop" in kinds:
        margin = len(pixels) // 16
        framed = jnp.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), "edge")
        y, x = (noise[1:] * (2 * margin + 1)).astype(int)
        pixels = jax.lax.dynamic_slice(framed, (y, x, 0), pixels.shape)
    return pixels
