"""A blank's candidates and their distances, without SATL and with it: SAT's Figs. 1 and 3.

python -m experiments.candidates --table=sat2 -- --source=DIR

It draws questions on which the two runs disagree, whichever is right, and counts both kinds.
"""

from typing import Any

from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from experiments.examined import Examined, examine, save
from experiments.setups import setups
from neural_stylist_jax.stylist.figures import GREEN, RED, show

_COUNT = flags.DEFINE_integer("count", 3, "How many questions.", lower_bound=1)
_ROWS = {"sat-nosatl": "Without SATL", "sat": "With SATL"}


def _draw_choice(panel: Any, examined: Examined, blank: runner.Result) -> None:
    distances = examined.distances(blank)
    row = panel.subplots(1, len(distances))
    for axes, item, distance in zip(row, blank["candidates"], distances, strict=True):
        chosen, right = distance == distances.min(), item == blank["answer"]
        frame = (GREEN if right else RED) if chosen else "black" if right else ""
        show(axes, examined.photo(item), f"d = {distance:.3f}", frame)


def main(shared: list[str]) -> None:
    runs = examine(setups(shared, list(_ROWS))[0], list(_ROWS))
    without, with_satl = (run.answers("fitb") for run in runs)
    gains = [b["credit"] - a["credit"] for a, b in zip(without, with_satl, strict=True)]
    disputed = [blank for blank, gain in zip(without, gains, strict=True) if gain] or without
    shown = disputed[:: max(len(disputed) // _COUNT.value, 1)][: _COUNT.value]

    figure = Figure(figsize=(5.2 * len(shown), 6.4), layout="constrained")
    panels: Any = figure.subfigures(3, len(shown), squeeze=False, wspace=0.06)
    for (given, *choices), blank in zip(panels.T, shown, strict=True):
        given.suptitle("Given")
        row = given.subplots(1, len(blank["items"]), squeeze=False)[0]
        for axes, item in zip(row, blank["items"], strict=True):
            show(axes, runs[0].photo(item), "")
        for panel, run, title in zip(choices, runs, _ROWS.values(), strict=True):
            panel.suptitle(title)
            _draw_choice(panel, run, blank)
    save(
        figure, "candidates", "a choice is green if right and red if not; a missed answer is black"
    )
    won, lost = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    print(f"Of {len(gains):,} questions, SATL wins {won:,} and loses {lost:,}.")


if __name__ == "__main__":
    runner.launch(main)
