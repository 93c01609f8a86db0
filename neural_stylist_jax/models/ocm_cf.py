"""OCM-CF (Su et al., 2021): parallel branches of graph layers and attention, one per factor."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.layers.attention import Transformer
from neural_stylist_jax.layers.norms import masked_mean, unit
from neural_stylist_jax.layers.pairs import pair_mask, sides
from neural_stylist_jax.losses.needs import entry
from neural_stylist_jax.losses.objective import (
    Embeddings,
    Objective,
    Outputs,
    Verdict,
    register_loss,
)
from neural_stylist_jax.models.base import Items, OutfitModel, Projection, register_model

__all__ = ["OCMCF", "complementary", "gate_l1"]


class _Branch(nn.Module):
    classes: int
    layers: int

    @nn.compact
    def __call__(self, x: Array, edges: Array, mask: Array) -> tuple[Array, Array, Array]:
        """The branch's logits, its view of the items, and its gates' L1 norm on each edge."""
        width = x.shape[-1]
        h = factor = nn.Dense(width, use_bias=False)(x)
        l1 = jnp.zeros_like(edges)
        for _ in range(self.layers):
            # A linear layer on [h_i, h_j], without building the pairs.
            joint = nn.Dense(width)(h)[:, :, None] + nn.Dense(width, use_bias=False)(h)[:, None]
            gate = nn.sigmoid(nn.Dense(width)(nn.leaky_relu(joint)))
            messages = nn.leaky_relu(jnp.multiply(*sides(h)) * gate) * edges[..., None]
            h = nn.leaky_relu(nn.Dense(width)(h + messages.sum(2)))
            l1 += gate.sum(-1) / self.layers
        h, attention = Transformer(self.layers, 8, 2)(jnp.concatenate([factor, h], -1), mask)
        received = jnp.where(mask[..., None], attention, 0).sum(1)
        pooled = (nn.softmax(jnp.where(mask, received, -1e9))[..., None] * h).sum(1)
        return nn.Dense(self.classes, kernel_init=nn.initializers.normal(1e-3))(pooled), factor, l1


@register_model("ocm_cf")
class OCMCF(OutfitModel):
    width: int = 32  # The paper's is 64,
    layers: int = 1  # with 3 layers.
    branches: int = 5
    dropout: float = 0.1

    recipe = {"learning_rate": 6e-3}

    @nn.nowrap
    def objective(self) -> Objective:
        terms = {"classify": 1.0, "gate_l1": 5e-4, "embedding_l2": 5e-3, "complementary": 5e-3}
        return Objective(terms, sampler="curriculum")

    def setup(self) -> None:
        self.project = Projection(self.width, self.dropout)
        self.parts = [_Branch(self.spec.classes, self.layers) for _ in range(self.branches)]
        self.together = self.variable("batch_stats", "together", jnp.ones, (self.spec.types,) * 2)

    def embed(self, items: Items, train: bool) -> Embeddings:
        return {"item": self.project(items.levels[3], train)}

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        pairs = pair_mask(mask)
        if train and not self.is_initializing():  # Counts how often types are worn together.
            hot = jax.nn.one_hot(types, self.spec.types)
            self.together.value += jnp.einsum("bij,bis,bjt->st", pairs.astype(float), hot, hot)
        weights = self.together.value / self.together.value.sum(0, keepdims=True)
        weights /= weights.sum(1, keepdims=True)
        edges = jnp.where(pairs, weights[sides(types)[::-1]], 0)
        results = [part(worn["item"], edges, mask) for part in self.parts]
        logits, factors, l1 = (jnp.stack(values, -2) for values in zip(*results, strict=True))
        return Verdict(logits.sum(-2), extras={"factors": factors, "gates": l1.mean(-2)})


@register_loss("gate_l1")
def gate_l1(outputs: Outputs, batch: Batch) -> Array:
    return masked_mean(entry(outputs.verdict.extras, "gates"), pair_mask(outputs.mask))


@register_loss("complementary")
def complementary(outputs: Outputs, batch: Batch) -> Array:
    """How far the branches' views of an item are from orthogonal."""
    factors = unit(entry(outputs.verdict.extras, "factors"))
    error = factors @ factors.swapaxes(-1, -2) - jnp.eye(factors.shape[-2])[None, None]
    return masked_mean(jnp.square(error).sum((-1, -2)), outputs.mask)
