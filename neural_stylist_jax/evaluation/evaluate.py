"""Tests a finished run on its own data or on other data."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_builders.errors import InputError, unknown
from data_builders.item_table import type_name
from data_builders.messages import note
from data_builders.paths import local_path
from data_builders.prepared import find_prepared
from data_builders.question_files import KINDS, read_questions
from neural_stylist_jax.data import loading, restaging, views
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.sampling import SAMPLERS
from neural_stylist_jax.evaluation import answers
from neural_stylist_jax.evaluation.questions import Questions, make_questions
from neural_stylist_jax.inference import blame, calibration
from neural_stylist_jax.inference.scoring import Embedded
from neural_stylist_jax.runs import storage
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run, photo_keys

__all__ = ["embed_items", "evaluate", "open_data"]


def open_data(
    run: Run, places: Places, dataset: str = "", source: str = "", **options: Any
) -> Dataset:
    """The named data; or else the run's own, from its source or from the prepared copy."""
    config, fingerprint = run.manifest.config, run.manifest.data
    if dataset or source:
        name = dataset or config.dataset
        if name == config.dataset and config.disjoint:  # Moved data must keep its splits.
            options["disjoint"] = True
        prepared = loading.prepare(name, source, places.data, **options)
    else:
        if options.get("disjoint") and not config.disjoint:
            raise InputError("this run was not trained with --disjoint, so it has seen those items")
        gone = config.source and not Path(config.source).exists()
        if gone and not find_prepared(places.data, fingerprint):
            raise InputError(
                f"the run's data is no longer in {config.source}. Say where with --source."
            )
        reading = config.reading | {name: value for name, value in options.items() if value}
        prepared = loading.prepare_again(
            config.dataset, config.source, places.data, fingerprint, **reading
        )
        if prepared.fingerprint != fingerprint:
            raise InputError(
                f"{config.source or config.dataset} has changed since this run was trained."
                " To test on it as it is now, name it with --dataset and --source."
            )
    fold = config.fold if prepared.fingerprint == fingerprint else -1
    return Dataset(prepared, fold, run.seen_outfits.tolist())


def embed_items(
    run: Run,
    dataset: Dataset,
    needed: np.ndarray,
    places: Places,
    type_map: Mapping[str, str] | None = None,
    restage: str = "",
) -> Embedded:
    """The data set's items as the run sees them. Only the `needed` are encoded."""
    renamed = {type_name(old): type_name(new) for old, new in (type_map or {}).items()}
    present = dict.fromkeys(item.type for item in dataset.items)
    for name in renamed:
        if name not in present:
            raise unknown("type", name, present, "--type_map")
    types, names = np.zeros(len(dataset.items), np.int32), [dataset.items[n].type for n in needed]
    try:
        types[needed] = run.manifest.type_numbers([renamed.get(name, name) for name in names])
    except InputError as error:
        raise InputError(
            f"{error} Map the data's types to these with --type_map=theirs:ours."
        ) from None
    photos = dataset.photos(needed)
    if restage:
        if not views.can_be_cut_out(dataset, needed):
            note("--restage", "most backdrops are not plain, so only margins and light change")
        photos = [views.restaged(photo, restage, "test") for photo in photos]
    rows = loading.encode_items(photos, needed, len(types), run.encoder, places.cache)
    return run.embed(rows, types, needed)


