"""MLCC, the model of Neural Stylist (Mo, Zou and Wong, 2022)."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from neural_stylist_jax.layers.attention import Transformer
from neural_stylist_jax.layers.basic import MLP
from neural_stylist_jax.layers.color import color_differences, correlate
from neural_stylist_jax.layers.norms import masked_mean, unit
from neural_stylist_jax.layers.pairs import Comparison, PairMasks, PairPredictor, pair_mean, sides
from neural_stylist_jax.losses.objective import Embeddings, Objective, Verdict
from neural_stylist_jax.models.base import LEVELS, Items, Levels, OutfitModel, register_model

__all__ = ["MLCC"]


Pairs = tuple[Array, Array]  # The two members of every pair, which broadcast to [B, L, L, width].


@register_model("mlcc")
class MLCC(OutfitModel):
    width: int = 128  # 0: the paper's, the backbone's own on levels 1 to 3 and 1000 on level 4.
    # `concat` is the paper's; `1fc`, `2fc` and `cp` are its ablations.
    predictor: Literal["product", "concat", "1fc", "2fc", "cp"] = "product"
    masks: bool = True
    color: bool = True  # False is the ablation noC.
    # `same` gives it the form of `predictor`, as in the paper. `pairs` keeps it to a linear layer
    # on each pair's product, or under `concat` on their concatenation.
    color_head: Literal["pairs", "same"] = "pairs"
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
        concatenate = self.predictor == "concat"
        self.predictors = [PairPredictor(spec.classes, concatenate) for _ in range(5)]
        self.comparison = Comparison(spec.types, spec.classes)
        self.color_comparison = Comparison(spec.types, spec.classes)
        layers = (256, spec.classes) if self.predictor == "2fc" else (spec.classes,)
        self.connected, self.color_connected = MLP(layers), MLP(layers)

    def embed(self, items: Items, train: bool) -> Embeddings:
        return self.levels(items, train) | {"palette": items.palettes}

    def judge(self, worn: Embeddings, types: Array, mask: Array, train: bool) -> Verdict:
        levels = [self.transformers[n](worn[LEVELS[n]], mask)[0] for n in range(3)]
        levels.append(worn["level4"])
        pairs = [self._pairs(n, x, types) for n, x in enumerate(levels)]
        verdict, extras = self._predict(pairs, types, mask, train), {}
        if self.masks:
            extras["masks"] = jnp.concatenate([gate.table for gate in self.gates], -1) / 4
        if self.color:
            differences = color_differences(worn["palette"])
            weighted, correlation = correlate(levels[0], differences, mask)
            verdict = verdict._replace(color=self._predict_color(weighted, types, mask, train))
            extras["color_error"] = correlation - differences
        return verdict._replace(extras=extras)

    def _pairs(self, level: int, x: Array, types: Array) -> Pairs:
        """Eq. 4. Masks are never negative, so the ReLU can come before them."""
        if not self.masks:
            return sides(x)
        gate = self.gates[level](*sides(types))
        a, b = sides(nn.relu(x))
        return a * gate, b * gate

    def _predict(self, pairs: list[Pairs], types: Array, mask: Array, train: bool) -> Verdict:
        if self.predictor == "cp":
            return Verdict(self.comparison(_cosines(pairs), types, mask, train))
        if self.predictor in ("1fc", "2fc"):
            return Verdict(
                self.connected(self._side_by_side(self._alone(pairs, mask), types, mask))
            )
        matrices = [self.predictors[n](a, b) for n, (a, b) in enumerate(pairs)]
        return Verdict(pair_mean(jnp.stack(matrices).mean(0), mask))

    def _predict_color(self, items: Array, types: Array, mask: Array, train: bool) -> Verdict:
        form = self.predictor if self.color_head == "same" else "pairs"
        if form == "cp":
            return Verdict(self.color_comparison(_cosines([sides(items)]), types, mask, train))
        if form in ("1fc", "2fc"):
            return Verdict(self.color_connected(self._side_by_side(items, types, mask)))
        return Verdict(pair_mean(self.predictors[4](*sides(items)), mask))

    def _alone(self, pairs: list[Pairs], mask: Array) -> Array:
        """Each item's levels, as its partners' masks leave them on average."""
        if not self.masks:
            return jnp.concatenate([item[:, :, 0] for item, _ in pairs], -1)
        return jnp.concatenate([masked_mean(item.swapaxes(1, 2), mask, 1) for item, _ in pairs], -1)

    def _side_by_side(self, items: Array, types: Array, mask: Array) -> Array:
        """What 1FC and 2FC read in place of prediction matrices: the items, one slot per type."""
        slots = jax.nn.one_hot(jnp.where(mask, types, -1), self.spec.types)
        slots /= jnp.maximum(slots.sum(1, keepdims=True), 1)
        return (slots.swapaxes(1, 2) @ items).reshape(len(mask), -1)


def _cosines(pairs: list[Pairs]) -> Array:
    return jnp.stack([(unit(a) * unit(b)).sum(-1) for a, b in pairs], -1)
