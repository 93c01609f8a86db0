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
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.data import loading
from neural_stylist_jax.evaluation import answers
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.inference.stand_ins import collect
from neural_stylist_jax.recognition.familiarity import Familiarity
from neural_stylist_jax.recognition.phrases import Phrases, encode_lexicon
from neural_stylist_jax.recognition.recognizer import Examples, Recognizer
from neural_stylist_jax.runs.config import Config, Places
from neural_stylist_jax.runs.run import Manifest, Run, photo_keys
from neural_stylist_jax.training import loop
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
    folder, leader = Path(workdir).expanduser(), jax.process_index() == 0
    setup = Setup(config, places, Manifest.read(folder) if (folder / "run.json").exists() else None)
    for what, count in loading.losses(setup.dataset).items():
        print(f"Left out: {count:,} {what}", file=sys.stderr)
    if _finished(folder, setup.manifest):
        return Run.open(folder).validation
    form = FORMS[config.parallel](setup.step, jax.devices())
    phrases = _phrases(setup)  # Before the slow work, since it may need the hub.
    start = setup.first_state()

    def validate(state: State) -> dict[str, float]:
        scorer, needed = _scorer(setup, state), setup.questions.items
        items = scorer.embed(
            setup.features(_variables(state, "backbone"), needed), setup.types, needed
        )
        return _figures(setup, _calibrated(setup, scorer, items), items)

    with _claim(folder, setup.manifest) if leader else contextlib.nullcontext():
        best = loop.fit(setup.config, folder, form, setup.batcher, start, validate)
        run = _finish(setup, best, phrases)
        if leader:
            run.save(folder)
            shutil.rmtree(folder / "checkpoints", ignore_errors=True)
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices("finished")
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
    if setup.parent and setup.parent.recognizer:
        return setup.parent.recognizer.phrases
    if not setup.backbone.has_text:
        return None
    named, encoder = isinstance(setup.weights, str), None
    source = setup.weights if named else str(setup.config.weights)
    if named or Path(source).expanduser().exists():
        encoder = TextEncoder.find(source, setup.config.precision)
    if encoder:
        return encode_lexicon(encoder, setup.places.cache if named else None)
    print(
        f"SigLIP's text tower or its tokenizer, spiece.model, cannot be had from {source}."
        " This run will guess types less well, and refuse only blanks and noise.",
        file=sys.stderr,
    )
    return None


def _scorer(setup: Setup, state: State) -> Scorer:
    return Scorer(setup.manifest.network, _variables(state, "learner", "network"), {})


def _calibrated(setup: Setup, scorer: Scorer, items: Embedded) -> Scorer:
    labels = answers.labels_for(setup.questions, len(setup.manifest.levels))
    return scorer.calibrated(items, setup.questions.outfits, labels)


def _figures(setup: Setup, scorer: Scorer, items: Embedded) -> dict[str, float]:
    """AUC, with accuracy where outfits have labels and FITB where they have none."""
    questions = setup.questions
    found = answers.compatibility(scorer, items, questions).metrics
    if setup.dataset.labelled or not len(questions.blanks):
        return {name: found[name].value for name in ("auc", "accuracy")}
    filled = answers.fill_in_the_blank(scorer, items, questions, np.full(len(setup.types), True))
    return {"auc": found["auc"].value, "fitb": filled.metrics["fitb"].value}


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
    scorer = _calibrated(setup, scorer, items)
    groups = manifest.group_numbers(item.group for item in listed)
    stand_ins = collect(scorer, items, groups, worn, (len(manifest.groups), len(manifest.types)))
    seen = photo_keys(listed[n].photo for n in np.unique(setup.worn))
    seen = np.union1d(seen, setup.parent.seen if setup.parent else seen)
    backbone = None if isinstance(setup.weights, str) else setup.weights
    return Run(
        manifest,
        scorer,
        stand_ins,
        seen,
        _figures(setup, scorer, items),
        _variables(best, "backbone") if setup.config.finetune else backbone,
        recognizer,
    )
