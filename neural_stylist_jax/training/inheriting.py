"""`--init_from`: what a training takes over from an earlier run."""

import dataclasses
from typing import Any

import jax
from flax import traverse_util

from data_builders.errors import InputError
from data_builders.messages import note
from neural_stylist_jax.models import OutfitModel
from neural_stylist_jax.runs import objects
from neural_stylist_jax.runs.config import Config, listed, name_values
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.runs.run import Run

__all__ = ["settings", "variables"]

_INHERITED = ("model", "backbone", "image_size", "standardize")


def settings(config: Config, manifest: Manifest) -> Config:
    """An earlier run fixes the model and the backbone. Settings left at default follow it."""
    earlier = manifest.config
    changes: dict[str, Any] = {"framing": config.framing or earlier.framing}
    changes["features"] = (*earlier.features, *listed(config.features))
    if config.views is None and manifest.format > 1 and manifest.trained:  # Or it had no choice.
        changes["views"] = earlier.views
    both_frozen = not (config.finetune or earlier.finetune)
    if both_frozen and objects.backbone_class(str(earlier.backbone)).takes_int8:
        # Features in int8 differ enough from the others to matter to what it has learned.
        changes["precision"] = config.precision or earlier.precision
    for name in _INHERITED:
        ours, theirs = getattr(config, name), getattr(earlier, name)
        if ours not in (theirs, getattr(Config, name)):
            raise InputError(f"--init_from: that run has {name} {theirs!r}, not {ours!r}")
        changes[name] = theirs
    if manifest.trained:  # A starter's model is still to be made.
        changes["option"] = _options(config.option, earlier)
    if manifest.starter and config.finetune:
        raise InputError("--finetune would change what a starter run sees: leave out --init_from")
    if config.weights:
        raise InputError("--init_from brings its own backbone weights: leave out --weights")
    return dataclasses.replace(config, **changes, weights=earlier.weights)


def _options(given: tuple[str, ...], earlier: Config) -> tuple[str, ...]:
    """The earlier run's, with any new values for those that its model lets change."""
    theirs = dict(name_values("option", earlier.option))
    changed = {k: v for k, v in dict(name_values("option", given)).items() if theirs.get(k) != v}
    if set(changed) - set(objects.model_class(earlier.model).changeable):
        raise InputError(f"--init_from: that run has option {earlier.option!r}, not {given!r}")
    return (*earlier.option, *(f"{name}:{value}" for name, value in changed.items()))


def variables(model: OutfitModel, fresh: Any, parent: Run) -> Any:
    """The network's variables: the parent's, grown for any new types and categories."""
    inherited = traverse_util.flatten_dict(jax.device_get(parent.scorer.variables))
    merged = traverse_util.flatten_dict(fresh)
    before, now = len(parent.manifest.grades), model.spec.classes
    if before != now and parent.manifest.trained:
        note("--init_from", f"that run has {before} grades, not {now}: output layers start anew")
    for path in merged.keys() & inherited.keys():
        old, new = inherited[path], merged[path]
        is_output_layer = old.shape[-1:] == (before,) and new.shape[-1:] == (now,)
        if old.shape == new.shape:
            merged[path] = old
        elif path[1] != "model":  # The network's own layers grow in the plain way.
            merged[path] = OutfitModel.grown(model, path, old, new)
        elif before == now or not is_output_layer:
            merged[path] = model.grown(path, old, new)
    return traverse_util.unflatten_dict(merged)
