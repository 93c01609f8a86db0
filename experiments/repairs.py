"""Are repairs real? Repairs a catalogue's diagnosis questions, whose intruders are known.

python -m experiments.repairs --workdir=RUN --source=CATALOGUE --split=validation
"""

import collections
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from matplotlib.figure import Figure
from tqdm import tqdm

from data_builders.question_files import read_questions
from experiments import runner
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.figures import save, show

_WORKDIR = flags.DEFINE_string("workdir", None, "The run.")
_SOURCE = flags.DEFINE_string("source", None, "A catalogue with questions.")
_COUNT = flags.DEFINE_integer("count", 600, "How many questions to sample.")
_SHOWN = 20


def main(shared: list[str]) -> None:
    stylist = Stylist.load(_WORKDIR.value or "", cache_dir=runner.places(shared).cache)
    source = Path(_SOURCE.value or "")
    items, split = stylist.index(source / "items.csv"), runner.SPLIT.value
    asked = [
        q
        for q in read_questions(source / "questions" / split, split, items.number)
        if q.kind == "diagnosis"
    ]
    asked = [asked[n] for n in np.random.default_rng(0).permutation(len(asked))[: _COUNT.value]]
    repairs = [
        stylist.recommend(question.items, items)["swaps"] for question in tqdm(asked, "Repairing")
    ]
    swapped = [(question, swaps) for question, swaps in zip(asked, repairs, strict=True) if swaps]
    offered = collections.Counter(swap["add"] for swaps in repairs for swap in swaps)

    shares: dict[str, Any] = {
        "Swaps nothing": 1 - len(swapped) / len(asked),
        "Removes the intruder, of all questions": sum(
            q.answer in [s["remove"] for s in swaps] for q, swaps in swapped
        )
        / len(asked),
        "Removes it first, of those with a swap": np.mean(
            [q.answer == swaps[0]["remove"] for q, swaps in swapped]
        ),
        "Chance of that": np.mean([1 / len(q.items) for q, _ in swapped]),
        f"Different items among the {offered.total()} offered": len(offered) / offered.total(),
        "Share of the most offered item": max(offered.values()) / offered.total(),
    }
    runner.table(
        [f"{len(asked)} questions", "%"],
        ([name, runner.spread([share])] for name, share in shares.items()),
    )

    figure = Figure(figsize=(18, 15), layout="constrained")
    panels: Any = figure.subfigures(_SHOWN // 2, 2)
    for panel, (question, swaps) in zip(np.ravel(panels), swapped, strict=False):
        removed = [swap["remove"] for swap in swaps]
        cells = [
            (i, "intruder" if i == question.answer else "", "red" if i in removed else "")
            for i in question.items
        ]
        cells += [(swap["add"], "added", "green") for swap in swaps]
        for axes, (item, caption, color) in zip(panel.subplots(1, len(cells)), cells, strict=True):
            show(axes, items.entries[items.find(item)].read(), caption, color)
    Path(runner.OUT.value).mkdir(parents=True, exist_ok=True)
    save(figure, Path(runner.OUT.value) / "repairs.png")


if __name__ == "__main__":
    flags.mark_flags_as_required(["workdir", "source"])
    runner.launch(main)
