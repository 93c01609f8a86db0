"""How much a photo resembles the training photos, and what to do where it does not.

All photos from one unfamiliar source are shifted alike in feature space, and a model reads
likeness as compatibility. So an unfamiliar photo is judged as the training items that it is most
like, whose features have no such shift.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.inference.batching import in_chunks
from neural_stylist_jax.inference.scoring import CHUNK, Embedded, Encoded, Scorer
from neural_stylist_jax.layers.norms import unit
from neural_stylist_jax.layers.precision import exact
from neural_stylist_jax.models.network import Network

__all__ = ["Familiarity", "References", "collect_references"]

_USUAL = 95  # The percentage of a shop's own new photos that count as wholly familiar.
_STRANGE = 1.5  # Familiarity is 0 at this multiple of their distance.
_REPLACED = 0.7  # At this familiarity, a photo is judged by its neighbours alone.
_MEASURED = 768  # Evenly spaced features that distances are taken on, for speed.
_NEIGHBORS = 16
_TEMPERATURE = 0.025  # Of the softmax over the neighbours' cosines.


class References(NamedTuple):
    """The training items that a run keeps to compare photos with."""

    features: np.ndarray  # In float16.
    types: np.ndarray
    usual: np.ndarray  # How far from the nearest of them a shop's own photo lies, at most.


@functools.partial(jax.jit, static_argnums=0)
@exact
def _as_photos(network: Network, variables: Any, features: Array) -> Array:
    """Points that lie apart where the staging or the garment differs."""
    photos: Any = network.apply(variables, features.astype(jnp.float32), method="standardized")
    return photos[:, :: math.ceil(photos.shape[1] / _MEASURED)]


@functools.partial(jax.jit, static_argnums=0)
@exact
def _as_garments(network: Network, variables: Any, features: Array) -> Array:
    """Unit vectors of the two deepest levels, with the staging taken out."""
    photos = network.apply(variables, features.astype(jnp.float32), method="standardized")
    garments: Any = network.apply(variables, photos, method="corrected")
    return unit(garments[:, sum(network.model.spec.widths[:2]) :])


@functools.partial(jax.jit, static_argnums=2)
@exact
def _distances(points: Array, known: Array, count: int) -> Array:
    """[points, count]: to the nearest of the known points."""
    closeness = 2 * points @ known.T - jnp.square(known).sum(1)[None]
    nearest = jax.lax.top_k(closeness, count)[0]
    return jnp.sqrt(jnp.maximum(jnp.square(points).sum(1, keepdims=True) - nearest, 0))


@jax.jit
@exact
def _neighbors_mean(garments: Array, types: Array, known: Array, references: References) -> Array:
    # Other types count only for a type that has no references.
    cosines = garments @ known.T - 2 * (types[:, None] != references.types[None])
    best, which = jax.lax.top_k(cosines, min(_NEIGHBORS, len(known)))
    return jnp.einsum("ik,ikf->if", jax.nn.softmax(best / _TEMPERATURE), references.features[which])


def collect_references(scorer: Scorer, features: np.ndarray, types: np.ndarray) -> References:
    """Each in turn stands for a new photo, to see how far from the others those usually lie."""
    photos = _as_photos(scorer.network, scorer.variables, features)
    to_another = _distances(photos, photos, min(2, len(photos)))[:, -1]
    usual = max(np.percentile(to_another, _USUAL), 1e-3)
    return References(features.astype(np.float16), types, np.array(usual, np.float32))


class Familiarity:
    def __init__(self, scorer: Scorer, references: References):
        self.scorer, self.references = scorer, jax.device_put(references)
        self._model = scorer.network, scorer.variables
        self._photos = _as_photos(*self._model, self.references.features)

    @functools.cached_property
    def _garments(self) -> Array:
        return _as_garments(*self._model, self.references.features)

    def __call__(self, rows: Rows) -> np.ndarray:
        """From 1, for a photo like the shop's own, to 0."""

        def chunk(index: np.ndarray) -> Array:
            return _distances(_as_photos(*self._model, rows.take("inputs", index)), self._photos, 1)

        distances = in_chunks(chunk, np.arange(len(rows)), (CHUNK,))[:, 0]
        return np.interp(distances / float(self.references.usual), (1, _STRANGE), (1, 0))

    def embed(
        self,
        items: Encoded,
        needed: np.ndarray | None = None,
        familiarity: np.ndarray | None = None,
    ) -> Embedded:
        """`Scorer.embed`, with each photo drawn toward its neighbours as far as it is strange.

        `familiarity` is that of the needed rows, if it has been measured already.
        """
        rows, types = items.rows, items.types
        chosen = np.arange(len(rows)) if needed is None else needed
        if familiarity is None:
            familiarity = self(rows.subset(chosen))
        shares = np.zeros((len(rows), 1), np.float32)
        shares[chosen, 0] = np.interp(familiarity, (_REPLACED, 1), (1, 0))

        def pulled(index: np.ndarray) -> np.ndarray:
            own = rows.take("inputs", index)
            if not shares[index].any():
                return own
            garments = _as_garments(*self._model, own)
            mean = _neighbors_mean(garments, types[index], self._garments, self.references)
            return own + shares[index] * (np.asarray(mean) - own)

        # The unfamiliar go last, together, so that most chunks need no search for neighbours.
        order = chosen[np.argsort(-familiarity, kind="stable")]
        return self.scorer.embed(items, order, pulled)
