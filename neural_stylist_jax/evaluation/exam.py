"""Puts a split's questions to a run."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError, unknown
from data_builders.messages import note
from data_builders.outfit_table import split_name
from data_builders.paths import local_path
from data_builders.question_files import KINDS, read_questions
from neural_stylist_jax.data import restaging
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.evaluation import answers
from neural_stylist_jax.evaluation.answers import Answers
from neural_stylist_jax.evaluation.caveats import caveats
from neural_stylist_jax.evaluation.data import encode_items, open_data
from neural_stylist_jax.evaluation.metrics import Metric
from neural_stylist_jax.evaluation.questions import Questions, make_questions
from neural_stylist_jax.explaining.causes import Suspects
from neural_stylist_jax.explaining.looks import Subjects
from neural_stylist_jax.inference import blame
from neural_stylist_jax.inference.scoring import Embedded, Encoded
from neural_stylist_jax.runs import objects
from neural_stylist_jax.runs.config import READING_ITEMS, Places
from neural_stylist_jax.runs.run import Run, photo_keys

__all__ = ["Exam", "Sheet", "metrics_of"]


class Sheet(NamedTuple):
    """An exam's questions, on the data that one run opens."""

    dataset: Dataset
    questions: Questions


@dataclasses.dataclass(frozen=True)
class Exam:
    """Each is the flag of the same name. Those from `dataset` on name other data than a run's."""

    split: str = "test"
    questions: str = ""
    question_seed: int | None = None
    negatives: str = "all"
    type_map: Mapping[str, str] | None = None
    aspect: str = "overall"
    rule: str = "integrated"
    retrieval: bool = False
    restage: str = ""
    places: Places = Places()
    dataset: str = ""
    source: str = ""
    photos: str = ""
    fetch: bool = False
    column_map: Sequence[str] = ()
    skip_missing: bool = False
    disjoint: bool = False

    def sheet(self, run: Run, trained: np.ndarray | None = None) -> Sheet:
        """For `trained`, see `open_data`."""
        self._check(run)
        reading = {name: getattr(self, name) for name in (*READING_ITEMS, "disjoint")}
        data = open_data(run, self.places, self.dataset, self.source, trained, **reading)
        if data.labelled and self.negatives != "all":
            raise InputError("--negatives is for data without labels: this is judged by its own")
        given, split = None, split_name(self.split)
        if self.questions:
            given = read_questions(local_path(self.questions), split, data.number)
            if not given:
                files = ", ".join(f"{kind}.jsonl" for kind in KINDS)
                raise InputError(f"{self.questions} holds none of {files}")
        # Fixed questions have negatives of their own, so asking for another kind redraws them.
        seed = self.question_seed if self.negatives == "all" else self.question_seed or 0
        asked = make_questions(data, split, given=given, seed=seed, negatives=self.negatives)
        for caveat in caveats(run, data, split, self.disjoint or run.manifest.config.disjoint):
            note(f"the {split} split", caveat)
        return Sheet(data, asked)

    def answers(self, run: Run, sheet: Sheet, seen: np.ndarray | None = None) -> dict[str, Answers]:
        """By kind of question. `seen` are the keys of training photos, by default the run's."""
        (data, asked), scorer = sheet, run.scorer
        needed = asked.items
        if self.retrieval:  # The split's own items come first in a pool.
            needed = np.concatenate([needed, np.setdiff1d(data.positives("train"), [-1, *needed])])
        encoded = encode_items(run, data, needed, self.places, self.type_map, self.restage)
        items = run.embed(encoded, needed)
        found = {}
        if len(asked.outfits):
            found["compatibility"] = answers.compatibility(scorer, items, asked, self.aspect)
        if len(asked.blanks):
            keys = photo_keys(item.photo for item in data.items)
            is_seen = np.isin(keys, run.seen if seen is None else seen)
            found["fitb"] = answers.fill_in_the_blank(scorer, items, asked, is_seen, self.aspect)
            if self.retrieval:
                ranked = answers.retrieval(scorer, items, asked, data.pools, needed)
                found["fitb"].metrics.update(ranked.metrics)
                found["fitb"].details.update(ranked.details)
        if len(asked.spoiled):
            found["diagnosis"] = self._diagnoses(run, sheet, encoded, items)
        return found

    def _check(self, run: Run) -> None:
        run.scorer.check_aspect(self.aspect)
        objects.make_sampler(self.negatives)
        if self.restage and self.restage not in restaging.VIEWS:
            raise unknown("view", self.restage, restaging.VIEWS)
        if self.retrieval and not run.scorer.retrieves:
            model = run.manifest.config.model
            raise InputError(
                f"--retrieval needs a pair space or a retrieval stage: {model} has neither"
            )
        if (self.question_seed or 0) < 0:
            raise InputError("--question_seed must be at least 0")
        if self.questions and (self.question_seed is not None or self.negatives != "all"):
            raise InputError("--questions are fixed: leave out --question_seed and --negatives")

    def _diagnoses(self, run: Run, sheet: Sheet, encoded: Encoded, items: Embedded) -> Answers:
        data, asked = sheet
        groups = run.manifest.group_numbers(data.items[n].group for n in asked.spoiled[:, 0])
        blame_by = functools.partial(
            blame.blame, run.scorer, run.stand_ins, items, asked.spoiled, groups, rule=self.rule
        )
        levels = blame_by(self.aspect, by_level=not run.alternatives)  # For format 1's factor.
        total = answers.total_blame(levels, asked)
        if self.aspect != "overall" or not all(q.factor for q in asked.records["diagnosis"]):
            return answers.diagnosis(total, None, asked)
        most_blamed = np.arange(len(total)), np.nanargmax(total, 1)
        if not run.alternatives:  # Format 1.
            by_color = blame_by("color") if "color" in run.scorer.calibration else None
            factors = blame.factors(levels, by_color)[most_blamed]
            return answers.diagnosis(total, factors if factors[0] else None, asked)
        worst = asked.spoiled[most_blamed]
        titles = [data.items[n].title for n in worst]
        subjects = Subjects(encoded.rows.subset(worst), encoded.types[worst], titles)
        looks = run.alternatives.describer(subjects)
        suspects = Suspects(asked.spoiled, most_blamed[1], looks, groups)
        causes = run.alternatives.causes(run.scorer, items, suspects, self.aspect)
        return answers.diagnosis(total, np.array([cause.factor for cause in causes]), asked)


def metrics_of(found: Mapping[str, Answers]) -> dict[str, Metric]:
    return {name: metric for part in found.values() for name, metric in part.metrics.items()}
