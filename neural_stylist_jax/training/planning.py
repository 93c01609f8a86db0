"""All that a training settles before its first step. Making a plan checks the input."""

import dataclasses
from typing import Any

import jax
import numpy as np

from data_builders.errors import InputError
from data_builders.paths import local_path
from data_builders.prepared import Prepared
from neural_stylist_jax.backbones import weights
from neural_stylist_jax.data import loading, views
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.evaluation.questions import Questions, make_questions
from neural_stylist_jax.inference.encoders import make_encoder
from neural_stylist_jax.losses import LOSSES, Objective
from neural_stylist_jax.runs import objects, plugins, provenance, recipes
from neural_stylist_jax.runs.arguments import typed
from neural_stylist_jax.runs.config import Config, Places
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training import inheriting, sorting, survey
from neural_stylist_jax.training.custom import Custom
from neural_stylist_jax.training.lexicons import find_phrases

__all__ = ["Plan", "make_plan"]

_KEPT_ON_RESUMING = ("framing", "views", "precision")
_TOO_FEW = (
    "too few outfits to train on: training and validation each need outfits of two"
    " grades or, without labels, items of one type and group that can replace each other."
    " That takes about twenty. Copies of training outfits do not count."
)


@dataclasses.dataclass(frozen=True)
class Plan:
    manifest: Manifest
    objective: Objective
    dataset: Dataset
    questions: Questions  # Of validation.
    sample: np.ndarray  # The training items, or all of a starter's, in the order of `views.evenly`.
    backbone_weights: Any  # To start from: a pinned hub name, or else variables.
    parent: Run | None
    places: Places

    @property
    def config(self) -> Config:
        return self.manifest.config


def make_plan(
    config: Config, places: Places, begun: Manifest | None = None, custom: Custom = Custom()
) -> Plan:
    """`begun` is the manifest of the run to resume or repeat. It decides what is left open."""
    config = typed(config)
    custom.check(config)
    if begun:
        unset = [name for name in _KEPT_ON_RESUMING if getattr(config, name) is None]
        config = dataclasses.replace(config, **{n: getattr(begun.config, n) for n in unset})
    modules = [plugins.load(name) for name in config.plugin]
    parent = Run.open(config.init_from) if config.init_from else None
    if parent:
        config = inheriting.settings(config, parent.manifest)

    # Resolving refuses a mistyped setting before the data is read.
    prepared = _prepared(recipes.resolve(config), places, begun)
    trained = bool(prepared.outfits)
    starter = not trained or bool(parent and parent.manifest.starter)
    if not trained:
        config = sorting.starter_config(config, begun, custom)
    if not starter:
        sorting.check_typed(prepared, config.source)
    seen_outfits = parent.seen_outfits.tolist() if parent else []
    dataset = Dataset(prepared, config.fold, seen_outfits)
    if trained:
        _check_has_outfits(dataset, config)
    # A starter knows every photo, whereas a model must not have seen those of its tests.
    known = np.unique(dataset.canonical if starter else dataset.worn)
    framing = config.framing or _suitable_framing(dataset, known)
    config = dataclasses.replace(_with_absolute_paths(config), framing=framing)
    config = recipes.resolve(config, len(dataset.split("train")))
    backbone = _first_backbone(config, parent, begun)
    preprocessing = begun.preprocessing if begun else Preprocessing(config.image_size, framing)

    aliases = dict[str, str]()
    if starter:
        phrases = find_phrases(config, backbone, parent, places, needed=True)
        encoder = make_encoder(objects.make_backbone(config), backbone, preprocessing)
        prepared, garments, aliases = sorting.sort(dataset, encoder, phrases, parent, places)
        dataset = Dataset(prepared, config.fold, seen_outfits)
        known = np.union1d(dataset.canonical[garments], dataset.worn)
    questions = _validation_questions(dataset)

    earlier = begun or (parent.manifest if parent else None)
    inherited = parent.manifest if parent else None
    words = earlier.vocabulary if earlier else []
    manifest = Manifest(
        config=config,
        data=prepared.fingerprint,
        weights=backbone if isinstance(backbone, str) else weights.fingerprint(backbone),
        weights_file=earlier.weights_file if earlier else _file_digest(backbone),
        parent=weights.fingerprint(parent.scorer.variables) if parent else "",
        preprocessing=preprocessing,
        versions=provenance.versions(),
        starter=starter,
        trained=trained,
        aliases=aliases,
        **survey.of(dataset, known, config.features, inherited, starter, words),
    )

    objective = objects.make_objective(config, manifest.network.model, custom.terms)
    if not objective.named():
        raise InputError("--loss leaves no term to train on")
    code = provenance.user_code([*modules, *_named_code(config, objective)])
    own_model = provenance.own_name(objects.model_class(config.model))
    manifest = dataclasses.replace(
        manifest, code=code | custom.digests(config), own_model=own_model
    )
    sample = views.evenly(dataset, known)
    return Plan(manifest, objective, dataset, questions, sample, backbone, parent, places)


