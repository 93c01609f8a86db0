"""A network with its objective, as one module that holds the parameters of both."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from data_builders.errors import InputError
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.losses import Objective, Outputs
from neural_stylist_jax.losses.needs import Unsuited
from neural_stylist_jax.losses.objective import Embeddings, Term
from neural_stylist_jax.models.network import Inputs, Network

__all__ = ["Learner"]


class Learner(nn.Module):
    network: Network
    objective: Objective

    @nn.compact
    def __call__(self, batch: Batch) -> tuple[Array, dict[str, Array]]:
        """The weighted sum of the terms, and each one's value."""
        outputs = self._outputs(batch)
        total, values = jnp.zeros(()), {}
        for name, (term, weight, learned) in self.objective.named().items():
            values[name] = value = self._value(name, _adopted(term, name), outputs, batch)
            if learned:  # A free factor would fall to zero; its logarithm holds it up.
                log_scale = self.param(f"{name}_log_scale", nn.initializers.zeros, ())
                value = value * jnp.exp(-log_scale) + log_scale
            total += value * (weight(batch.step) if callable(weight) else weight)
        return total, values

    def _outputs(self, batch: Batch) -> Outputs:
        inputs = Inputs.of(batch)
        if batch.shifts is not None:
            inputs = inputs._replace(features=inputs.features + batch.shifts)
        embeddings = self.network.embed(inputs, train=True)
        outfits, mask, labels = batch.outfits, batch.mask, batch.labels
        if not self.network.model.spec.labelled:
            # One pass for both, or batch norm would tell the model which are the negatives.
            negative = (batch.rivals != outfits).any(1, keepdims=True)
            outfits = jnp.concatenate([outfits, batch.rivals])
            mask = jnp.concatenate([mask, mask & negative])
            labels = jnp.concatenate([labels, jnp.ones_like(labels)])
        worn = jax.tree.map(lambda table: table[outfits], embeddings)
        verdict = self.network.judge(worn, batch.types[outfits], mask, train=True)
        model, network = self._read_only(self.network.model), self._read_only(self.network)

        def embed(features: Array) -> Embeddings:
            return network.embed(inputs._replace(features=features))

        return Outputs(embeddings, verdict, mask, labels, model, embed)

    def _read_only[M: nn.Module](self, module: M) -> M:
        if self.is_initializing():  # A term may be the first to reach some layer.
            return module
        return module.clone().bind(module.variables, rngs={"dropout": self.make_rng("dropout")})

    def _value(self, name: str, term: Term, outputs: Outputs, batch: Batch) -> Array:
        try:
            value = term(outputs, batch)
        except Unsuited as lack:
            model = type(self.network.model).__name__
            raise InputError(f"the loss {name} does not suit {model}: {lack}") from None
        if value is None or jnp.ndim(value):
            found = "None" if value is None else f"shape {jnp.shape(value)}"
            raise InputError(f"the loss {name} must return one number, not {found}")
        return value


def _adopted(term: Term | type[nn.Module], name: str) -> Term:
    """A term with parameters becomes a submodule of the caller, under `name`."""
    if isinstance(term, type):
        return term(name=name)
    return term.copy(name=name) if isinstance(term, nn.Module) else term
