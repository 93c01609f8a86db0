"""A repair step by step, overall and by colour: Neural Stylist's Figs. 10-13.

python -m experiments.steps --table=mlcc3 -- --source=DIR

As in Algorithm 1, any item may be replaced, by items of the same split.
"""

from collections.abc import Iterator
from typing import Any

from absl import flags
from matplotlib.figure import Figure

from data_builders.errors import InputError
from experiments import runner
from experiments.examined import Examined, examine, save
from experiments.setups import setups
from neural_stylist_jax.stylist.figures import GREEN, RED, show

_MODEL = flags.DEFINE_string("model", "mlcc", "The model that repairs it.")
_RANK = flags.DEFINE_integer("rank", 0, "Which outfit: 0 is the lowest scored.", lower_bound=0)


def _stages(examined: Examined, outfit: list[str], aspect: str) -> Iterator[list[str]]:
    """The outfit as it is, and after each swap."""
    yield outfit
    repair = examined.stylist.recommend(
        outfit, examined.items, aspect=aspect, max_swaps=len(outfit)
    )
    for swap in repair["swaps"]:
        yield (outfit := [swap["add"] if item == swap["remove"] else item for item in outfit])


def _draw(panels: Any, examined: Examined, stages: list[list[str]], aspect: str) -> None:
    for n, (panel, outfit) in enumerate(zip(panels, stages, strict=False)):
        chances = examined.stylist.score(outfit, examined.items, aspect=aspect)["probabilities"]
        grades = ", ".join(f"{grade} {chance:.0%}" for grade, chance in chances.items())
        panel.suptitle(f"{aspect.capitalize()}, step {n}: {grades}", size=11)
        before, after = stages[max(n - 1, 0)], stages[min(n + 1, len(stages) - 1)]
        for axes, item in zip(panel.subplots(1, len(outfit)), outfit, strict=True):
            if item not in before:
                show(axes, examined.photo(item), "new", GREEN)
            elif item not in after:
                show(axes, examined.photo(item), "goes next", RED)
            else:
                show(axes, examined.photo(item), " ")


def main(shared: list[str]) -> None:
    rows = [_MODEL.value]
    (examined,) = examine(setups(shared, rows)[0], rows)
    worst_first = sorted(examined.answers("compatibility"), key=lambda answer: answer["score"])
    if _RANK.value >= len(worst_first):
        raise InputError(f"--rank must be under {len(worst_first)}, the number of outfits")
    chosen, calibrated = worst_first[_RANK.value], examined.stylist.run.scorer.calibration
    aspects = [aspect for aspect in ("overall", "color") if aspect in calibrated]
    repairs = [list(_stages(examined, chosen["items"], aspect)) for aspect in aspects]
    height, width = max(map(len, repairs)), max(1.3 * len(chosen["items"]), 5) * len(aspects)
    figure = Figure(figsize=(width, 2.1 * height), layout="constrained")
    panels: Any = figure.subfigures(height, len(aspects), squeeze=False, wspace=0.06)
    for column, stages, aspect in zip(panels.T, repairs, aspects, strict=True):
        _draw(column, examined, stages, aspect)
    save(figure, "steps", f"the repair of an outfit whose true grade is {chosen['answer']}")


if __name__ == "__main__":
    runner.launch(main)
