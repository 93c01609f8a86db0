"""Checks a configuration, and fills in the settings that it leaves open."""

import dataclasses
import math
from typing import Any

from data_builders.errors import InputError, unknown
from data_builders.tables import column_name
from neural_stylist_jax.backbones import Backbone
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.models import Spec
from neural_stylist_jax.runs import objects
from neural_stylist_jax.runs.config import Config, listed

__all__ = ["resolve"]

_DEFAULTS: dict[str, Any] = {
    "backbone": "resnet50",
    "views": 4096,
    "finetune": False,
    "examples": "outfits",
    "loose_items": 0,
    "epochs": 20,
    "batch_size": 256,
    "learning_rate": 2e-3,
    "weight_decay": 0.1,
}
_IN_RECIPES = (*_DEFAULTS, "negatives", "satl")  # Each is None in a Config that leaves it open.
_MIN_STEPS = 16  # An epoch, where the batch size is ours to choose.


def _recipe(model: str) -> dict[str, Any]:
    own = dict(objects.model_class(model).recipe)
    if others := [name for name in own if name not in _IN_RECIPES]:
        raise InputError(
            f"the recipe of {model} cannot set {others[0]}, only {', '.join(_IN_RECIPES)}."
            " Other settings go in a flagfile or the Config."
        )
    return _DEFAULTS | own


def _check(config: Config) -> None:
    for field in dataclasses.fields(config):
        given, choices = getattr(config, field.name), field.metadata["choices"]
        for value in given if isinstance(given, tuple) else (given,):
            if choices and value is not None and value not in choices:
                raise unknown(field.name, value, choices)
            if isinstance(value, int | float) and not field.metadata["least"] <= value < math.inf:
                raise InputError(
                    f"{field.name} must be at least {field.metadata['least']}, not {value}"
                )
    if not config.finetune and (config.augment or config.batch_norm):
        raise InputError(
            "--augment and --batch_norm need --finetune: frozen features are computed once"
        )
    if config.decay != Config.decay and config.schedule not in ("exponential", "steps"):
        raise InputError("--decay needs --schedule=exponential or steps")
    if not 0 < config.outfit_share <= 1:
        raise InputError("--outfit_share is above 0 and at most 1, such as 0.05")
    if config.fold > 9:
        raise InputError("--fold is from 0 to 9")
    if config.ema >= 1:
        raise InputError("--ema is a decay under 1, such as 0.99")


def _check_suits(config: Config, recipe: dict[str, Any]) -> None:
    """What a model's recipe sets here is its nature, not a preference."""
    if recipe["finetune"] and not config.finetune:
        raise InputError(f"{config.model} learns from pixels, so it cannot train frozen")
    if config.examples == "items" and recipe["examples"] != "items":
        raise InputError(f"--examples=items leaves {config.model} no outfits to learn from")
    if config.outfit_share != 1 and (config.examples or recipe["examples"]) == "items":
        raise InputError(f"{config.model} learns from no outfits: leave out --outfit_share")
    if recipe["loose_items"] and config.loose_items == 0:
        raise InputError(f"{config.model} needs --loose_items above 0")


def _faster_precision(backbone: type[Backbone], finetune: bool) -> str:
    if hardware.on_cpu():
        return "int8" if backbone.takes_int8 and not finetune else "float32"
    return "bfloat16" if hardware.has_bfloat16() else "float32"


def resolve(config: Config, outfits: int = 10**9) -> Config:
    """For so many training outfits."""
    features = tuple(dict.fromkeys(map(column_name, listed(config.features))))
    config = dataclasses.replace(config, features=features, select=listed(config.select))
    recipe = _recipe(config.model)
    finetune = recipe["finetune"] if config.finetune is None else config.finetune
    config = dataclasses.replace(config, finetune=finetune)
    _check(config)
    _check_suits(config, recipe)
    name = config.backbone or recipe["backbone"]
    backbone = objects.backbone_class(name)
    if backbone.size not in (None, config.image_size):
        raise InputError(f"{name} takes --image_size={backbone.size} only")
    if config.precision == "int8" and (finetune or not backbone.takes_int8):
        raise InputError("--precision=int8 is for a frozen siglip")
    model = objects.make_model(config, Spec(1, 2, backbone.widths, 0, False, finetuned=finetune))
    weights = config.weights or backbone.weights or "none"
    scratch = weights == "none"
    largest = recipe["batch_size"]
    if config.finetune and not scratch:
        largest = min(largest, 32)
    defaults: dict[str, Any] = {"satl": objects.has_satl(model.objective())} | recipe
    defaults |= {
        "weights": weights,
        "precision": _faster_precision(backbone, finetune),
        "batch_size": min(largest, max(outfits // _MIN_STEPS, 16)),
        "batch_norm": config.finetune and scratch,
        "backbone_rate": 1.0 if scratch else 0.01,
    }
    if config.satl_weights != Config.satl_weights and config.satl is None and not defaults["satl"]:
        raise InputError("--satl_weights needs --satl")
    if not config.finetune and config.backbone_rate not in (None, defaults["backbone_rate"]):
        raise InputError("--backbone_rate needs --finetune")
    open_ = {key: value for key, value in defaults.items() if getattr(config, key) is None}
    config = dataclasses.replace(config, **open_)
    objects.make_sampler(objects.make_objective(config, model).sampler)
    return config
