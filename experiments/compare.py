"""A table of the papers', each row with its own recipe, and the published figures apart.

python -m experiments.compare --table=sat1 -- --source=DIR
python -m experiments.compare --table=models -- --source=CATALOGUE

The first is a published table, on its own data, with the papers' recipes. The second compares
models on any data, with ours. `tables.py` lists them all.
"""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from absl import flags

from experiments import runner, tables
from experiments.setups import TABLE, Setup, setups
from experiments.tables import COLUMNS, TABLES

_ONLY = flags.DEFINE_list("rows", [], "Rows to run in place of a table's.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Seeds a row.", lower_bound=1)
_RETRIEVAL = flags.DEFINE_bool("retrieval", False, "Add recall; for models that retrieve.")


def _measured(setup: Setup, names: Sequence[str], split: str) -> None:
    seeds = range(_SEEDS.value)
    jobs = {
        setup.name(f"{name}.{seed}"): [*setup.flags(name), f"--seed={seed}"]
        for name in names
        for seed in seeds
    }
    results = runner.run_jobs(jobs, ["--retrieval"] * _RETRIEVAL.value, split)
    first = next(iter(results.values()))
    columns = {key: title for key, title in COLUMNS.items() if first.get(key) is not None}
    chances = (runner.spread([first["details"][key]["chance"]]) for key in columns)
    rows = [["chance", *chances, "", ""]]
    for name in names:
        runs = [results[setup.name(f"{name}.{seed}")] for seed in seeds]
        figures = (runner.spread([run.get(key) for run in runs]) for key in columns)
        seconds = f"{np.mean([run['seconds'] for run in runs]):.0f}"
        rows.append([name, *figures, seconds, setup.recipe(name).name])
    print(f"{TABLES[TABLE.value].title}, {setup.description}\n")
    runner.table([f"Measured, {split}", *columns.values(), "Training, s", "Recipe"], rows)
    if _RETRIEVAL.value:
        print(f"Pools hold {first['mean_pool']:,.0f} items on average.\n")


def _published(setup: Setup, names: Sequence[str], split: str) -> None:
    with Path(__file__).with_name("published.csv").open() as file:
        wanted = tables.family(setup.dataset), split
        found = {
            x["model"]: x for x in csv.DictReader(file) if (x["dataset"], x["split"]) == wanted
        }
    rows = [found[name] for name in names if name in found]
    columns = {key: title for key, title in COLUMNS.items() if any(x.get(key) for x in rows)}
    if rows:
        heading = "Published" if setup.is_as_published else "Published, with other recipes"
        cells = ([row[key] for key in ("model", *columns, "source")] for row in rows)
        runner.table([heading, *columns.values(), "Source"], cells)


def main(shared: list[str]) -> None:
    table = TABLES[TABLE.value]
    rows = _ONLY.value or table.rows
    for setup in setups(shared, rows):
        names = setup.distinct(rows)
        is_own_data = tables.family(setup.dataset) in map(tables.family, table.datasets)
        as_published = is_own_data and not flags.FLAGS["split"].present
        for split in table.splits if as_published else [runner.SPLIT.value]:
            _measured(setup, names, split)
            _published(setup, names, split)


if __name__ == "__main__":
    runner.launch(main)
