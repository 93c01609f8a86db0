"""Does the search find the best outfits? Completes single items, beside a far wider search.

python -m experiments.search --workdir=RUN --items=items.csv

The wider search has 8 times the beam, and scores 64 times the outfits. The large catalogue repeats
the given one, with noise on the embeddings. It takes five minutes on two cores. docs/results.md has
the figures.
"""

import time

import numpy as np
from absl import flags
from tqdm import tqdm

from data_builders.images import digest
from experiments import runner
from neural_stylist_jax.inference.scoring import Embedded
from neural_stylist_jax.stylist.advising import Advisor
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.judging import Critic
from neural_stylist_jax.stylist.search import Effort, Search
from neural_stylist_jax.wishing.parsing import Wish

_WORKDIR = flags.DEFINE_string("workdir", None, "The run.")
_ITEMS = flags.DEFINE_string("items", None, "The item table.")
_COUNT = flags.DEFINE_integer("count", 200, "How many items to complete.")
_LARGE = flags.DEFINE_integer("large", 50_000, "The items of the catalogue to time it on.")


def _enlarged(items: Catalog, size: int) -> Catalog:
    copies, rng = items.take(np.arange(size) % len(items)), np.random.default_rng(0)
    entries = [
        entry._replace(id=str(n), digest=digest(str(n).encode()))
        for n, entry in enumerate(copies.entries)
    ]
    noisy = {
        name: x + 0.3 * x.std() * rng.standard_normal(x.shape, np.float32)
        for name, x in copies.embedded.embeddings.items()
    }
    return Catalog.of(Clothes(entries, Embedded(noisy, copies.embedded.types), copies.palettes))


def _completed(stylist: Stylist, items: Catalog, leads: list[int]) -> tuple[np.ndarray, float]:
    """The best score for each, and the 95th percentile of the milliseconds that it took."""
    stylist.complete([], items)
    scores, taken = [], []
    for lead in tqdm(leads, "Completing"):
        start = time.perf_counter()
        scores.append(stylist.complete([items.entries[lead].id], items)[0]["score"])
        taken.append(1000 * (time.perf_counter() - start))
    return np.array(scores), float(np.percentile(taken, 95))


def main(shared: list[str]) -> None:
    stylist = Stylist.load(_WORKDIR.value or "", cache_dir=runner.places(shared).cache)
    items = stylist.index(_ITEMS.value or "")
    leads = np.random.default_rng(0).permutation(len(items))[: _COUNT.value].tolist()
    usual = Effort()
    search = Search(stylist.run.scorer, items, effort=Effort(0, 8 * usual.width, 64 * usual.trials))
    wider = Advisor(Critic(stylist.run), search, stylist.shapes, stylist.matcher, Wish(), 1)
    best = np.array([wider.complete(items.take([n]), ())[0]["score"] for n in tqdm(leads, "Wider")])
    scores, p95 = _completed(stylist, items, leads)
    odds = np.log(best / (1 - best)) - np.log(scores / (1 - scores))
    rows = {
        "Within 0.02 of the wider search's score, %": 100 * np.mean(scores >= best - 0.02),
        "Within 0.1 of its log odds, %": 100 * np.mean(odds <= 0.1),
        f"p95 at {len(items):,} items, ms": p95,
        f"p95 at {_LARGE.value:,} items, ms": _completed(
            stylist, _enlarged(items, _LARGE.value), leads
        )[1],
    }
    runner.table([f"{len(leads)} items", ""], ([name, f"{x:.1f}"] for name, x in rows.items()))


if __name__ == "__main__":
    flags.mark_flags_as_required(["workdir", "items"])
    runner.launch(main)
