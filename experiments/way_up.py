"""What do a few outfits buy? Makes a starter run, and trains from it on more and more outfits.

python -m experiments.way_up --source=MANGO --split=validation --outfits=100,500,2000

The source is a catalogue with `items.csv` and an `outfits.csv` that has a `split`. Each training
gets so many of its training outfits with no split, as a user would give them, and so sets some
aside for validation and test. All runs then answer the whole source's questions. On two cores,
with features cached, a row takes about a minute a seed. docs/results.md has the figures.
"""

import csv
import random
import shutil
from pathlib import Path

from absl import flags

from data_builders.tables import read_table
from experiments import runner
from neural_stylist_jax import Config, evaluate, train
from neural_stylist_jax.runs.config import Places

_SOURCE = flags.DEFINE_string("source", None, "The catalogue.")
_OUTFITS = flags.DEFINE_list("outfits", "100,500,2000", "How many outfits each row trains on.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Each draws other outfits.")
_METRICS = {"auc": "AUC", "fitb": "FITB", "culprit": "Culprit"}


def _part_of(source: Path, count: int, seed: int) -> Path:
    """A catalogue of all the source's items, and so many of its training outfits."""
    folder = Path(runner.OUT.value) / "way_up" / f"{count}-{seed}" / "source"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "items.csv", folder / "items.csv")
    if count:
        rows = [row.cells for row in read_table(source / "outfits.csv", ["outfit_id", "split"])]
        training = sorted({row["outfit_id"] for row in rows if row["split"] == "train"})
        chosen = set(random.Random(seed).sample(training, count))
        worn = [(row["outfit_id"], row["item_id"]) for row in rows if row["outfit_id"] in chosen]
        with (folder / "outfits.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("outfit_id", "item_id"), *worn])
    return folder


def _trained(source: Path, count: int, seed: int, starter: str, places: Places) -> Path:
    part = _part_of(source, count, seed)
    config = Config(source=str(part), photos=str(source), init_from=starter, seed=seed)
    train(config, part.with_name("run"), places)
    return part.with_name("run")


def main(shared: list[str]) -> None:
    source, places = Path(_SOURCE.value or ""), runner.places(shared)
    starter = _trained(source, 0, 0, "", places)
    runs = {0: [starter]}
    for count in map(int, _OUTFITS.value):
        runs[count] = [
            _trained(source, count, n, str(starter), places) for n in range(_SEEDS.value)
        ]
    rows = []
    for count, folders in runs.items():
        exam = {"source": str(source), "split": runner.SPLIT.value, "places": places}
        results = [dict(evaluate(folder, **exam)) for folder in folders]
        rows.append([str(count), *(runner.spread([x[name] for x in results]) for name in _METRICS)])
    runner.table(["Outfits", *_METRICS.values()], rows)


if __name__ == "__main__":
    flags.mark_flags_as_required(["source"])
    runner.launch(main)
