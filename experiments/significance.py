"""Dietterich's 5x2cv paired t-test between models: Neural Stylist's Table 6.

python -m experiments.significance --table=mlcc3 -- --source=DIR

The paper does not say which data it used. `--table` brings a table's data and recipes. Without
it, the models have our recipes.
"""

import itertools

import numpy as np
from absl import flags
from scipy import stats

from experiments import runner
from experiments.setups import Setup, setups

_MODELS = flags.DEFINE_list("models", "mlcc,mcn,pooling,self_attention", "The models to compare.")
_METRIC = flags.DEFINE_string("metric", "auc", "What to compare them on.")


def paired_t(differences: np.ndarray) -> tuple[float, float]:
    """The statistic and its two-sided p, from ten folds in order."""
    t = differences[0] / np.sqrt(differences.reshape(5, 2).var(1, ddof=1).mean())
    return float(t), float(2 * stats.t.sf(abs(t), 5))


def _test(setup: Setup, models: list[str]) -> None:
    folds = range(10)
    names = {m: [setup.name(f"{m}-fold{f}") for f in folds] for m in models}
    jobs = {names[m][f]: [*setup.flags(m), f"--fold={f}"] for m in models for f in folds}
    results = runner.run_jobs(jobs)
    scores = {m: np.array([results[name][_METRIC.value] for name in names[m]]) for m in models}
    rows = (
        [
            a,
            b,
            runner.spread(scores[a].tolist()),
            runner.spread(scores[b].tolist()),
            *(f"{x:.4f}" for x in paired_t(scores[a] - scores[b])),
        ]
        for a, b in itertools.combinations(models, 2)
    )
    print(f"5x2 cross-validation, {setup.description}\n")
    runner.table(["A", "B", f"{_METRIC.value} of A", "of B", "t", "p"], rows)


def main(shared: list[str]) -> None:
    for setup in setups(shared, _MODELS.value):
        _test(setup, setup.distinct(_MODELS.value))


if __name__ == "__main__":
    runner.launch(main)