def _with_absolute_paths(config: Config) -> Config:
    """So that the run can be used, and repeated, from any folder."""

    def absolute(name: str) -> str:
        return str(local_path(name).resolve()) if name else name

    is_folder = config.weights and local_path(config.weights).exists()
    return dataclasses.replace(
        config,
        source=absolute(config.source),
        photos=absolute(config.photos),
        init_from=absolute(config.init_from),
        weights=absolute(str(config.weights)) if is_folder else config.weights,
        plugin=tuple(absolute(name) if name.endswith(".py") else name for name in config.plugin),
    )


def _prepared(config: Config, places: Places, begun: Manifest | None) -> Prepared:
    where, reading = (config.dataset, config.source, places.data), config.reading
    if not begun:
        return loading.prepare(*where, **reading)
    source = _with_absolute_paths(config).source
    then = begun.config
    if (config.dataset, source, config.disjoint) == (then.dataset, then.source, then.disjoint):
        return loading.prepare_again(*where, begun.data, config.fold, **reading)
    return loading.prepare(*where, earlier=begun.data, **reading)


def _check_has_outfits(dataset: Dataset, config: Config) -> None:
    training = dataset.split("train")
    if not training:
        raise InputError(
            f"{config.source} has no training outfits. `evaluate --source` can still use it."
        )
    lacks_a_grade = dataset.labelled and len({outfit.label for outfit in training}) < 2
    if len(training) < 2 or not dataset.split("validation") or lacks_a_grade:
        raise InputError(_TOO_FEW)


def _validation_questions(dataset: Dataset) -> Questions:
    if not dataset.prepared.outfits:
        return make_questions(dataset, "validation", given=[])
    questions = make_questions(dataset, "validation")
    if len(set(questions.labels)) < 2:
        raise InputError(_TOO_FEW)
    return questions


def _suitable_framing(dataset: Dataset, items: np.ndarray) -> str:
    """Where backdrops are busy, as in a street, a crop might leave out the very item."""
    return "garment" if views.can_be_cut_out(dataset, items) else "squash"


def _first_backbone(config: Config, parent: Run | None, begun: Manifest | None) -> Any:
    if parent:
        return parent.backbone or parent.manifest.weights
    backbone = objects.make_backbone(config)
    name = str(config.weights)
    if name == "none":
        pixels = np.zeros((1, config.image_size, config.image_size, 3), np.uint8)
        return jax.device_get(jax.jit(backbone.init)(jax.random.key(config.seed), pixels))
    if not begun:
        weights.check_layout(backbone, name)
    elif begun.weights.startswith(f"{name}@"):
        return begun.weights
    return weights.pin(name) or weights.load(backbone, name)


def _file_digest(backbone: Any) -> str:
    return weights.file_digest(backbone) if isinstance(backbone, str) else ""


def _named_code(config: Config, objective: Objective) -> list[Any]:
    """The classes and functions that a training's names stand for."""
    return [
        objects.model_class(config.model),
        objects.backbone_class(str(config.backbone)),
        objects.make_sampler(objective.sampler),
        *(LOSSES[key] for key in objective.terms if isinstance(key, str)),
    ]