def evaluate(
    workdir: Path | str,
    *,
    split: str = "test",
    questions: str = "",
    question_seed: int | None = None,
    negatives: str = "all",
    type_map: Mapping[str, str] | None = None,
    aspect: str = "overall",
    rule: str = "integrated",
    retrieval: bool = False,
    restage: str = "",
    predictions: str = "",
    places: Places = Places(),
    weights: str = "",
    dataset: str = "",
    source: str = "",
    photos: str = "",
    fetch: bool = False,
    column_map: Sequence[str] = (),
    skip_missing: bool = False,
    disjoint: bool = False,
) -> dict[str, Any]:
    """Each metric from 0 to 1, and under `details` its chance level, interval and count.

    `restage` shows every photo in another view: `crop`, `white` or `home`.
    The arguments from `dataset` on name other data than the run's own, as in `Config`.
    """
    run = Run.open(workdir, weights)
    manifest, scorer = run.manifest, run.scorer
    scorer.check_aspect(aspect)
    if restage and restage not in restaging.VIEWS:
        raise unknown("view", restage, restaging.VIEWS)
    if retrieval and not scorer.has_pair_space:
        raise InputError(
            f"--retrieval needs a model with a pair space, and {manifest.config.model} has none"
        )
    if negatives not in SAMPLERS:
        raise unknown("kind of negatives", negatives, SAMPLERS)
    if questions and (question_seed is not None or negatives != "all"):
        raise InputError("--questions are fixed: leave out --question_seed and --negatives")
    target = local_path(predictions)
    data = open_data(
        run,
        places,
        dataset,
        source,
        photos=photos,
        fetch=fetch,
        column_map=column_map,
        skip_missing=skip_missing,
        disjoint=disjoint,
    )
    if data.labelled and negatives != "all":
        raise InputError("--negatives is for data without labels: this is judged by its own")
    given = read_questions(local_path(questions), split, data.number) if questions else None
    if given == []:
        raise InputError(
            f"{questions} holds none of {', '.join(f'{kind}.jsonl' for kind in KINDS)}"
        )
    # Fixed questions have negatives of their own, so asking for another kind redraws them.
    seed = (question_seed or 0) if negatives != "all" else question_seed
    asked = make_questions(data, split, given=given, seed=seed, negatives=negatives)

    needed = asked.items
    if retrieval:  # The split's own items come first in a pool.
        needed = np.concatenate([needed, np.setdiff1d(data.positives("train"), [-1, *needed])])
    items = embed_items(run, data, needed, places, type_map, restage)

    found = {}
    if len(asked.outfits):
        found["compatibility"] = answers.compatibility(scorer, items, asked, aspect)
    if len(asked.blanks):
        seen = np.isin(photo_keys(item.photo for item in data.items), run.seen)
        found["fitb"] = answers.fill_in_the_blank(scorer, items, asked, seen, aspect)
        if retrieval:
            ranked = answers.retrieval(scorer, items, asked, data.pools, needed)
            found["fitb"].metrics.update(ranked.metrics)
            found["fitb"].details.update(ranked.details)
    if len(asked.spoiled):
        groups = manifest.group_numbers(item.group for item in data.items)[asked.spoiled[:, 0]]
        blame_by = functools.partial(
            blame.blame, scorer, run.stand_ins, items, asked.spoiled, groups, rule=rule
        )
        levels, factors = blame_by(aspect), None
        if aspect == "overall" and all(question.factor for question in asked.records["diagnosis"]):
            factors = blame.factors(
                levels, blame_by("color") if "color" in scorer.calibration else None
            )
        found["diagnosis"] = answers.diagnosis(levels, factors, asked)
    if predictions:
        _write(target, asked, found)
    heading = {"split": split, "restage": restage or None}
    return heading | _report(asked, found) | {"left_out": loading.losses(data, asked.copies)}


def _report(asked: Questions, found: dict[str, answers.Answers]) -> dict[str, Any]:
    metrics = {name: metric for part in found.values() for name, metric in part.metrics.items()}
    report: dict[str, Any] = dict.fromkeys(("auc", "accuracy", "fitb", "culprit"))
    report |= {name: metric.value for name, metric in metrics.items()}
    if "compatibility" in found:
        chances = found["compatibility"].details["probabilities"]
        if chances.shape[1] <= len(asked.levels):
            labels = answers.labels_for(asked, chances.shape[1])
            report["calibration_error"] = calibration.expected_error(chances, labels)
    if "recall@10" in metrics:
        report["mean_pool"] = float(found["fitb"].details["pool"].mean())
    return report | {"details": {name: metric.details() for name, metric in metrics.items()}}


def _write(path: Path, asked: Questions, found: dict[str, answers.Answers]) -> None:
    lines = []
    for kind, (_, details) in found.items():
        for n, question in enumerate(asked.records[kind]):
            record = {key: value for key, value in question._asdict().items() if value}
            for key, x in details.items():
                record[key] = (
                    x[n][~np.isnan(x[n])].tolist() if x.ndim > 1 else x[n : n + 1].tolist()[0]
                )
            lines.append(json.dumps(record) + "\n")
    storage.write_text(path, "".join(lines))
