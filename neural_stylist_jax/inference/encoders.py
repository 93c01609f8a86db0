"""A backbone with its weights, as an encoder for the feature cache."""

import functools
import math
from typing import Any

import jax
import joblib
import numpy as np

from neural_stylist_jax.backbones import Backbone, weights
from neural_stylist_jax.data.encoding import Encoder
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.data.prefetch import prefetch
from neural_stylist_jax.inference.batching import in_chunks
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.layers.precision import exact

__all__ = ["make_encoder"]

_SIZES = 8, 32, 128  # Of a batch on an accelerator.


@functools.partial(jax.jit, static_argnums=0)
@exact
def _features(backbone: Backbone, variables: Any, pixels: jax.Array) -> jax.Array:
    return backbone.apply(variables, pixels)  # type: ignore[return-value]


def make_encoder(
    backbone: Backbone, source: str | Any, preprocessing: Preprocessing, copy: str = ""
) -> Encoder:
    """`source` is the variables, or a pinned hub name, which loads only if a photo needs it.

    It loads from `copy`, if that is given.
    """
    named = isinstance(source, str)

    @functools.cache
    def on_device(number: int) -> Any:
        device = jax.local_devices()[number]
        if number:
            return jax.device_put(on_device(0), device)
        loaded = weights.load(backbone, copy or source) if named else source
        return weights.on_device(loaded, backbone.dtype, device)

    def encoded(work: tuple[Any, np.ndarray]) -> np.ndarray:
        variables, pixels = work
        sizes = (1,) if hardware.on_cpu() else _SIZES
        return in_chunks(functools.partial(_features, backbone, variables), pixels, sizes)

    def apply(pixels: np.ndarray) -> np.ndarray:
        if hardware.on_cpu():
            # A photo per thread beats batches: it fits the cache, and no core waits.
            copies, threads = [on_device(0)] * len(pixels), joblib.cpu_count()
        else:
            threads = min(jax.local_device_count(), math.ceil(len(pixels) / _SIZES[1]))
            copies = list(map(on_device, range(threads)))
        work = zip(copies, np.array_split(pixels, len(copies)), strict=True)
        return np.concatenate(list(prefetch(encoded, work, threads=threads)))

    version = source if named else weights.fingerprint(source)
    identity = f"{type(backbone).__name__} {version} {np.dtype(backbone.dtype)}"
    return Encoder(identity, preprocessing, np.dtype((np.float32, sum(backbone.widths))), apply)
