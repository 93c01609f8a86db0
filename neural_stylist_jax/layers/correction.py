"""Takes the staging out of standardised features."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

__all__ = ["Correction", "fit"]

_RANK = 256
_PENALTY = 1.6  # For each feature. It outweighs a few views, so features then pass almost as is.


def _rank(width: int) -> int:
    return min(_RANK, width)


class Correction(nn.Module):
    """Adds a linear guess at what restaging took away. `fit` sets it; gradients do not."""

    @nn.compact
    def __call__(self, x: Float[Array, "items width"]) -> Float[Array, "items width"]:
        width = x.shape[-1]
        down = self.variable("batch_stats", "down", jnp.zeros, (width, _rank(width)))
        up = self.variable("batch_stats", "up", jnp.zeros, (_rank(width), width))
        return x + x @ down.value @ up.value


def fit(photos: np.ndarray, views: np.ndarray) -> dict[str, np.ndarray]:
    """Reduced-rank ridge regression that leads each view to its photo, and leaves photos be."""
    from scipy import linalg  # These are slow to import, and scoring needs neither.
    from sklearn.utils.extmath import randomized_svd

    width = photos.shape[1]
    gram = photos.T @ photos + views.T @ views + _PENALTY * width * np.eye(width, dtype=np.float32)
    weights = linalg.cho_solve(linalg.cho_factor(gram), views.T @ (photos - views))
    up = np.zeros((_rank(width), width), np.float32)
    strongest = randomized_svd(views @ weights, len(up), n_iter=2, random_state=0)[2]
    up[: len(strongest)] = strongest
    return {"down": weights @ up.T, "up": up}
