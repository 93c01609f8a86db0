"""Paired differences between runs, on the same questions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.evaluation.exam import Exam, metrics_of
from neural_stylist_jax.evaluation.metrics import Metric, paired_interval
from neural_stylist_jax.evaluation.results import Difference, RunComparison
from neural_stylist_jax.runs.arguments import typed
from neural_stylist_jax.runs.run import Run

__all__ = ["compare"]

Side = Path | str | Sequence[Path | str]  # A run's folder, or those of several seeds.


def compare(
    baseline: Side, *others: Side, weights: Path | str = "", **settings: Any
) -> list[RunComparison]:
    """Each of `others` against `baseline`. `settings` are as for `evaluate`.

    An outfit or a photo that any of the runs trained on counts as seen by all.
    """
    exam = typed(Exam(**settings))
    sides = [_folders(side) for side in (baseline, *others)]
    if not (others and all(sides)):
        raise InputError("compare needs two runs or more: a baseline, and then the others")
    runs = {folder: Run.open(folder, weights) for side in sides for folder in side}
    trained = np.concatenate([run.seen_outfits for run in runs.values()])
    seen = np.concatenate([run.seen for run in runs.values()])

    sheets = {folder: exam.sheet(run, trained) for folder, run in runs.items()}
    first = sides[0][0]
    for folder, sheet in sheets.items():
        if sheet.questions.records != sheets[first].questions.records:
            raise InputError(
                f"{first} and {folder} have different {exam.split} questions. Name one data set"
                " for both with --source, or one folder of --questions."
            )
    found = {name: metrics_of(exam.answers(run, sheets[name], seen)) for name, run in runs.items()}

    def differences(side: list[str]) -> dict[str, Difference]:
        both = _alike([found[folder] for folder in (*sides[0], *side)])
        theirs = both[: len(sides[0])]
        ours = both[len(sides[0]) :]
        return {
            name: _difference([run[name] for run in ours], [run[name] for run in theirs])
            for name in both[0]
        }

    return [
        {"split": exam.split, "baseline": sides[0], "runs": side, "metrics": differences(side)}
        for side in sides[1:]
    ]


def _folders(side: Side) -> list[str]:
    return [str(side)] if isinstance(side, str | os.PathLike) else list(map(str, side))


def _alike(runs: list[dict[str, Metric]]) -> list[dict[str, Metric]]:
    """The metrics that all the runs have. Unless all have three grades, two count."""
    if not all("binary_accuracy" in run for run in runs):
        runs = [run | _binary(run) for run in runs]
    shared = [name for name in runs[0] if all(name in run for run in runs)]
    return [{name: run[name] for name in shared} for run in runs]


def _binary(run: dict[str, Metric]) -> dict[str, Metric]:
    return {name.removeprefix("binary_"): x for name, x in run.items() if "binary_" in name}


def _difference(ours: list[Metric], theirs: list[Metric]) -> Difference:
    value, baseline = (float(np.mean([m.value for m in side])) for side in (ours, theirs))
    return {
        "baseline": baseline,
        "value": value,
        "difference": value - baseline,
        "interval": paired_interval(ours, theirs),
        "count": len(ours[0].clusters),
    }
