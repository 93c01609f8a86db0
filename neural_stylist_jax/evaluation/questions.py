"""A split's questions as tables: the data set's own, and seeded ones for each kind it lacks."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from data_builders.errors import InputError
from data_builders.limits import MIN_ITEMS
from data_builders.question_files import KINDS
from data_builders.records import BINARY, GRADES, Question
from neural_stylist_jax.data import sampling
from neural_stylist_jax.data.dataset import Dataset, codes

__all__ = ["Questions", "make_questions"]

_DISTRACTORS = 3


@dataclasses.dataclass(frozen=True)
class Questions:
    """Tables hold canonical item numbers, and -1 in empty slots."""

    records: dict[str, list[Question]]  # By kind, in the tables' order.
    outfit_ids: dict[str, list[str | None]]  # Likewise: the outfit that each was made from.
    grades: tuple[str, ...]
    outfits: np.ndarray
    labels: np.ndarray
    blanks: np.ndarray  # Outfits that lack an item,
    candidates: np.ndarray  # what is on offer,
    answers: np.ndarray  # and the item that belongs.
    spoiled: np.ndarray
    culprits: np.ndarray
    clusters: dict[str, np.ndarray]  # By kind: equal for questions made from one outfit.
    copies: int  # Fixed questions that were left out, for asking about a training outfit.

    @property
    def items(self) -> np.ndarray:
        tables = self.outfits, self.blanks, self.candidates, self.spoiled
        return np.setdiff1d(np.concatenate([table.ravel() for table in tables]), -1)


class _Drawer:
    """Replaces items by others of the same split, type and group, as often as those are worn."""

    def __init__(self, dataset: Dataset, split: str, seed: int, negatives: str):
        self.dataset, self.split, self.negatives = dataset, split, negatives
        self.rng = np.random.default_rng(seed)
        self.positives = dataset.positives(split)
        self.origins: dict[Question, str] = {}  # The outfit that each drawn negative came from.
        self.known = set(sampling.as_sets(dataset.positives()))
        worn = dataset.table(outfit.items for outfit in dataset.split(split))
        # A small split borrows from the whole catalogue the pools that it cannot fill.
        counts = np.bincount(
            dataset.pools[np.setdiff1d(worn, -1)], minlength=dataset.pools.max() + 1
        )
        scarce = np.unique(dataset.canonical[counts[dataset.pools] <= _DISTRACTORS])
        self.worn = np.concatenate([worn[worn >= 0], scarce])

    def _ids(self, row: np.ndarray) -> tuple[str, ...]:
        return tuple(self.dataset.items[n].id for n in row if n >= 0)

    def _replace(self, slots: np.ndarray) -> np.ndarray:
        return sampling.replace(
            self.rng, self.positives, slots, self.worn, self.dataset.pools, self.known
        )

    def compatibility(self) -> list[Question]:
        if self.dataset.labelled:
            return [
                Question("compatibility", self.split, o.items, o.label)
                for o in self.dataset.split(self.split)
            ]
        rivals = self._replace(sampling.SAMPLERS[self.negatives](self.rng, self.positives >= 0, 1))
        real, drawn = [], []
        outfits = self.dataset.split(self.split)  # Without labels, all are positives.
        for outfit, row, rival in zip(outfits, self.positives, rivals, strict=True):
            real.append(Question("compatibility", self.split, self._ids(row), BINARY[0]))
            if (rival != row).any():
                drawn.append(Question("compatibility", self.split, self._ids(rival), BINARY[1]))
                self.origins[drawn[-1]] = outfit.id
        return real + drawn

    def fitb(self) -> list[Question]:
        slots = sampling.one_slot(self.rng, self.positives >= 0)
        # More draws than needed, since some will repeat.
        draws = [
            self._replace(slots).max(1, where=slots, initial=-1) for _ in range(4 * _DISTRACTORS)
        ]
        questions = []
        for outfit, slot, drawn in zip(self.positives, slots, np.stack(draws, 1), strict=True):
            offered = list(dict.fromkeys([*outfit[slot], *drawn]))[: 1 + _DISTRACTORS]
            if len(offered) > 1:
                candidates = self._ids(self.rng.permutation(offered))
                answer = self._ids(outfit[slot])[0]
                questions.append(
                    Question("fitb", self.split, self._ids(outfit[~slot]), answer, candidates)
                )
        return questions

    def diagnosis(self) -> list[Question]:
        if planted := [outfit for outfit in self.dataset.split(self.split) if outfit.culprit]:
            return [
                Question("diagnosis", self.split, o.items, o.culprit, factor=o.factor)
                for o in planted
            ]
        spoiled = self._replace(sampling.one_slot(self.rng, self.positives >= 0))
        return [
            Question("diagnosis", self.split, self._ids(row), self._ids(row[changed])[0])
            for row, changed in zip(spoiled, spoiled != self.positives, strict=True)
            if changed.any()
        ]


def make_questions(
    dataset: Dataset,
    split: str,
    *,
    given: Sequence[Question] | None = None,
    seed: int | None = None,
    negatives: str = "all",
) -> Questions:
    """The `given` questions alone, or else the split's. A `seed` redraws even fixed ones."""
    fixed = [q for q in dataset.prepared.questions if q.split == split and seed is None]
    offered = fixed if given is None else given
    fair = [_without_twins(q, dataset) for q in offered if not dataset.asks_a_copy(q)]
    if given and not fair:
        raise InputError("every question asks about a copy of a training outfit")
    records = {kind: [q for q in fair if q.kind == kind] for kind in KINDS}
    origins: dict[Question, str] = {}
    if given is None:
        if not fair:
            _check_has_outfits(dataset, split)
        drawer = _Drawer(dataset, split, seed or 0, negatives)
        draws = {
            "compatibility": drawer.compatibility,
            "fitb": drawer.fitb,
            "diagnosis": drawer.diagnosis,
        }
        records = {kind: found or draws[kind]() for kind, found in records.items()}
        origins = drawer.origins

    tables = {kind: dataset.table(q.items for q in found) for kind, found in records.items()}
    answers = dataset.table([q.answer] for q in records["fitb"])[:, 0]
    culprits = dataset.table([q.answer] for q in records["diagnosis"])[:, 0]
    grades, labels = _graded([q.answer for q in records["compatibility"]])
    lineage = _Lineage(dataset, split, origins)
    return Questions(
        records=records,
        outfit_ids={kind: list(map(lineage.outfit_id, found)) for kind, found in records.items()},
        grades=grades,
        outfits=tables["compatibility"],
        labels=labels,
        blanks=tables["fitb"],
        candidates=dataset.table(q.candidates for q in records["fitb"]),
        answers=answers,
        spoiled=tables["diagnosis"],
        culprits=culprits,
        clusters={kind: codes(map(lineage.cluster, found)) for kind, found in records.items()},
        copies=len(offered) - len(fair),
    )


