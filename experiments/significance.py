"""Dietterich's 5x2cv paired t-test between models: Neural Stylist's Table 6.

python -m experiments.significance -- --dataset=evaluation3 --source=DIR
"""

import itertools

import numpy as np
from absl import flags
from scipy import stats

from experiments import runner

_MODELS = flags.DEFINE_list("models", "mlcc,mcn,pooling,self_attention", "The models to compare.")
_METRIC = flags.DEFINE_string("metric", "auc", "What to compare them on.")


def paired_t(differences: np.ndarray) -> tuple[float, float]:
    """The statistic and its two-sided p, from ten folds in order."""
    t = differences[0] / np.sqrt(differences.reshape(5, 2).var(1, ddof=1).mean())
    return float(t), float(2 * stats.t.sf(abs(t), 5))


def main(shared: list[str]) -> None:
    models, folds = _MODELS.value, range(10)
    results = runner.run_jobs(
        {f"{m}-fold{f}": [*shared, f"--model={m}", f"--fold={f}"] for m in models for f in folds}
    )
    scores = {m: np.array([results[f"{m}-fold{f}"][_METRIC.value] for f in folds]) for m in models}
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
    runner.table(["A", "B", f"{_METRIC.value} of A", "of B", "t", "p"], rows)


if __name__ == "__main__":
    runner.launch(main)
