"""The same search for every model, on validation, so that a comparison is fair.

python -m experiments.tune -- --source=DIR --backbone=resnet50
python -m experiments.compare --tuned -- --source=DIR --backbone=resnet50

All models start from one point and take the same steps: ten trainings each. A step keeps the best
of its trials and the point so far, by the mean of the validation figures. The winner is written as
a flagfile, which `train` takes too.
"""

from typing import Any

import numpy as np
from absl import flags

from data_builders.errors import InputError, unknown
from experiments import runner
from neural_stylist_jax.models import MODELS

Point = dict[str, float]  # Its width is a multiple of the model's default.

_START: Point = {
    "learning_rate": 3e-3,
    "weight_decay": 0.5,
    "dropout": 0.2,
    "epochs": 12,
    "width": 1,
    "batch_size": 128,
}
_STEPS: list[list[Point]] = [
    [{"learning_rate": 1e-3}, {"learning_rate": 1e-2}],
    [{"weight_decay": 0.1}, {"weight_decay": 2.0}],
    [{"dropout": 0.05}, {"dropout": 0.4}],
    [{"epochs": 24}],
    [{"width": 2}],
    # Every setting at once, in case noise has led the steps above astray.
    [dict(zip(_START, (6e-3, 0.1, 0.1, 20, 1, 256), strict=True))],
]

_FROZEN = [name for name, model in MODELS.items() if not model.recipe.get("finetune")]
_MODELS = flags.DEFINE_list(
    "only", _FROZEN, "The models to tune; by default all that train frozen."
)


def _flags(model: str, point: Point) -> list[str]:
    cls: Any = MODELS[model]
    values = point | {"width": point["width"] * cls.width}
    return [f"--model={model}"] + [
        f"--option={name}:{value}" if name in ("dropout", "width") else f"--{name}={value}"
        for name, value in values.items()
    ]


def _name(model: str, point: Point) -> str:
    return f"trials/{model}-{'-'.join(map(str, point.values()))}"


def main(shared: list[str]) -> None:
    models = _MODELS.value
    for model in set(models) - set(_FROZEN):
        raise unknown("model that trains frozen", model, _FROZEN)
    if runner.parsed(shared)["model"].present:
        raise InputError("name models with --only: leave out --model, also from flagfiles")
    best = dict.fromkeys(models, _START)
    figures = dict[str, dict[str, float]]()
    for changes in _STEPS:
        trials = {
            model: {_name(model, old | change): old | change for change in ({}, *changes)}
            for model, old in best.items()
        }
        jobs = {
            name: [*_flags(model, point), *shared]
            for model in models
            for name, point in trials[model].items()
            if name not in figures
        }
        figures |= {name: r["validation"] for name, r in runner.train_jobs(jobs).items()}
        for model, points in trials.items():
            best[model] = points[max(points, key=lambda n: np.mean(list(figures[n].values())))]
    rows = []
    for model, point in best.items():
        flagfile = runner.tuned_flagfile(model)
        flagfile.parent.mkdir(exist_ok=True)
        flagfile.write_text("".join(f"{flag}\n" for flag in _flags(model, point)))
        found = figures[_name(model, point)]
        rows.append([model, *point.values(), *(runner.spread([x]) for x in found.values())])
    runner.table(["Best on validation", *_START, *found], rows)


if __name__ == "__main__":
    runner.launch(main)
