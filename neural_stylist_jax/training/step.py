"""The training step: one pure function, whichever way it is spread over devices."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from neural_stylist_jax.backbones import Backbone
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.runs.config import Config
from neural_stylist_jax.training.learner import Learner

__all__ = ["Shard", "State", "Step", "learning_rate"]

_WARM_UP = 0.1  # The share of training over which the cosine schedule rises.


class State(NamedTuple):
    """`params` and `stats` each hold `learner`, and `backbone` when fine-tuning."""

    params: Any
    stats: Any
    optimizer: Any


class Shard(NamedTuple):
    """The part of a batch that is split over devices, padded to a multiple of their number."""

    inputs: Any
    present: Any
    noise: Any  # [N, 3] uniform, for flips and crops


def learning_rate(config: Config, progress: Array) -> Array:
    epoch = jnp.floor(progress * (config.epochs or 1))
    factor = {
        "cosine": jnp.minimum(0.05 + progress / _WARM_UP, 1) * (1 + jnp.cos(jnp.pi * progress)) / 2,
        "linear": 1 - progress,
        "exponential": config.decay**epoch,
        "steps": config.decay ** (epoch // 10),
    }
    return factor[config.schedule] * (config.learning_rate or 0.0)


def _augment(kinds: tuple[str, ...], pixels: Array, noise: Array) -> Array:
    """Mirrors one image half of the time, and shifts it by up to a sixteenth of its side."""
    if "flip" in kinds:
        pixels = jnp.where(noise[0] < 0.5, pixels[:, ::-1], pixels)
    if "crop" in kinds:
        margin = len(pixels) // 16
        framed = jnp.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), "edge")
        y, x = (noise[1:] * (2 * margin + 1)).astype(int)
        pixels = jax.lax.dynamic_slice(framed, (y, x, 0), pixels.shape)
    return pixels


@dataclasses.dataclass(frozen=True)
class Step:
    config: Config
    learner: Learner
    backbone: Backbone | None  # None: the inputs are features already.

    @property
    def optimizer(self) -> optax.GradientTransformation:
        """Gives the direction only: the step applies the rate, which follows `batch.progress`."""
        config = self.config

        def matrices(params: Any) -> Any:
            return jax.tree.map_with_path(lambda path, _: path[-1].key == "kernel", params)

        return optax.chain(
            optax.clip_by_global_norm(config.clip) if config.clip else optax.identity(),
            optax.scale_by_adam() if config.optimizer == "adamw" else optax.trace(0.9),
            optax.add_decayed_weights(config.weight_decay or 0.0, matrices),
        )

    def _loss(
        self,
        params: Any,
        stats: Any,
        shard: Shard,
        batch: Batch,
        key: Array,
        gather: Callable[[Array], Array],
    ) -> tuple[Array, Any]:
        features, moved = shard.inputs, {}

        def apply(name: str, module: Any, *arguments: Any) -> Any:
            variables = {"params": params[name], "batch_stats": stats[name]}
            result, changed = module.apply(
                variables, *arguments, rngs={"dropout": key}, mutable="batch_stats"
            )
            moved[name] = changed["batch_stats"]
            return result

        if self.backbone is not None:
            pixels = jax.vmap(lambda *x: _augment(self.config.augment, *x))(
                shard.inputs, shard.noise
            )
            features = apply(
                "backbone", self.backbone, pixels, shard.present, self.config.batch_norm
            )
        loss, terms = apply("learner", self.learner, gather(features)[: len(batch.present)], batch)
        return loss, (moved, terms)

    def __call__(
        self,
        state: State,
        shard: Shard,
        batch: Batch,
        key: Array,
        *,
        gather: Callable[[Array], Array],
        average: Callable[[Any], Any] = lambda gradients: gradients,
    ) -> tuple[State, dict[str, Array]]:
        """`gather` joins the devices' features, and `average` their gradients."""
        key = jax.random.fold_in(key, batch.step)
        gradient = jax.value_and_grad(self._loss, has_aux=True)
        (loss, (stats, terms)), gradients = gradient(
            state.params, state.stats, shard, batch, key, gather
        )
        gradients = average(gradients)
        directions, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        rate = learning_rate(self.config, batch.progress)
        rates = {"learner": rate, "backbone": rate * (self.config.backbone_rate or 0.0)}
        params = {
            name: optax.tree.add_scale(p, -rates[name], directions[name])
            for name, p in state.params.items()
        }
        scalars = {"loss": loss, "gradient_norm": optax.tree.norm(gradients), "learning_rate": rate}
        return State(params, stats, optimizer), scalars | {
            f"terms/{n}": x for n, x in terms.items()
        }
