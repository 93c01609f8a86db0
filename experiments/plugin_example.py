"""A loss from outside the package. To train with it:

neural-stylist train --plugin=experiments/plugin_example.py --loss=spread:0.1 ...
"""

import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.norms import masked_mean, unit
from neural_stylist_jax.losses import Outputs, register_loss
from neural_stylist_jax.losses.terms import general


@register_loss("spread")
def spread(outputs: Outputs, batch: Batch) -> Array:
    """Keeps the batch's embeddings from all pointing one way."""
    centre = masked_mean(unit(general(outputs)), batch.present, 0)
    return jnp.square(centre).sum()
