"""A network with its objective: features and a batch in, the loss and its terms out."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from data_builders.errors import InputError
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.losses import LOSSES, Objective, Outputs
from neural_stylist_jax.models.network import Network

__all__ = ["Learner"]


class Learner(nn.Module):
    network: Network
    objective: Objective
    moving_statistics: bool = False

    @nn.compact
    def __call__(self, features: Array, batch: Batch) -> tuple[Array, dict[str, Array]]:
        network, outfits, mask, labels = self.network, batch.outfits, batch.mask, batch.labels
        present = batch.present if self.moving_statistics else None
        if batch.shifts is not None:
            features += batch.shifts
        embeddings = network.embed(features, batch.palettes, batch.types, present, train=True)
        if not network.model.spec.labelled:
            # One pass for both, or batch norm would tell the model which are the negatives.
            negative = (batch.rivals != outfits).any(1, keepdims=True)
            outfits = jnp.concatenate([outfits, batch.rivals])
            mask = jnp.concatenate([mask, mask & negative])
            labels = jnp.concatenate([labels, jnp.ones_like(labels)])
        worn = jax.tree.map(lambda table: table[outfits], embeddings)
        verdict = network.judge(worn, batch.types[outfits], mask, train=True)
        outputs = Outputs(embeddings, verdict, mask, labels, network.model)

        total, values = jnp.zeros(()), {}
        for name, weight in self.objective.terms.items():
            term = LOSSES[name](name=name) if isinstance(LOSSES[name], type) else LOSSES[name]
            try:
                values[name] = value = term(outputs, batch)
            except (AttributeError, KeyError) as error:
                raise InputError(
                    f"the loss {name} does not suit {type(network.model).__name__}: {error!r}"
                ) from error
            if (
                self.objective.learned
            ):  # A free factor would fall to zero; its logarithm holds it up.
                log_scale = self.param(f"{name}_log_scale", nn.initializers.zeros, ())
                value = value * jnp.exp(-log_scale) + log_scale
            total += weight * value
        return total, values
