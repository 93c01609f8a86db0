"""FITB by SAT's difficulty score, with SATL on and off: does it help on the hard outfits?

python -m experiments.difficulty --table=sat2 -- --dataset=polyvore_outfits/disjoint --source=DIR

Two more runs of another seed, one of each kind, rate the questions. A model that rated its own
would get every hard one wrong by definition, and a single rater would favour the other kind.
"""

import jax.numpy as jnp
import numpy as np

from experiments import runner
from experiments.examined import Examined, examine
from experiments.setups import setups
from neural_stylist_jax.losses.functions import difficulty

_ROWS = "sat-nosatl", "sat"


def _difficulties(rater: Examined) -> np.ndarray:
    """Eq. 6 for each question: its answer against its nearest wrong candidate."""
    near, far = [], []
    for blank in rater.answers("fitb"):
        distances, right = rater.distances(blank), np.equal(blank["candidates"], blank["answer"])
        near.append(distances[right].min())
        far.append(distances[~right].min(initial=np.inf))
    return np.asarray(difficulty(jnp.array(near), jnp.array(far)))


def main(shared: list[str]) -> None:
    setup = setups(shared, _ROWS)[0]
    tested, raters = examine(setup, _ROWS), examine(setup, _ROWS, seed=1)
    scores = np.mean([_difficulties(rater) for rater in raters], 0)
    credits = [np.array([blank["credit"] for blank in run.answers("fitb")]) for run in tested]
    rows = (
        [
            f"{scores[part].min():.2f} to {scores[part].max():.2f}",
            len(part),
            *(runner.spread([c[part].mean()]) for c in credits),
        ]
        for part in np.array_split(np.argsort(scores), 4)
    )
    print(f"SAT, {setup.description}\n")
    runner.table(["Difficulty score", "Questions", "FITB without SATL", "With SATL"], rows)


if __name__ == "__main__":
    runner.launch(main)
