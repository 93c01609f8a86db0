"""A row of a table, trained and tested, with its answers and the items that they are about."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from data_builders.errors import InputError
from experiments import runner
from experiments.setups import Setup
from neural_stylist_jax.data.encoding import encode
from neural_stylist_jax.evaluation.data import open_data
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist import figures
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Entry
from neural_stylist_jax.stylist.embedding import embedded

__all__ = ["Examined", "examine", "save"]


class Examined:
    def __init__(self, result: runner.Result, places: Places):
        self.stylist = Stylist(Run.open(result["workdir"]), places)
        self._answers = list(map(json.loads, result["predictions"].read_text().splitlines()))

    def answers(self, kind: str) -> list[runner.Result]:
        """To the questions of one kind: compatibility, fitb or diagnosis."""
        if not (found := [answer for answer in self._answers if answer["kind"] == kind]):
            raise InputError(f"the split {runner.SPLIT.value} has no {kind} questions")
        return found

    @functools.cached_property
    def items(self) -> Catalog:
        """All that the questions name."""
        run, places = self.stylist.run, self.stylist.places
        dataset = open_data(run, places)
        named = {item for x in self._answers for item in (*x["items"], *x.get("candidates", ()))}
        numbers = sorted(dataset.number[item] for item in named)
        photos, listed = dataset.photos(numbers), [dataset.items[n] for n in numbers]
        entries = [
            Entry(x.id, x.type, photo.read(), x.photo, x.title, x.group, columns=dict(cells))
            for x, photo, (_, cells) in zip(listed, photos, dataset.cells(numbers), strict=True)
        ]
        return Catalog.of(embedded(run, entries, encode(photos, run.encoder, places.cache)))

    def photo(self, item: str) -> bytes:
        return self.items.entries[self.items.find(item)].read()

    def distances(self, blank: runner.Result) -> np.ndarray:
        """From a FITB question's outfit to each of its candidates."""
        rest, offered = (
            [self.items.find(x) for x in blank[key]] for key in ("items", "candidates")
        )
        items, scorer = self.items.embedded, self.stylist.run.scorer
        candidates = items.take(offered)
        kind = candidates.types[0]
        return -scorer.affinities(items, np.array([rest]), candidates.embeddings, kind)[0]


def examine(setup: Setup, rows: Sequence[str], seed: int = 0) -> list[Examined]:
    """These are the runs of `compare`, so a finished table's are not trained again."""
    jobs = {setup.name(f"{row}.{seed}"): [*setup.flags(row), f"--seed={seed}"] for row in rows}
    return [Examined(x, runner.places(setup.given)) for x in runner.run_jobs(jobs).values()]


def save(figure: Figure, name: str, what: str) -> None:
    figures.save(figure, path := Path(runner.OUT.value) / f"{name}.png")
    print(f"Drawn in {path}: {what}")