def _without_twins(question: Question, dataset: Dataset) -> Question:
    """With each item once, unless that leaves nothing to ask."""
    blank = [question.answer] if question.kind == "fitb" else []
    items = dataset.distinct(question.items, besides=blank)
    return question._replace(items=items) if len(items) + len(blank) >= MIN_ITEMS else question


def _check_has_outfits(dataset: Dataset, split: str) -> None:
    if dataset.split(split):
        return
    if any(outfit.split == split for outfit in dataset.stored.outfits):
        raise InputError(
            f"all {split} outfits are copies of training outfits, and are left"
            " out. Nothing remains to test on."
        )
    if not dataset.stored.outfits:
        raise InputError("the data has no outfits to test on. Name some that has, with --source.")
    present = ", ".join(dict.fromkeys(outfit.split for outfit in dataset.prepared.outfits))
    raise InputError(f"the data has no {split} outfits. Its splits: {present}.")


def _graded(names: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The grades, and the number of each name. Among two grades, only `bad` is incompatible."""
    if names and set(names) <= set(GRADES):
        return GRADES, np.array([GRADES.index(name) for name in names], int)
    return BINARY, np.array([name in ("bad", "incompatible") for name in names], int)


class _Lineage:
    """Finds the outfit of a split that a question was made from."""

    def __init__(self, dataset: Dataset, split: str, origins: dict[Question, str]):
        self.origins = origins
        self.canonical = dict(zip(dataset.number, dataset.canonical.tolist(), strict=True))
        self.ids = {self._set(outfit.items): outfit.id for outfit in dataset.split(split)}
        self.completed = {outfit - {item}: outfit for outfit in self.ids for item in outfit}

    def _set(self, items: Iterable[str]) -> frozenset[int]:
        return frozenset(self.canonical[item] for item in items)

    def _items(self, question: Question) -> frozenset[int]:
        """The items of that outfit, or else the question's own."""
        items = self._set(question.items)
        whole = items | self._set([question.answer]) if question.kind == "fitb" else items
        if whole in self.ids:
            return whole
        rest = items - self._set([question.answer]) if question.kind == "diagnosis" else items
        return self.completed.get(rest, rest)

    def outfit_id(self, question: Question) -> str | None:
        """None where nothing tells, as for a fixed negative with every item replaced."""
        return self.origins.get(question) or self.ids.get(self._items(question))

    def cluster(self, question: Question) -> Hashable:
        return self.outfit_id(question) or self._items(question)
