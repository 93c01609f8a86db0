"""The one place where a configuration's names become objects."""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import optax

from data_builders.errors import InputError, unknown
from neural_stylist_jax.backbones import BACKBONES, Backbone
from neural_stylist_jax.core import track_average
from neural_stylist_jax.data.sampling import SAMPLERS, Sampler
from neural_stylist_jax.losses import LOSSES, Objective
from neural_stylist_jax.losses.triplets import SATL_PREFIXES
from neural_stylist_jax.models import MODELS, OutfitModel, Spec
from neural_stylist_jax.runs.config import Config, name_values, settled

__all__ = [
    "backbone_class",
    "has_satl",
    "make_backbone",
    "make_model",
    "make_objective",
    "make_optimizer",
    "make_sampler",
    "make_schedule",
    "model_class",
    "with_groups_and_average",
]

_WARM_UP = 0.095  # The share of training over which the cosine schedule rises.


def model_class(name: str) -> type[OutfitModel]:
    if name not in MODELS:
        raise InputError(f"{unknown('model', name, MODELS)} A model of your own needs --plugin.")
    return MODELS[name]


def backbone_class(name: str) -> type[Backbone]:
    if name not in BACKBONES:
        raise unknown("backbone", name, BACKBONES)
    return BACKBONES[name]


def make_backbone(config: Config) -> Backbone:
    return backbone_class(str(config.backbone))(dtype=config.precision)


def make_sampler(name: str) -> Sampler:
    if name not in SAMPLERS:
        raise unknown("kind of negatives", name, SAMPLERS)
    return SAMPLERS[name]


def _parse(name: str, text: str, kind: Any) -> Any:
    """A flag's text as a field of that type. A tuple's members are separated by commas."""
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is types.UnionType:
        if text.lower() == "none" and types.NoneType in arguments:
            return None
        return _parse(name, text, next(x for x in arguments if x is not types.NoneType))
    if origin in (tuple, Sequence) and arguments:
        return tuple(_parse(name, part.strip(), arguments[0]) for part in text.split(",") if part)
    if kind is bool or origin is typing.Literal:
        choices = {str(choice).lower(): choice for choice in arguments or (True, False)}
        if text.lower() not in choices:
            raise unknown(name, text, choices)
        return choices[text.lower()]
    if not isinstance(kind, type) or kind in (tuple, list, dict, Any):
        raise InputError(f"to be an option, {name} needs a type such as int or tuple[int, ...]")
    try:
        return kind(text)
    except ValueError:
        raise InputError(f"{name}: {text!r} is no {kind.__name__}") from None


def make_model(config: Config, spec: Spec) -> OutfitModel:
    cls = model_class(config.model)
    kinds = {
        f.name: f.type for f in dataclasses.fields(cls) if f.name not in ("spec", "parent", "name")
    }
    options = {}
    for name, text in name_values("option", config.option):
        if name not in kinds:
            raise unknown(f"{config.model} option", name, kinds)
        options[name] = _parse(name, text, kinds[name])
    return cls(spec, **options)


def _in_form(key: Any, satl: str) -> Any:
    """A triplet term's name under one of `SATL_PREFIXES`, or none. Any other key stays as it is."""
    if not isinstance(key, str):
        return key
    for prefix in SATL_PREFIXES.values():
        plain = key.removeprefix(prefix)
        if all(form + plain in LOSSES for form in ("", *SATL_PREFIXES.values())):
            return satl + plain
    return key


def has_satl(objective: Objective) -> bool:
    return any(_in_form(name, satl="") != name for name in objective.named())


def make_objective(
    config: Config, model: OutfitModel, terms: Mapping[Any, float] | None = None
) -> Objective:
    """The model's own, as `--satl`, `--loss`, `--negatives` and these further terms change it."""
    own = model.objective().plus({})  # This puts a registered term under its name.
    satl = SATL_PREFIXES[config.satl_weights] if config.satl else ""
    switched = Objective(
        {_in_form(key, satl): weight for key, weight in own.terms.items()},
        config.negatives or own.sampler,
        tuple(_in_form(key, satl) for key in own.learned),
    )
    flagged = {name: _parse(name, text, float) for name, text in name_values("loss", config.loss)}
    weights = {**flagged, **(terms or {})}
    if satl:  # So that `triplet` names the model's triplet term in either form.
        weights = {_in_form(key, satl): weight for key, weight in weights.items()}
    Objective(weights).named()  # Refuses an unknown name, even at weight 0.
    if satl and not (has_satl(switched) or has_satl(Objective(weights))):
        raise InputError(f"--satl needs a triplet loss, and {config.model} has none")
    return switched.plus(weights)


def make_schedule(config: Config, epoch_ends: Sequence[int]) -> optax.Schedule:
    peak, steps = settled(config.learning_rate), epoch_ends[-1]
    if config.schedule == "linear":
        return optax.linear_schedule(peak, 0, steps)
    if config.schedule == "cosine":
        rise = optax.linear_schedule(0.05, 1, max(round(_WARM_UP * steps), 1))
        fall = optax.cosine_decay_schedule(peak, steps)
        return lambda step: rise(step) * fall(step)
    every = {"exponential": 1, "steps": 10}[config.schedule]
    drops = dict.fromkeys(epoch_ends[every - 1 :: every], config.decay)
    return optax.piecewise_constant_schedule(peak, drops)


def _matrices(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key == "kernel", params)


def make_optimizer(config: Config, schedule: optax.Schedule) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(config.clip) if config.clip else optax.identity(),
        optax.scale_by_adam() if config.optimizer == "adamw" else optax.trace(0.9),
        optax.add_decayed_weights(settled(config.weight_decay), _matrices),
        optax.inject_hyperparams(optax.scale_by_learning_rate, "flip_sign")(schedule),
    )


def with_groups_and_average(
    config: Config, optimizer: optax.GradientTransformation
) -> optax.GradientTransformation:
    """`optimizer`, followed by `--backbone_rate` and `--ema`."""

    def backbone(params: Any) -> Any:
        return {name: name == "backbone" for name in params}

    return optax.chain(
        optimizer,
        optax.masked(optax.scale(settled(config.backbone_rate)), backbone),
        track_average(config.ema) if config.ema else optax.identity(),
    )
