"""`train` and `repeat`: from a configuration to a finished run."""

import contextlib
import dataclasses
import functools
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from data_builders.errors import InputError, unknown
from data_builders.messages import note
from data_builders.paths import local_path
from neural_stylist_jax.core import Weights, make_loss, make_state, make_step
from neural_stylist_jax.data import loading
from neural_stylist_jax.evaluation.metrics import CLEARLY
from neural_stylist_jax.runs.config import REPEATING, Config, Places
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training import finishing, hosts, starting, validation
from neural_stylist_jax.training.callbacks import Callback, progress_bar, scalar_log
from neural_stylist_jax.training.checkpoints import Checkpoints, Progress
from neural_stylist_jax.training.data import TrainingData
from neural_stylist_jax.training.extras import ExtraMetric, Extras, Optimizer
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
    metrics: Mapping[str, ExtraMetric] | None = None,
    callbacks: Sequence[Callback] = (),
) -> dict[str, float]:
    """Trains into `workdir`, or resumes there. A finished run is left as it is.

    `terms` are added to the objective. `optimizer` replaces the one that `config` describes.
    `metrics` are measured on validation, and `config.select` may name them.
    Returns the validation figures of the weights that were kept.
    """
    folder = local_path(workdir)
    extras = Extras(terms or {}, optimizer, metrics or {})
    begun = Manifest.read(folder) if (folder / "run.json").exists() else None
    return _carry_out(make_plan(config, places, begun, extras), folder, extras, callbacks)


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
    inherited: dict[str, Any] = {"weights": None} if original.config.init_from else {}
    plan = make_plan(dataclasses.replace(original.config, **inherited | changes), places, original)

    reseeded = dataclasses.replace(original.config, seed=plan.config.seed)
    expected = dataclasses.replace(original, config=reseeded)
    if plan.config.weights == "none":  # Random weights follow the seed.
        expected = dataclasses.replace(expected, weights=plan.manifest.weights)
    if differences := expected.differences(plan.manifest):
        raise InputError(f"{run} cannot be repeated: {'; '.join(differences)}")
    return _carry_out(plan, local_path(workdir), Extras(), ())


def _carry_out(
    plan: Plan, folder: Path, extras: Extras, callbacks: Sequence[Callback]
) -> dict[str, float]:
    validation.selecting(plan, extras.metrics)  # Refuses an unknown metric before the slow work.
    for what, count in loading.left_out(plan.dataset, plan.questions.copies).items():
        print(f"Left out: {count:,} {what}", file=sys.stderr)
    if is_finished(folder, plan.manifest):
        return _reported(folder, Run.open(folder))

    phrases = finishing.lexicon_phrases(plan)  # Before the slow work, since it may need the hub.
    data = TrainingData(plan)
    loop, fresh = make_loop(data, folder / "checkpoints", extras)
    with claim(folder, plan.manifest) if hosts.is_leader() else contextlib.nullcontext():
        best = _fit(loop, fresh, folder, callbacks)
        run = finishing.finish(data, best, phrases, extras.metrics)
        if hosts.is_leader():
            run.save(folder)
            shutil.rmtree(loop.checkpoints.folder, ignore_errors=True)
    hosts.wait_for_all()
    return _reported(folder, run)


def make_loop(data: TrainingData, saves: Path, extras: Extras = Extras()) -> tuple[Loop, Progress]:
    """And the progress of a training that has not begun."""
    config, network = data.plan.config, data.plan.manifest.network
    form = FORMS[config.parallel](jax.devices())
    tuning = starting.fine_tuning(data.plan, form.axis_name)
    loss = make_loss(network, data.plan.objective, tuning)
    optimizer = optimizer_for(config, extras.optimizer, data.batches.epoch_ends)
    step = make_step(loss, optimizer, form.axis_name)
    state = jax.device_get(make_state(starting.first_weights(data, tuning), optimizer, config.seed))
    validate = functools.partial(validation.validate, data, network, metrics=extras.metrics)
    select = validation.selecting(data.plan, extras.metrics)
    loop = Loop(step, form, data.batches, validate, select, Checkpoints(saves), config.save_every)
    return loop, Progress(state, state.weights)


def _fit(loop: Loop, fresh: Progress, folder: Path, callbacks: Sequence[Callback]) -> Weights:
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


def _reported(folder: Path, run: Run) -> dict[str, float]:
    if run.evidence and run.evidence["auc"]["lead"] < CLEARLY and hosts.is_leader():
        note(
            folder,
            "not clearly better than chance on validation, so its scores stay near the base rate."
            " It needs more outfits of each grade, or more training.",
        )
    return run.validation
