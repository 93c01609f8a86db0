"""`prepare`, `train` and `evaluate`. Each imports only what it needs."""

from absl.flags import FlagValues

from neural_stylist_jax.cli import flags, printing
from neural_stylist_jax.runs.config import READING, name_values

__all__ = ["run"]


def run(name: str, values: FlagValues, rest: list[str]) -> None:
    {"prepare": _prepare, "train": _train, "evaluate": _evaluate}[name](values)


def _prepare(values: FlagValues) -> None:
    from neural_stylist_jax.data import loading

    dataset = loading.load(
        values.dataset, values.source, flags.places(values).data, **flags.named(values, READING)
    )
    printing.emit(loading.summary(dataset), values.json, printing.prepared)


def _train(values: FlagValues) -> None:
    import jax

    if values.distributed or values.coordinator:
        jax.distributed.initialize(values.coordinator or None, values.processes, values.process_id)
    from neural_stylist_jax.runs.run import Run
    from neural_stylist_jax.training.trainer import train

    validation = train(flags.config(values), values.workdir, flags.places(values))
    if jax.process_index() == 0:
        details = Run.open(values.workdir).evidence
        result = {"workdir": values.workdir, "validation": validation, "details": details}
        printing.emit(result, values.json, printing.trained)


def _evaluate(values: FlagValues) -> None:
    from neural_stylist_jax.evaluation.evaluate import evaluate

    names = (
        "split",
        "questions",
        "question_seed",
        "aspect",
        "rule",
        "retrieval",
        "restage",
        "predictions",
        "source",
    )
    result = evaluate(
        values.workdir,
        dataset=values.dataset if values["dataset"].present else "",
        weights=values.weights or "",
        negatives=values.negatives or "all",
        type_map=dict(name_values("type_map", values.type_map)),
        places=flags.places(values),
        **flags.named(values, (*names, *READING)),
    )
    printing.emit(result, values.json, printing.metrics)
