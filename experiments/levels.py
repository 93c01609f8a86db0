"""Which pairs are at fault, at each level of the backbone: Neural Stylist's Figs. 14-16.

python -m experiments.levels --table=mlcc4 -- --source=DIR

A line's weight is the pair's blame at that level, in log odds, as `diagnose` measures it. For why
that is not the paper's own rule, see docs/models.md.
"""

import itertools
from typing import Any

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from data_builders.errors import InputError
from experiments import runner
from experiments.examined import examine, save
from experiments.setups import setups
from neural_stylist_jax.models.base import LEVELS
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.figures import GREEN, RED, show
from neural_stylist_jax.stylist.judging import Critic

_MODEL = flags.DEFINE_string(
    "model", "mlcc", "A model that reads all levels: mlcc, mcn or stylist."
)
_COUNT = flags.DEFINE_integer("count", 3, "How many outfits, each with an intruder.", lower_bound=1)


def _graph(axes: Any, worn: Clothes, blame: np.ndarray, largest: float, intruder: str) -> None:
    """The items on a ring. Red lines join pairs that harm the outfit, and green ones that help."""
    angles = 2 * np.pi * np.arange(len(worn)) / len(worn)
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    pairs = list(itertools.combinations(range(len(worn)), 2))
    for i, j in pairs:
        strength = abs(blame[i, j]) / largest
        style = {"linewidth": 0.5 + 7 * strength, "alpha": 0.25 + 0.75 * strength}
        axes.plot(*places[[i, j]].T, color=RED if blame[i, j] > 0 else GREEN, **style)
    worst = max(pairs, key=lambda pair: blame[pair])
    label = {"ha": "center", "va": "center", "bbox": {"color": "white", "pad": 1}}
    axes.text(*places[list(worst)].mean(0), f"{blame[worst]:.2f}", **label)
    side = min(0.75, 3 / len(worn))
    for entry, place in zip(worn.entries, places, strict=True):
        inset = axes.inset_axes([*(place - side / 2), side, side], transform=axes.transData)
        show(inset, entry.read(), "", "black" if entry.id == intruder else "")
    axes.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45), aspect="equal")
    axes.set_axis_off()


def main(shared: list[str]) -> None:
    rows = [_MODEL.value]
    (examined,) = examine(setups(shared, rows)[0], rows)
    if not set(LEVELS) <= set(examined.stylist.run.stand_ins.embeddings):
        raise InputError(f"{_MODEL.value} does not read all levels: try mlcc, mcn or stylist")
    spoiled = examined.answers("diagnosis")
    shown = spoiled[:: max(len(spoiled) // _COUNT.value, 1)][: _COUNT.value]
    figure = Figure(figsize=(3.4 * len(LEVELS), 3.6 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), len(LEVELS), squeeze=False)
    for row, question in zip(grid, shown, strict=True):
        worn = examined.stylist.wear(question["items"], examined.items)
        blames = Critic(examined.stylist.run).pairs_by_level(worn)
        largest = max(abs(np.triu(blames[level], 1)).max() for level in LEVELS) or 1.0
        for axes, level in zip(row, LEVELS, strict=True):
            _graph(axes, worn, blames[level], largest, question["answer"])
            axes.set_title(f"Level {level[-1]}")
    save(figure, "levels", "red pairs harm, green ones help, and the intruder is framed in black")


if __name__ == "__main__":
    runner.launch(main)
