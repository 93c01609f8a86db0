"""The papers' comparison tables on any data set, with the published figures apart.

python -m experiments.compare --table=models --seeds=3 -- --dataset=polyvore_t --source=DIR
"""

import csv
from pathlib import Path

import numpy as np
from absl import flags

from data_builders.errors import unknown
from experiments import runner

_BASELINES = "pooling", "self_attention", "bilstm", "type_aware", "sce", "csa", "ocm_cf", "mcn"
ROWS = {name: [f"--model={name}"] for name in (*_BASELINES, "sat", "mlcc", "stylist")}
ROWS |= {f"{name}-satl": [*ROWS[name], "--satl"] for name in ("type_aware", "sce", "csa")}
ROWS |= {
    f"mlcc-{p}": [*ROWS["mlcc"], f"--option=predictor:{p}"] for p in ("concat", "1fc", "2fc", "cp")
}
ROWS["sat-nosatl"] = [*ROWS["sat"], "--nosatl"]
ROWS["mlcc-noc"] = [*ROWS["mlcc"], "--option=color:false"]
_TABLES = {
    "models": [*_BASELINES, "sat", "mlcc", "stylist"],  # Neural Stylist's Tables 3-5, SAT's 1.
    "satl": [
        "sat-nosatl",
        "sat",
        "type_aware",
        "type_aware-satl",
        "sce",
        "sce-satl",
        "csa",
        "csa-satl",
    ],
    "ablations": [name for name in ROWS if name.startswith("mlcc")],  # Neural Stylist's Table 7.
}
_COLUMNS = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "binary_auc": "Binary AUC",
    "binary_accuracy": "Binary accuracy",
    "fitb": "FITB",
    "fitb_unseen": "Unseen",
    "culprit": "Culprit",
} | {f"recall@{k}": f"R@{k}" for k in (10, 30, 50)}

_TABLE = flags.DEFINE_enum("table", "models", list(_TABLES), "Which table.")
_ONLY = flags.DEFINE_list("rows", [], "Rows to run in place of a table's.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Seeds a row.", lower_bound=1)
_RETRIEVAL = flags.DEFINE_bool("retrieval", False, "Add recall; for models with a pair space.")


def main(shared: list[str]) -> None:
    names, seeds = _ONLY.value or _TABLES[_TABLE.value], range(_SEEDS.value)
    for name in set(names) - set(ROWS):
        raise unknown("row", name, ROWS)
    jobs = {
        f"{name}.{seed}": [*shared, *ROWS[name], f"--seed={seed}"]
        for name in names
        for seed in seeds
    }
    results = runner.run_jobs(jobs, ["--retrieval"] * _RETRIEVAL.value)
    first = next(iter(results.values()))
    columns = {key: title for key, title in _COLUMNS.items() if first.get(key) is not None}
    rows = [["chance", *(runner.spread([first["details"][key]["chance"]]) for key in columns), ""]]
    for name in names:
        runs = [results[f"{name}.{seed}"] for seed in seeds]
        seconds = f"{np.mean([run['seconds'] for run in runs]):.0f}"
        rows.append(
            [name, *(runner.spread([run[key] for run in runs]) for key in columns), seconds]
        )
    runner.table([f"Measured, {first['split']}", *columns.values(), "Training, s"], rows)
    if _RETRIEVAL.value:
        print(f"Pools hold {first['mean_pool']:,.0f} items on average.\n")

    dataset = first["dataset"].removesuffix("/paper").removesuffix("/release")
    if dataset == "polyvore_outfits":
        dataset += "/nondisjoint"
    with Path(__file__).with_name("published.csv").open() as file:
        header, *figures = csv.reader(file)
    if published := [row[1:] for row in figures if row[0] == dataset and row[1] in names]:
        runner.table(["Published", *header[2:]], published)


if __name__ == "__main__":
    runner.launch(main)
