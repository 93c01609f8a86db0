"""MLCC, the model of Neural Stylist (Mo, Zou and Wong, 2022)."""

from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers.attention import Transformer
from neural_stylist_jax.layers.basic import MLP
from neural_stylist_jax.layers.color import color_differences, correlate
from neural_stylist_jax.layers.norms import masked_mean, unit
from neural_stylist_jax.layers.pairs import Comparison, PairMasks, pair_mean, probed, sides
from neural_stylist_jax.losses.objective import Embeddings, Objective, Verdict
from neural_stylist_jax.models.base import LEVELS, Items, Levels, OutfitModel, register_model

__all__ = ["MLCC"]


def _likeness(key: Array, shape: Any, dtype: Any = None, out_sharding: Any = None) -> Array:
    """The product form starts as a dot product: the more alike a pair, the better its grade."""
    return jnp.broadcast_to(jnp.linspace(2, -2, shape[1]) / shape[0] ** 0.5, shape)


class _Predictor(nn.Module):
    """Eq. 15-18: a prediction matrix [B, L, L, classes] from the two members of each pair."""

    classes: int
    concatenate: bool

    @nn.compact
    def __call__(self, a: Array, b: Array) -> Array:
        pair = jnp.concatenate(jnp.broadcast_arrays(a, b), -1) if self.concatenate else a * b
        init = nn.initializers.lecun_normal() if self.concatenate else _likeness
        pair = probed(self, pair)
        # Rectified products are all positive, and would start every outfit far on the good side.
        return nn.Dense(self.classes, kernel_init=init)(pair if self.concatenate else pair - 0.2)


@register_model("mlcc")
class MLCC(OutfitModel):
    width: int = 128  # 0: the paper's, the backbone's own on levels 1 to 3 and 1000 on level 4.
    # `concat` is the paper's; `1fc`, `2fc` and `cp` are its ablations.
    predictor: Literal["product", "concat", "1fc", "2fc", "cp"] = "product"
    masks: bool = True
    color: bool = True  # False is the ablation noC.
    dropout: float = 0.1

    recipe = {"epochs": 16, "batch_size": 128, "weight_decay": 1.5}

    @nn.nowrap
    def objective(self) -> Objective:
        """Eq. 23."""
        terms = {"classify": 1.0, "vse": 1.0, "embedding_l2": 5e-3}
        terms |= {"color": 5e-3, "correlation": 1e-2} if self.color else {}
        return Objective(terms | ({"mask_l1": 5e-4} if self.masks else {}))

    def setup(self) -> None:
        spec = self.spec
        self.levels = Levels(spec, self.width, self.dropout)
        self.transformers = [Transformer(layers=3, heads=4) for _ in range(3)]
        self.gates = [PairMasks(spec.types, width) for width in self.levels.widths]
        self.predictors = [_Predictor(spec.classes, self.predictor == "concat") for _ in range(5)]
        self.comparison = Comparison(spec.types, spec.classes)
        self.connected = MLP((256, spec.classes) if self.predictor == "2fc" else (spec.classes,))

    def embed(self, items: Items, train: bool) -> Embeddings:
        return self.levels(items, train) | {"palette": items.palettes}

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        levels = [self.transformers[n](worn[LEVELS[n]], mask)[0] for n in range(3)]
        levels.append(worn["level4"])
        verdict, extras = self._predict(levels, types, mask, train), {}
        if self.masks:
            extras["masks"] = jnp.concatenate([gate.table for gate in self.gates], -1) / 4
        if self.color:
            differences = color_differences(worn["palette"])
            weighted, correlation = correlate(levels[0], differences, mask)
            matrix = self.predictors[4](*sides(weighted))
            verdict = verdict._replace(color=Verdict(pair_mean(matrix, mask)))
            extras["color_error"] = correlation - differences
        return verdict._replace(extras=extras)

    def _pairs(self, level: int, x: Array, types: Array) -> tuple[Array, Array]:
        """Eq. 4. Masks are never negative, so the ReLU can come before them."""
        if not self.masks:
            return sides(x)
        gate = self.gates[level](*sides(types))
        a, b = sides(nn.relu(x))
        return a * gate, b * gate

    def _predict(self, levels: list[Array], types: Array, mask: Array, train: bool) -> Verdict:
        pairs = [self._pairs(n, x, types) for n, x in enumerate(levels)]
        if self.predictor == "cp":
            cosines = jnp.stack([(unit(a) * unit(b)).sum(-1) for a, b in pairs], -1)
            return Verdict(self.comparison(cosines, types, mask, train))
        if self.predictor in ("1fc", "2fc"):
            return Verdict(self.connected(self._side_by_side(pairs, types, mask)))
        matrices = [self.predictors[n](a, b) for n, (a, b) in enumerate(pairs)]
        return Verdict(pair_mean(jnp.stack(matrices).mean(0), mask))

    def _side_by_side(self, pairs: list[tuple[Array, Array]], types: Array, mask: Array) -> Array:
        """What 1FC and 2FC read in place of prediction matrices: the items, one slot per type."""
        if self.masks:  # Each item as its partners' masks leave it, on average.
            levels = [masked_mean(item.swapaxes(1, 2), mask, 1) for item, _ in pairs]
        else:
            levels = [item[:, :, 0] for item, _ in pairs]
        slots = jax.nn.one_hot(jnp.where(mask, types, -1), self.spec.types)
        slots /= jnp.maximum(slots.sum(1, keepdims=True), 1)
        return (slots.swapaxes(1, 2) @ jnp.concatenate(levels, -1)).reshape(len(mask), -1)
