"""Outfits laid out by score: Neural Stylist's Figs. 6 and 7.

python -m experiments.gallery --model=mlcc -- --dataset=evaluation3 --source=DIR
"""

import json
from pathlib import Path

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from neural_stylist_jax.evaluation.data import open_data
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist.figures import save, show

_MODEL = flags.DEFINE_string("model", "mlcc", "The model that scores them.")
_COUNT = flags.DEFINE_integer(
    "count", 10, "How many outfits, from the worst to the best.", lower_bound=2
)


def main(shared: list[str]) -> None:
    (result,) = runner.run_jobs(
        {f"{_MODEL.value}.0": [*shared, f"--model={_MODEL.value}"]}
    ).values()
    dataset = open_data(Run.open(result["workdir"]), runner.places(shared))
    answers = [
        a
        for a in map(json.loads, result["predictions"].read_text().splitlines())
        if a["kind"] == "compatibility"
    ]
    scores = np.array([answer["score"] for answer in answers])
    shown = [
        answers[abs(scores - target).argmin()]
        for target in np.linspace(scores.min(), scores.max(), _COUNT.value)
    ]
    height = max(len(answer["items"]) for answer in shown)
    figure = Figure(figsize=(1.3 * len(shown), 1.3 * height + 0.7), layout="constrained")
    for column, answer in enumerate(shown):
        for row, photo in enumerate(
            dataset.photos(dataset.number[item] for item in answer["items"])
        ):
            axes = figure.add_subplot(height, len(shown), row * len(shown) + column + 1)
            show(axes, photo.read(), "")
            if row == 0:
                axes.set_title(f"{answer['score']:.2f}\n{answer['answer']}", size=9)
    save(figure, path := Path(runner.OUT.value) / "gallery.png")
    print(f"Drawn in {path}, each outfit under its score and its true grade")


if __name__ == "__main__":
    runner.launch(main)
