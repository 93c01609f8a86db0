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
_PAPERS = Path(__file__).parent.resolve()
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
    def description(self) -> str:
        whose = "the papers' recipes" if self.paper_data else "our recipes, not the papers'"
        changes = [x for x in self.given if x.lstrip("-").partition("=")[0] not in _NEUTRAL]
        return f"on {self.dataset}, with {whose}" + (
            f", and {' '.join(changes)}" if changes else ""
        )


def setups(shared: Sequence[str], rows: Sequence[str]) -> list[Setup]:
    """One for each data set of `--table`, or for the one that the flags name."""
    table = TABLES[TABLE.value]
    given, flagfile_data = _without_paper_flagfile(shared, rows)
    values = runner.parsed(given)
    if values["model"].present and _models(rows) != {values.model}:
        raise InputError("each row has a model of its own: leave out --model, also from flagfiles")
    by_default = "paper" if (table.datasets or flagfile_data) and not runner.TUNED.value else "ours"
    recipes = _RECIPES.value or by_default
    if recipes == "paper" and runner.TUNED.value:
        raise InputError("--tuned changes our recipes: leave out --recipes=paper")
    if flagfile_data and recipes == "ours":
        raise InputError("a paper's flagfile asks for the papers' recipes: name --dataset instead")

    named = values.dataset if values["dataset"].present else flagfile_data
    found = []
    for dataset in [named] if named else table.datasets or [values.dataset]:
        # On other data, a published table keeps the recipes that it has on its own.
        own = [x for x in table.datasets if tables.family(x) == tables.family(dataset)]
        paper_data = (own or table.datasets or [flagfile_data or dataset])[0]
        if recipes == "paper":
            found.append(Setup(dataset, given, paper_data, f"paper/{tables.family(paper_data)}"))
        else:
            found.append(Setup(dataset, given, "", f"ours/{dataset}" if table.datasets else ""))
    return found


def _models(rows: Sequence[str]) -> set[str]:
    return {row.partition("-")[0] for row in rows}


def _without_paper_flagfile(shared: Sequence[str], rows: Sequence[str]) -> tuple[list[str], str]:
    """A paper's flagfile is one model's recipe. For other models, it only names the data set."""
    given, dataset = [], ""
    words = iter(shared)
    for word in words:
        name, _, path = word.lstrip("-").partition("=")
        if name == "flagfile":
            word = f"--flagfile={path or next(words, '')}"
            if Path(word.partition("=")[2]).expanduser().resolve().parent.parent == _PAPERS:
                values = runner.parsed([word])
                if _models(rows) != {values.model}:
                    dataset = values.dataset
                    continue
        given.append(word)
    return given, dataset
