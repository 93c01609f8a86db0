"""`train`: from a configuration to a finished run."""

import contextlib
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jax.experimental import multihost_utils

from data_builders.errors import InputError
from data_builders.messages import note
from data_builders.paths import local_path
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.data import loading
from neural_stylist_jax.evaluation.metrics import CLEARLY
from neural_stylist_jax.inference.scoring import Scorer
from neural_stylist_jax.inference.stand_ins import collect
from neural_stylist_jax.recognition.familiarity import Familiarity
from neural_stylist_jax.recognition.phrases import Phrases, encode_lexicon
from neural_stylist_jax.recognition.recognizer import Examples, Recognizer
from neural_stylist_jax.runs.config import Config, Places
from neural_stylist_jax.runs.run import Manifest, Run, photo_keys
from neural_stylist_jax.training import loop, validation
from neural_stylist_jax.training.parallel import FORMS
from neural_stylist_jax.training.setup import Setup
from neural_stylist_jax.training.step import State

__all__ = ["train"]

_STAND_IN_POOL = 20_000  # Wearings to choose stand-ins from.
_REFERENCES = 4096  # Training items to compare a new photo with.


def train(config: Config, workdir: Path | str, places: Places = Places()) -> dict[str, float]:
    """Trains into `workdir`, or resumes there. A finished run is left as it is.

    Returns the validation figures of the weights that were kept.
    """
    folder, leader = local_path(workdir), jax.process_index() == 0
    setup = Setup(config, places, Manifest.read(folder) if (folder / "run.json").exists() else None)
    for what, count in loading.losses(setup.dataset, setup.questions.copies).items():
        print(f"Left out: {count:,} {what}", file=sys.stderr)
    if _finished(folder, setup.manifest):
        return _reported(folder, Run.open(folder))
    form = FORMS[config.parallel](setup.step, jax.devices())
    phrases = _phrases(setup)  # Before the slow work, since it may need the hub.
    start = setup.first_state()

    def validate(state: State) -> dict[str, float]:
        scorer, needed = _scorer(setup, state), setup.questions.items
        items = scorer.embed(
            setup.features(_variables(state, "backbone"), needed), setup.types, needed
        )
        found = validation.measure(setup, validation.calibrated(setup, scorer, items), items)
        return {name: metric.value for name, metric in found.items()}

    with _claim(folder, setup.manifest) if leader else contextlib.nullcontext():
        best = loop.fit(setup.config, folder, form, setup.batcher, start, validate)
        run = _finish(setup, best, phrases)
        if leader:
            run.save(folder)
            shutil.rmtree(folder / "checkpoints", ignore_errors=True)
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices("finished")
    return _reported(folder, run)


def _reported(folder: Path, run: Run) -> dict[str, float]:
    if run.evidence and run.evidence["auc"]["lead"] < CLEARLY and jax.process_index() == 0:
        note(
            folder,
            "not clearly better than chance on validation, so its scores stay near the base rate."
            " It needs more outfits of each level, or more training.",
        )
    return run.validation


def _finished(folder: Path, manifest: Manifest) -> bool:
    """Refuses a folder that holds anything but this very training."""
    names = {path.name for path in folder.glob("*") if not path.name.startswith(".")}
    if "run.json" in names:
        if differences := Manifest.read(folder).differences(manifest):
            raise InputError(
                f"{folder} holds another training: {'; '.join(differences)}."
                " Use a new --workdir, with --init_from to start from this one."
            )
    elif names:
        raise InputError(f"{folder} holds files but no run. Use a new or empty --workdir.")
    return "model" in names


@contextlib.contextmanager
def _claim(folder: Path, manifest: Manifest) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is training in {folder}") from None
    try:
        if _finished(folder, manifest):
            raise InputError(f"another process has just finished training in {folder}")
        manifest.write(folder)
        yield
    finally:
        lock.release()


def _variables(state: State, *path: str) -> dict[str, Any]:
    params, stats = state.params, state.stats
    for name in path:
        params, stats = params.get(name, {}), stats.get(name, {})
    return {"params": params, "batch_stats": stats}


def _phrases(setup: Setup) -> Phrases | None:
    """The lexicon's vectors, if the backbone has a text tower."""
    inherited = setup.parent.recognizer if setup.parent else None
    if inherited and inherited.phrases:
        return inherited.phrases
    if not setup.backbone.has_text:
        return None
    pinned = isinstance(setup.weights, str)
    source, encoder = setup.weights if pinned else str(setup.config.weights), None
    # A parent's source of weights may be gone, and random weights have none.
    with contextlib.suppress(InputError) if setup.parent else contextlib.nullcontext():
        encoder = None if source == "none" else TextEncoder.find(source, setup.config.precision)
    if encoder:
        return encode_lexicon(encoder, setup.places.cache if pinned else None)
    note(
        source,
        "SigLIP's text tower or its tokenizer, spiece.model, cannot be had. This run will guess"
        " types less well, and refuse only blanks and noise. To have them, stop now, and train"
        " where the hub can be reached or with both files in a --weights folder.",
    )
    return None


def _scorer(setup: Setup, state: State) -> Scorer:
    return Scorer(setup.manifest.network, _variables(state, "learner", "network"), {})


def _finish(setup: Setup, best: State, phrases: Phrases | None) -> Run:
    manifest, listed = setup.manifest, setup.dataset.items
    worn = np.random.default_rng(0).permutation(setup.worn)[:_STAND_IN_POOL]
    needed, references = np.union1d(worn, setup.questions.items), setup.sample[:_REFERENCES]
    view_rows, restaged = setup.view_rows[:_REFERENCES], setup.restaged[:_REFERENCES]
    encoded = np.unique(np.concatenate([needed, references, view_rows]))
    rows, scorer = setup.features(_variables(best, "backbone"), encoded), _scorer(setup, best)
    photos = Examples(rows.subset(references), setup.types[references])
    views = Examples(rows.subset(view_rows), setup.types[restaged])
    recognizer = Recognizer.fit(scorer, photos, views, phrases)
    embedder = Familiarity(scorer, recognizer.references) if setup.config.views else scorer
    items = embedder.embed(rows, setup.types, needed)
    scorer = validation.tempered(setup, validation.calibrated(setup, scorer, items), items)
    found = validation.measure(setup, scorer, items)
    evidence = {name: metric.details() for name, metric in found.items()}
    evidence["auc"]["lead"] = found["auc"].lead
    groups = manifest.group_numbers(item.group for item in listed)
    stand_ins = collect(scorer, items, groups, worn, (len(manifest.groups), len(manifest.types)))
    seen = photo_keys(listed[n].photo for n in np.unique(setup.worn))
    seen_outfits = setup.dataset.training_keys
    if setup.parent:
        seen = np.union1d(seen, setup.parent.seen)
        seen_outfits = np.union1d(seen_outfits, setup.parent.seen_outfits)
    backbone = None if isinstance(setup.weights, str) else setup.weights
    return Run(
        manifest,
        scorer,
        stand_ins,
        seen,
        {name: metric.value for name, metric in found.items()},
        _variables(best, "backbone") if setup.config.finetune else backbone,
        recognizer,
        seen_outfits,
        evidence,
    )
