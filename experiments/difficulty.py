"""FITB by SAT's difficulty score, with SATL on and off: does it help on the hard outfits?

python -m experiments.difficulty -- --dataset=polyvore_outfits/disjoint --source=DIR

Two more runs of another seed, one of each kind, rate the questions. A model that rated its own
would get every hard one wrong by definition, and a single rater would favour the other kind.
"""

import json

import numpy as np

from experiments import runner
from neural_stylist_jax.evaluation.data import encode_items, open_data
from neural_stylist_jax.losses.functions import difficulty
from neural_stylist_jax.runs.run import Run


def _blanks(result: runner.Result) -> list[runner.Result]:
    return [
        a
        for a in map(json.loads, result["predictions"].read_text().splitlines())
        if a["kind"] == "fitb"
    ]


def _difficulties(result: runner.Result, shared: list[str]) -> np.ndarray:
    """Eq. 6 for each question: its answer against its nearest wrong candidate."""
    run = Run.open(result["workdir"])
    places = runner.places(shared)
    blanks = _blanks(result)
    dataset = open_data(run, places)
    rests, offered = (
        dataset.table(blank[key] for blank in blanks) for key in ("items", "candidates")
    )
    needed = np.setdiff1d(np.union1d(rests, offered), -1)
    items = run.embed(encode_items(run, dataset, needed, places), needed)
    distances = np.concatenate(
        [
            -run.scorer.affinities(
                items, rest[None], items.take(row).embeddings, items.types[row[0]]
            )
            for rest, row in zip(rests, offered, strict=True)
        ]
    )
    right = offered == dataset.table([blank["answer"]] for blank in blanks)
    near, far = (
        distances.min(1, where=part, initial=np.inf) for part in (right, ~right & (offered >= 0))
    )
    return np.asarray(difficulty(near, far))


def main(shared: list[str]) -> None:
    kinds = {"sat-nosatl": ["--model=sat", "--nosatl"], "sat": ["--model=sat"]}
    jobs = {f"{k}.{seed}": [*shared, *kinds[k], f"--seed={seed}"] for seed in (0, 1) for k in kinds}
    off, on, *raters = runner.run_jobs(jobs).values()
    scores = np.mean([_difficulties(rater, shared) for rater in raters], 0)
    credits = [np.array([blank["credit"] for blank in _blanks(result)]) for result in (off, on)]
    rows = (
        [
            f"{scores[part].min():.2f} to {scores[part].max():.2f}",
            len(part),
            *(runner.spread([c[part].mean()]) for c in credits),
        ]
        for part in np.array_split(np.argsort(scores), 4)
    )
    runner.table(["Difficulty score", "Questions", "FITB without SATL", "With SATL"], rows)


if __name__ == "__main__":
    runner.launch(main)
