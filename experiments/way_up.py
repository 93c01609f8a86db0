"""What do a few outfits buy? Makes a starter run, and trains from it on more and more outfits.

python -m experiments.way_up --source=MANGO --split=validation --outfits=100,500,2000

The source is a catalogue with `items.csv` and an `outfits.csv` that has a `split`. Each training
gets so many of its training outfits with no split, as a user would give them, and so sets some
aside for validation and test. With `--reviewer=RUN`, further trainings get the starter's own
looks instead: that run approves the half that it scores higher, or else a coin does. All runs then
answer the whole source's questions. On two cores, with features cached, a row takes about a minute
a seed. docs/results.md has the figures.
"""

import csv
import itertools
import random
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from absl import flags

from data_builders.tables import read_table
from experiments import runner
from neural_stylist_jax import Config, Stylist, train
from neural_stylist_jax.evaluation.exam import Exam, metrics_of
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist.lookbook import Lookbook

_SOURCE = flags.DEFINE_string("source", None, "The catalogue.")
_OUTFITS = flags.DEFINE_list("outfits", "100,500,2000", "How many outfits each row trains on.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Each draws other outfits.")
_REVIEWER = flags.DEFINE_string("reviewer", "", "A run that stands in for a person.")
_NEW_LOOKS = 300
_METRICS = {"auc": "AUC", "fitb": "FITB", "culprit": "Culprit"}


Outfits = dict[str, tuple[list[str], str]]  # By id, its items and whether it is approved.


def _trained(name: str, outfits: Outfits, starter: str, seed: int, places: Places) -> Path:
    """On all the source's items, and these outfits."""
    source, folder = Path(_SOURCE.value or ""), Path(runner.OUT.value) / "way_up" / name
    (folder / "source").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "items.csv", folder / "source" / "items.csv")
    if outfits:
        rows = [(key, item, yes) for key, (items, yes) in outfits.items() for item in items]
        with (folder / "source" / "outfits.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("outfit_id", "item_id", "approved"), *rows])
    config = Config(source=str(folder / "source"), photos=str(source), init_from=starter, seed=seed)
    train(config, folder / "run", places)
    return folder / "run"


def _real() -> Outfits:
    outfits: Outfits = {}
    for _, row in read_table(Path(_SOURCE.value or "") / "outfits.csv", ["outfit_id", "split"]):
        if row["split"] == "train":
            outfits.setdefault(row["outfit_id"], ([], "yes"))[0].append(row["item_id"])
    return outfits


class _Review:
    """A run in the place of a person, who approves the better half of the starter's looks."""

    def __init__(self, starter: Path, places: Places):
        self.places, self.table = places, Path(_SOURCE.value or "") / "items.csv"
        self.reviewer = Stylist.load(_REVIEWER.value, cache_dir=places.cache)
        self.items = self.reviewer.index(self.table)
        stylist = Stylist.load(starter, cache_dir=places.cache)
        book = Lookbook(starter.with_name("looks.csv"), stylist.index(self.table))
        book.extend(stylist.complete_each(book.items, done=book.done()))
        self.looks = self.items.wearable(book.looks)
        self.scores = self._scores(self.looks)

    def _scores(self, looks: Mapping[str, Sequence[str]]) -> np.ndarray:
        results = self.reviewer.score_many(list(looks.values()), self.items)
        return np.array([result["score"] for result in results])

    def tables(self) -> dict[str, Outfits]:
        verdicts = np.where(self.scores >= np.median(self.scores), "yes", "no").tolist()
        tossed = random.Random(0).sample(verdicts, len(verdicts))
        reviewed, by_coin = (
            {
                key: (list(look), yes)
                for (key, look), yes in zip(self.looks.items(), said, strict=True)
            }
            for said in (verdicts, tossed)
        )
        approved = {key: look for key, look in reviewed.items() if look[1] == "yes"}
        return {"reviewed": reviewed, "approved only": approved, "by a coin": by_coin}

    def approval(self, run: Path) -> float:
        """The share that it approves of a run's first looks."""
        stylist = Stylist.load(run, cache_dir=self.places.cache)
        first = itertools.islice(stylist.complete_each(stylist.index(self.table)), _NEW_LOOKS)
        looks = {key: [x["item_id"] for x in offers[0]["items"]] for key, offers in first if offers}
        return float(np.mean(self._scores(self.items.wearable(looks)) >= np.median(self.scores)))


def main(shared: list[str]) -> None:
    places = runner.places(shared)
    starter = _trained("starter", {}, "", 0, places)
    review = _Review(starter, places) if _REVIEWER.value else None
    pools = {"real": _real()} | (review.tables() if review else {})
    runs = {"none": [starter]}
    for (name, pool), count in itertools.product(pools.items(), map(int, _OUTFITS.value)):
        for seed in range(_SEEDS.value):
            outfits = {key: pool[key] for key in random.Random(seed).sample(sorted(pool), count)}
            run = _trained(f"{name}-{count}-{seed}", outfits, str(starter), seed, places)
            runs.setdefault(f"{count:,} {name}", []).append(run)
    rows, exam = [], Exam(source=_SOURCE.value or "", split=runner.SPLIT.value, places=places)
    for name, folders in runs.items():
        results = [metrics_of(exam.answers(run, exam.sheet(run))) for run in map(Run.open, folders)]
        figures = [[result[metric].value for result in results] for metric in _METRICS]
        figures += [list(map(review.approval, folders))] if review else []
        rows.append([name, *map(runner.spread, figures)])
    runner.table(["Outfits", *_METRICS.values(), *(["New looks approved"] if review else [])], rows)


if __name__ == "__main__":
    flags.mark_flags_as_required(["source"])
    runner.launch(main)
