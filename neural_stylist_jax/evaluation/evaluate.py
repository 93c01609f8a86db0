"""Tests a finished run on its own data or on other data."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from data_builders.paths import output_path
from neural_stylist_jax.data import loading
from neural_stylist_jax.evaluation.answers import Answers, labels_for
from neural_stylist_jax.evaluation.exam import Exam, metrics_of
from neural_stylist_jax.evaluation.questions import Questions
from neural_stylist_jax.evaluation.results import Evaluation
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.runs.arguments import typed
from neural_stylist_jax.runs.run import Run

__all__ = ["evaluate"]

_PREDICTION = rb'\A\{.*"kind": "(compatibility|fitb|diagnosis)", "split": '  # A first line.


def evaluate(
    workdir: Path | str, *, predictions: Path | str = "", weights: Path | str = "", **settings: Any
) -> Evaluation:
    """Each metric from 0 to 1, and under `details` its chance level, interval and count.

    `predictions` is a file for every answer. `settings` are the command's other flags, such as
    `split` and `restage`, and `places`: the fields of `Exam`.
    """
    exam = typed(Exam(**settings))
    target = output_path(predictions, "predictions", _PREDICTION)
    run = Run.open(workdir, weights)
    sheet = exam.sheet(run)
    found = exam.answers(run, sheet)
    if predictions:
        lines = (json.dumps(record) + "\n" for record in _predictions(sheet.questions, found))
        target.write_text("".join(lines), "utf-8")  # In place, since it may be a pipe.
    report = {
        "split": exam.split,
        "restage": exam.restage or None,
        **_figures(sheet.questions, found),
        "details": {name: metric.details() for name, metric in metrics_of(found).items()},
        "left_out": loading.left_out(sheet.dataset, sheet.questions.copies),
    }
    return cast(Evaluation, report)


def _figures(asked: Questions, found: dict[str, Answers]) -> dict[str, float | None]:
    figures: dict[str, float | None] = dict.fromkeys(("auc", "accuracy", "fitb", "culprit"))
    figures |= {name: metric.value for name, metric in metrics_of(found).items()}
    if "compatibility" in found:
        chances = found["compatibility"].details["probabilities"]
        if chances.shape[1] <= len(asked.grades):
            labels = labels_for(asked, chances.shape[1])
            figures["calibration_error"] = calibration.expected_error(chances, labels)
    if "recall@10" in figures:
        figures["mean_pool"] = float(found["fitb"].details["pool"].mean())
    return figures


def _predictions(asked: Questions, found: dict[str, Answers]) -> Iterator[dict[str, Any]]:
    for kind, (_, details) in found.items():
        for n, question in enumerate(asked.records[kind]):
            record: dict[str, Any] = {"outfit_id": asked.outfit_ids[kind][n]}
            record |= {key: value for key, value in question._asdict().items() if value}
            yield record | {key: _without_padding(x[n]).tolist() for key, x in details.items()}


def _without_padding(row: np.ndarray) -> np.ndarray:
    return row[~np.isnan(row)] if row.ndim else row
