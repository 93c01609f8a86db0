"""From a configuration to the model, objective and backbone that it names."""

import dataclasses
import math
import typing
from pathlib import Path
from typing import Any

import jax

from data_builders.errors import InputError, unknown
from neural_stylist_jax.backbones import BACKBONES, Backbone
from neural_stylist_jax.data.sampling import SAMPLERS
from neural_stylist_jax.losses import LOSSES, Objective
from neural_stylist_jax.models import MODELS, OutfitModel, Spec
from neural_stylist_jax.runs.config import Config, name_values

__all__ = ["make_backbone", "make_model", "make_objective", "named_code", "resolve"]

_DEFAULTS = {
    "satl": False,
    "backbone": "resnet50",
    "views": 4096,
    "epochs": 20,
    "batch_size": 256,
    "learning_rate": 2e-3,
    "weight_decay": 0.1,
}
_MIN_STEPS = 16  # An epoch, where the batch size is ours to choose.


def _model_class(name: str) -> type[OutfitModel]:
    if name not in MODELS:
        raise InputError(f"{unknown('model', name, MODELS)} A model of your own needs --plugin.")
    return MODELS[name]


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


def _faster_precision(backbone: type[Backbone], finetune: bool) -> str:
    if jax.default_backend() != "cpu":
        return "bfloat16"
    cpu = Path("/proc/cpuinfo")
    has_instructions = cpu.exists() and "avx512_bf16" in cpu.read_text()
    gains = has_instructions and backbone.fast_in_bfloat16 and not finetune
    return "bfloat16" if gains else "float32"


def resolve(config: Config, outfits: int = 10**9) -> Config:
    """Checks the settings and fills in those left open, for so many training outfits."""
    _check(config)
    defaults: dict[str, Any] = _DEFAULTS | dict(_model_class(config.model).recipe)
    name = config.backbone or defaults["backbone"]
    if name not in BACKBONES:
        raise unknown("backbone", name, BACKBONES)
    if (size := BACKBONES[name].size) not in (None, config.image_size):
        raise InputError(f"{name} takes --image_size={size} only")
    weights = config.weights or BACKBONES[name].weights or "none"
    scratch = weights == "none"
    largest = 32 if config.finetune and not scratch else defaults["batch_size"]
    defaults |= {
        "weights": weights,
        "precision": _faster_precision(BACKBONES[name], config.finetune),
        "batch_size": min(largest, max(outfits // _MIN_STEPS, 16)),
        "batch_norm": config.finetune and scratch,
        "backbone_rate": 1.0 if scratch else 0.01,
    }
    if not config.finetune and config.backbone_rate not in (None, defaults["backbone_rate"]):
        raise InputError("--backbone_rate needs --finetune")
    open_ = {key: value for key, value in defaults.items() if getattr(config, key) is None}
    config = dataclasses.replace(config, **open_)
    make_objective(config, make_model(config, Spec(1, 2, BACKBONES[name].widths, 0, False)))
    return config


def _parse(name: str, text: str, kind: Any) -> Any:
    if (
        choices := {"true": True, "false": False}
        if kind is bool
        else {c: c for c in typing.get_args(kind)}
    ):
        if text.lower() not in choices:
            raise unknown(name, text, choices)
        return choices[text.lower()]
    try:
        return kind(text)
    except ValueError:
        raise InputError(f"{name}: {text!r} is no {kind.__name__}") from None


def make_model(config: Config, spec: Spec) -> OutfitModel:
    cls = _model_class(config.model)
    kinds = {
        f.name: f.type for f in dataclasses.fields(cls) if f.name not in ("spec", "parent", "name")
    }
    options = {}
    for name, text in name_values("option", config.option):
        if name not in kinds:
            raise unknown(f"{config.model} option", name, kinds)
        options[name] = _parse(name, text, kinds[name])
    return cls(spec, **options)


def make_objective(config: Config, model: OutfitModel) -> Objective:
    objective = model.objective()
    terms = dict(objective.terms)
    for name, text in name_values("loss", config.loss):
        if name not in LOSSES:
            raise InputError(f"{unknown('loss', name, LOSSES)} A loss of your own needs --plugin.")
        terms[name] = _parse(name, text, float)
    if config.satl:
        if not any(f"adaptive_{name}" in LOSSES for name in terms):
            raise InputError(f"--satl needs a triplet loss, and {config.model} has none")
        terms = {f"adaptive_{n}" if f"adaptive_{n}" in LOSSES else n: w for n, w in terms.items()}
    sampler = config.negatives or objective.sampler
    if sampler not in SAMPLERS:
        raise unknown("kind of negatives", sampler, SAMPLERS)
    if not any(terms.values()):
        raise InputError("--loss leaves no term to train on")
    return Objective(
        {name: weight for name, weight in terms.items() if weight}, sampler, objective.learned
    )


def make_backbone(config: Config) -> Backbone:
    return BACKBONES[str(config.backbone)](dtype=config.precision)


def named_code(config: Config, objective: Objective) -> list[Any]:
    """The classes and functions that a training's names stand for."""
    parts = MODELS[config.model], BACKBONES[str(config.backbone)], SAMPLERS[objective.sampler]
    return [*parts, *(LOSSES[name] for name in objective.terms)]
