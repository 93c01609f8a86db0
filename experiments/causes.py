"""Is the cause right? Diagnoses outfits whose intruder differs from the worn item in a known way.

python -m experiments.causes --workdir=RUN --items=items.csv --questions=causes.jsonl

A line is {"items": [...], "culprit": ID, "cause": "color" or "garment"}. The figures are over the
intruders that were found, and `print` and `style` both count as the garment. On two cores, 1,266
outfits of encoded items take half a minute a run. docs/results.md has the figures.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from tqdm import tqdm

from experiments import runner
from neural_stylist_jax.stylist.api import Stylist

_WORKDIR = flags.DEFINE_multi_string("workdir", None, "A run. Repeatable.")
_ITEMS = flags.DEFINE_string("items", None, "The item table.")
_QUESTIONS = flags.DEFINE_string("questions", None, "The outfits, as JSON Lines.")
_CAUSES = {"color": "color", "print": "garment", "style": "garment", None: "none"}


def _figures(stylist: Stylist, questions: list[dict[str, Any]]) -> list[float]:
    worn = {item for question in questions for item in question["items"]}
    items = stylist.index(_ITEMS.value or "", only=worn)
    named: dict[str, list[str]] = {"color": [], "garment": []}
    for question in tqdm(questions, "Diagnosing"):
        diagnosis = stylist.diagnose(question["items"], items)
        if diagnosis["items"][0]["item_id"] == question["culprit"]:
            named[question["cause"]].append(_CAUSES[diagnosis["factor"]])
    right = [answers.count(cause) / max(len(answers), 1) for cause, answers in named.items()]
    found = [*named["color"], *named["garment"]]
    return [
        len(found) / len(questions),
        *right,
        float(np.mean(right)),
        found.count("none") / len(found),
    ]


def main(shared: list[str]) -> None:
    lines = Path(_QUESTIONS.value or "").read_text().splitlines()
    questions, cache = list(map(json.loads, lines)), runner.places(shared).cache
    by_run = [_figures(Stylist.load(x, cache_dir=cache), questions) for x in _WORKDIR.value or ()]
    header = ["Intruder found", "Colour right", "Garment right", "Mean", "No cause named"]
    runner.table(header, [[runner.spread(figures) for figures in zip(*by_run, strict=True)]])


if __name__ == "__main__":
    flags.mark_flags_as_required(["workdir", "items", "questions"])
    runner.launch(main)
