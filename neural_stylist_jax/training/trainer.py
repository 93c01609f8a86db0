"""`train` and `repeat`: from a configuration to a finished run."""

import contextlib
import dataclasses
import functools
import math
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from data_builders.errors import InputError, unknown
from data_builders.messages import note, some
from data_builders.paths import local_path
from neural_stylist_jax.core import Weights, make_loss, make_state, make_step
from neural_stylist_jax.data import loading
from neural_stylist_jax.evaluation.metrics import CLEARLY
from neural_stylist_jax.runs.config import REPEATING, Config, Places
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training import finishing, hosts, starting, validation
from neural_stylist_jax.training.callbacks import Callback, progress_bar, scalar_log
from neural_stylist_jax.training.checkpoints import Checkpoint, Checkpoints
from neural_stylist_jax.training.custom import Custom, CustomMetric, Optimizer
from neural_stylist_jax.training.data import TrainingData
from neural_stylist_jax.training.lexicons import find_phrases
from neural_stylist_jax.training.loop import Loop
from neural_stylist_jax.training.optimizing import optimizer_for
from neural_stylist_jax.training.parallel import FORMS
from neural_stylist_jax.training.planning import Plan, make_plan
from neural_stylist_jax.training.workdir import claim, is_finished

__all__ = ["make_loop", "repeat", "train"]


def train(
    config: Config,
    workdir: Path | str,
    places: Places = Places(),
    *,
    terms: Mapping[Any, float] | None = None,
    optimizer: Optimizer | None = None,
    metrics: Mapping[str, CustomMetric] | None = None,
    callbacks: Sequence[Callback] | Callback = (),
) -> dict[str, float]:
    """Trains into `workdir`, or resumes there. A finished run is left as it is.

    `terms` are added to the objective. `optimizer` replaces the one that `config` describes.
    `metrics` are measured on validation, and `config.select` may name them.
    Returns the validation figures of the weights that were kept. A source with no outfits gives
    a starter run, which has none.
    """
    folder = local_path(workdir)
    custom = Custom(terms or {}, optimizer, metrics or {})
    callbacks = [callbacks] if callable(callbacks) else callbacks
    begun = Manifest.read(folder) if (folder / "run.json").exists() else None
    return _carry_out(make_plan(config, places, begun, custom), folder, custom, callbacks)


def repeat(
    run: Path | str, workdir: Path | str, places: Places = Places(), **changes: Any
) -> dict[str, float]:
    """Trains into `workdir` as `run` was trained, and refuses if its data or code has changed.

    `changes` may give another `seed`, or say where things now are: see `config.REPEATING`.
    """
    for name in changes:
        if name not in REPEATING:
            raise unknown("setting of repeat", name, REPEATING)
    original = Manifest.read(local_path(run))
    if original.config.plugin and not changes.get("plugin"):
        named = " ".join(shlex.quote(f"--plugin={name}") for name in original.config.plugin)
        raise InputError(f"{run} was trained with code that runs only if you name it: add {named}")
    if given := [name for name in original.code or () if name.startswith("train(")]:
        raise InputError(f"{run} was trained with {given[0]}: call train again, with the same")
    if original.config.init_from:  # It records its parent's weights, which are no setting.
        changes.setdefault("weights", None)
    plan = make_plan(dataclasses.replace(original.config, **changes), places, original)
    if differences := _reseeded(original, plan.manifest).differences(plan.manifest):
        raise InputError(f"{run} cannot be repeated: {'; '.join(differences)}")
    end = original.ended_early_at or math.inf
    return _carry_out(plan, local_path(workdir), Custom(), [lambda report: report.step >= end])


def _reseeded(original: Manifest, like: Manifest) -> Manifest:
    """With the other's seed, and so with its weights if those are random."""
    config = dataclasses.replace(original.config, seed=like.config.seed)
    weights = like.weights if config.weights == "none" else original.weights
    return dataclasses.replace(original, config=config, weights=weights)


