"""MLCC's loss weights, one at a time: Neural Stylist's Figs. 4 and 5.

python -m experiments.sweep --table=mlcc3 --split=validation -- --source=DIR
"""

from pathlib import Path

from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from experiments.setups import setups
from neural_stylist_jax.stylist.figures import save

_TERMS = flags.DEFINE_list(
    "terms", "color,correlation,vse,mask_l1,embedding_l2", "The paper's λ1 to λ5."
)
_WEIGHTS = flags.DEFINE_list("weights", "5e-5,5e-4,5e-3,5e-2,0.5,1", "The values to try.")


def main(shared: list[str]) -> None:
    terms, weights = _TERMS.value, _WEIGHTS.value
    setup = setups(shared, ["mlcc"])[0]
    jobs = {
        setup.name(f"mlcc-{t}-{w}"): [*setup.flags("mlcc"), f"--loss={t}:{w}"]
        for t in terms
        for w in weights
    }
    results, metrics = runner.run_jobs(jobs), ("auc", "accuracy")
    print(f"MLCC, {setup.description}\n")
    runner.table(
        ["Run", *metrics],
        ([name, *(runner.spread([r[m]]) for m in metrics)] for name, r in results.items()),
    )
    figure = Figure(figsize=(3.2 * len(terms), 3), layout="constrained")
    for axes, term in zip(
        figure.subplots(1, len(terms), sharey=True, squeeze=False)[0], terms, strict=True
    ):
        for metric in metrics:
            axes.plot(
                weights,
                [100 * results[setup.name(f"mlcc-{term}-{w}")][metric] for w in weights],
                "o-",
                label=metric,
            )
        axes.set(xlabel=f"weight of {term}", ylabel="%")
        axes.legend()
    save(figure, path := Path(runner.OUT.value) / "sweep.png")
    print(f"Plotted in {path}")


if __name__ == "__main__":
    runner.launch(main)
