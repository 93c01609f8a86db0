"""From `--table`, `--recipes` and the training flags after `--` to each row's own training.

A row's flags are its recipe, then the flags given, then those that make it that row.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from absl import flags

from data_builders.errors import InputError, unknown
from data_builders.messages import note
from experiments import runner, tables
from experiments.tables import ROWS, TABLES, Recipe
from neural_stylist_jax.cli import flags as cli_flags
from neural_stylist_jax.runs.config import Config, name_values

__all__ = ["TABLE", "Setup", "setups"]

TABLE = flags.DEFINE_enum("table", "models", list(TABLES), "Which table, or whose setup.")
_RECIPES = flags.DEFINE_enum(
    "recipes", None, ["paper", "ours"], "By default the paper's for a published table."
)
# These say where the data is and how fast to go, and change no recipe.
_NEUTRAL = {"dataset", "data_dir", "cache_dir"} | {
    field.name for field in dataclasses.fields(Config) if field.metadata["where"]
} - {"weights", "init_from", "precision"}


class Setup(NamedTuple):
    """One data set of a table."""

    dataset: str
    given: list[str]
    paper_data: str = ""  # The data set whose paper gives the recipes. Empty for our own.
    folder: str = ""  # Within --out.

    def recipe(self, row: str) -> Recipe:
        if row not in ROWS:
            raise unknown("row", row, ROWS)
        model = runner.parsed(ROWS[row]).model
        found = tables.paper_recipe(model, self.paper_data) if self.paper_data else None
        return found or Recipe("ours, tuned" if runner.TUNED.value else "ours", [])

    def flags(self, row: str) -> list[str]:
        return [*self.recipe(row).flags, *self.given, f"--dataset={self.dataset}", *ROWS[row]]

    def name(self, run: str) -> str:
        return str(Path(self.folder, run))

    def distinct(self, rows: Sequence[str]) -> list[str]:
        """Without any row that would train just as an earlier one does."""
        first: dict[Config, str] = {}
        for row in rows:
            config = cli_flags.config(runner.parsed(self.flags(row)))
            options = dict(name_values("option", config.option))  # Of two values, the last holds.
            config = dataclasses.replace(
                config, option=tuple(map(":".join, sorted(options.items())))
            )
            if first.setdefault(config, row) != row:
                note(row, f"left out, since with these settings it is {first[config]}")
        return list(first.values())

    @property
    def is_as_published(self) -> bool:
        """Whether it has the recipes behind this data set's published figures."""
        return tables.family(self.paper_data) == tables.family(self.dataset)

    @property
    def description(self) -> str:
        whose = "the papers' recipes" if self.paper_data else "our recipes, not the papers'"
        values = runner.parsed(self.given)
        changed = (name for name in values if values[name].present and name not in _NEUTRAL)
        changes = " ".join(" ".join(values[name].serialize().splitlines()) for name in changed)
        return f"on {self.dataset}, with {whose}" + (f", and {changes}" if changes else "")


def setups(shared: Sequence[str], rows: Sequence[str]) -> list[Setup]:
    """One for each data set of `--table`, or for the one that the flags name."""
    given, flagfile_data = _without_paper_flagfile(shared)
    values = runner.parsed(given)
    if values["model"].present and {row.partition("-")[0] for row in rows} != {values.model}:
        raise InputError("each row has a model of its own: leave out --model, also from flagfiles")
    published_on = TABLES[TABLE.value].datasets
    if values["dataset"].present:
        datasets = [values.dataset]
    else:
        datasets = [flagfile_data] if flagfile_data else [*published_on] or [values.dataset]

    if not _wants_paper_recipes(bool(flagfile_data)):
        return [Setup(x, given, folder=f"ours/{x}" if published_on else "") for x in datasets]
    return [_as_in_paper(x, given, published_on or [flagfile_data or x]) for x in datasets]


def _wants_paper_recipes(has_flagfile: bool) -> bool:
    if has_flagfile and (runner.TUNED.value or _RECIPES.value == "ours"):
        raise InputError("a paper's flagfile asks for the papers' recipes: name --dataset instead")
    if runner.TUNED.value and _RECIPES.value == "paper":
        raise InputError("--tuned changes our recipes: leave out --recipes=paper")
    if _RECIPES.value or runner.TUNED.value:
        return _RECIPES.value == "paper"
    return has_flagfile or bool(TABLES[TABLE.value].datasets)


def _as_in_paper(dataset: str, given: list[str], published_on: Sequence[str]) -> Setup:
    """On other data than the paper's, the recipes stay those of its first data set."""
    for own in published_on:
        if tables.family(own) == tables.family(dataset):
            return Setup(dataset, given, own, f"paper/{dataset}")
    return Setup(dataset, given, published_on[0], f"paper/{dataset}/as/{published_on[0]}")


def _without_paper_flagfile(shared: Sequence[str]) -> tuple[list[str], str]:
    """And that flagfile's data set. The rest of it is one model's recipe, not every row's."""
    given, dataset = [], ""
    words = iter(shared)
    for word in words:
        name, _, value = word.lstrip("-").partition("=")
        if name == "flagfile":
            word = f"--flagfile={(value := value or next(words, ''))}"
            if Path(value).expanduser().resolve() in tables.FLAGFILES:
                dataset = runner.parsed([word]).dataset
                note(value, f"each row takes its own recipe for {dataset}")
                continue
        given.append(word)
    return given, dataset