def _carry_out(
    plan: Plan, folder: Path, custom: Custom, callbacks: Sequence[Callback]
) -> dict[str, float]:
    validation.selecting(plan, custom.metrics)  # Refuses an unknown metric before the slow work.
    for what, count in loading.left_out(plan.dataset, plan.questions.copies).items():
        print(f"Left out: {count:,} {what}", file=sys.stderr)
    if is_finished(folder, plan.manifest):
        return _reported(folder, _finished(folder, custom))

    # Before the slow work, since it may need the hub.
    phrases = find_phrases(plan.config, plan.backbone_weights, plan.parent, plan.places)
    data = TrainingData(plan)
    if not plan.manifest.trained:
        run = finishing.finish(data, starting.statistics_alone(data), phrases, {})
        if hosts.is_leader():
            with claim(folder, plan.manifest):
                run.save(folder)
        return run.validation
    loop, fresh = make_loop(data, folder / "checkpoints", custom)
    with claim(folder, plan.manifest) if hosts.is_leader() else contextlib.nullcontext():
        best, steps = _fit(loop, fresh, folder, callbacks)
        run = finishing.finish(data, best, phrases, custom.metrics)
        if hosts.is_leader():
            if steps < len(loop.batches):
                dataclasses.replace(plan.manifest, ended_early_at=steps).write(folder)
            run.save(folder)
            shutil.rmtree(loop.checkpoints.folder, ignore_errors=True)
    hosts.wait_for_all()
    return _reported(folder, run)


def make_loop(
    data: TrainingData, saves: Path, custom: Custom = Custom()
) -> tuple[Loop, Checkpoint]:
    """And the point from which a new training starts."""
    config, network = data.plan.config, data.plan.manifest.network
    form = FORMS[config.parallel](jax.devices())
    tuning = data.fine_tuning(form.axis_name)
    loss = make_loss(network, data.plan.objective, tuning)
    optimizer = optimizer_for(config, custom.optimizer, data.batches.epoch_ends)
    step = make_step(loss, optimizer, form.axis_name)
    state = jax.device_get(make_state(starting.first_weights(data, tuning), optimizer, config.seed))
    validate = functools.partial(validation.validate, data, network, metrics=custom.metrics)
    select = validation.selecting(data.plan, custom.metrics)
    loop = Loop(step, form, data.batches, validate, select, Checkpoints(saves), config.save_every)
    return loop, Checkpoint(state, state.weights)


def _fit(
    loop: Loop, fresh: Checkpoint, folder: Path, callbacks: Sequence[Callback]
) -> tuple[Weights, int]:
    if not hosts.is_leader():
        return loop.run(hosts.from_leader(fresh), callbacks)
    start = hosts.from_leader(loop.checkpoints.restore(fresh))
    done = int(start.state.step)
    with (
        loop.checkpoints,
        scalar_log(folder / "logs", done) as log,
        progress_bar(loop.batches.epochs, loop.batches.epochs_done(done)) as bar,
    ):
        return loop.run(start, [log, bar, *callbacks])


def _finished(folder: Path, custom: Custom) -> Run:
    """With a note where its figures are not those that this call would give."""
    run = Run.open(folder)
    if step := run.manifest.ended_early_at:
        note(folder, f"a callback ended this run at step {step:,}. To train on, use a new folder.")
    if absent := [name for name in custom.metrics if name not in run.validation]:
        note(folder, f"this run was finished without the metric {some(absent)}")
    return run


def _reported(folder: Path, run: Run) -> dict[str, float]:
    if run.evidence and run.evidence["auc"]["lead"] < CLEARLY and hosts.is_leader():
        near = "the starter's" if run.manifest.starter else "the base rate"
        note(
            folder,
            f"not clearly better than chance on validation, so its scores stay near {near}."
            " It needs more outfits of each grade, or more training.",
        )
    return run.validation
