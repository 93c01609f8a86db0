"""`prepare`, `train`, `repeat`, `evaluate` and `compare`. Each imports only what it needs."""

from typing import Any

from absl.flags import FlagValues

from data_builders.errors import InputError
from data_builders.paths import local_path
from neural_stylist_jax.cli import cluster, flags, printing
from neural_stylist_jax.runs.config import READING_ITEMS, REPEATING, listed, name_values

__all__ = ["run"]

_READING = (*READING_ITEMS, "disjoint")
_EXAM = ("split", "questions", "question_seed", "aspect", "rule", "retrieval", "restage", "source")


def run(name: str, values: FlagValues, rest: list[str]) -> None:
    commands = {
        "prepare": _prepare,
        "train": _train,
        "repeat": _repeat,
        "evaluate": _evaluate,
        "compare": _compare,
    }
    commands[name](values, rest)


def _prepare(values: FlagValues, rest: list[str]) -> None:
    from neural_stylist_jax.data import loading

    reading = flags.named(values, _READING)
    dataset = loading.load(values.dataset, values.source, flags.places(values).data, **reading)
    printing.emit(loading.summary(dataset), values.json, printing.prepared)


def _report_training(values: FlagValues) -> None:
    from neural_stylist_jax.runs.run import Run
    from neural_stylist_jax.training import hosts

    if hosts.is_leader():
        run = Run.open(values.workdir)
        result = {"workdir": values.workdir, "validation": run.validation, "details": run.evidence}
        if run.manifest.trained:
            printing.emit(result, values.json, printing.trained)
        else:
            printing.emit(result | {"caveat": run.caveat}, values.json, printing.started)


def _train(values: FlagValues, rest: list[str]) -> None:
    cluster.join(values)
    from neural_stylist_jax.training.trainer import train

    train(flags.config(values), values.workdir, flags.places(values))
    _report_training(values)


def _repeat(values: FlagValues, rest: list[str]) -> None:
    if len(rest) != 1:
        raise InputError("repeat needs one run to repeat, as in: repeat runs/first --workdir=NEW")
    cluster.join(values)
    from neural_stylist_jax.training.trainer import repeat

    changes = flags.settings(values, [name for name in REPEATING if values[name].present])
    repeat(rest[0], values.workdir, flags.places(values), **changes)
    _report_training(values)


def _exam(values: FlagValues) -> dict[str, Any]:
    return flags.named(values, (*_EXAM, *_READING)) | {
        "dataset": values.dataset if values["dataset"].present else "",
        "weights": values.weights or "",
        "negatives": values.negatives or "all",
        "type_map": dict(name_values("type_map", values.type_map)),
        "places": flags.places(values),
    }


def _evaluate(values: FlagValues, rest: list[str]) -> None:
    from neural_stylist_jax.evaluation.evaluate import evaluate

    result = evaluate(values.workdir, predictions=values.predictions, **_exam(values))
    printing.emit(result, values.json, printing.metrics)


def _compare(values: FlagValues, rest: list[str]) -> None:
    from neural_stylist_jax.evaluation.comparison import compare

    if len(rest) < 2:
        raise InputError("compare needs two runs or more, as in: compare runs/first runs/second")
    # A folder may have a comma in its name.
    sides = [[text] if local_path(text).exists() else listed(text) for text in rest]
    for comparison in compare(*sides, **_exam(values)):
        printing.emit(comparison, values.json, printing.comparison)
