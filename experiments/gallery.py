"""Outfits laid out by score: Neural Stylist's Figs. 6 and 7.

python -m experiments.gallery --table=mlcc3 -- --source=DIR
"""

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from experiments.examined import examine, save
from experiments.setups import setups
from neural_stylist_jax.stylist.figures import show

_MODEL = flags.DEFINE_string("model", "mlcc", "The model that scores them.")
_COUNT = flags.DEFINE_integer(
    "count", 10, "How many outfits, from the worst to the best.", lower_bound=2
)


def main(shared: list[str]) -> None:
    rows = [_MODEL.value]
    (examined,) = examine(setups(shared, rows)[0], rows)
    answers = examined.answers("compatibility")
    scores = np.array([answer["score"] for answer in answers])
    shown = [
        answers[abs(scores - target).argmin()]
        for target in np.linspace(scores.min(), scores.max(), _COUNT.value)
    ]
    height = max(len(answer["items"]) for answer in shown)
    figure = Figure(figsize=(1.3 * len(shown), 1.3 * height + 0.7), layout="constrained")
    for column, answer in enumerate(shown):
        for row, item in enumerate(answer["items"]):
            axes = figure.add_subplot(height, len(shown), row * len(shown) + column + 1)
            show(axes, examined.photo(item), "")
            if row == 0:
                axes.set_title(f"{answer['score']:.2f}\n{answer['answer']}", size=9)
    save(figure, "gallery", "each outfit under its score and its true grade")


if __name__ == "__main__":
    runner.launch(main)
