"""A backbone with its weights, as an encoder for the feature cache."""

import functools
from typing import Any

import jax
import joblib
import numpy as np

from neural_stylist_jax.backbones import Backbone, weights
from neural_stylist_jax.data.encoding import Encoder
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.data.prefetch import prefetch
from neural_stylist_jax.inference.batching import in_chunks
from neural_stylist_jax.layers.precision import exact

__all__ = ["make_encoder"]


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
    def variables() -> Any:
        loaded = weights.load(backbone, copy or source) if named else source
        return weights.on_device(loaded, backbone.dtype)

    def apply(pixels: np.ndarray) -> np.ndarray:
        run = functools.partial(_features, backbone, variables())
        if jax.default_backend() != "cpu":
            return in_chunks(run, pixels, (8, 256))
        # A photo per thread beats batches on a CPU: it fits the cache, and no core waits.
        one_by_one = prefetch(
            lambda x: np.asarray(run(x[None])), pixels, threads=joblib.cpu_count()
        )
        return np.concatenate(list(one_by_one))

    version = source if named else weights.fingerprint(source)
    identity = f"{type(backbone).__name__} {version} {np.dtype(backbone.dtype)}"
    return Encoder(identity, preprocessing, np.dtype((np.float32, sum(backbone.widths))), apply)
