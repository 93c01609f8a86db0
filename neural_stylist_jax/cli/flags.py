"""The commands and their flags. Nothing here imports JAX, so help and mistakes are quick."""

import dataclasses
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from absl import flags

from data_builders.errors import InputError, unknown
from neural_stylist_jax.runs.config import READING_ITEMS, Config, Places

__all__ = ["COMMANDS", "check", "config", "define", "named", "parse", "places", "usage"]

_SETTINGS = [field.name for field in dataclasses.fields(Config)]
_READING = " ".join(READING_ITEMS)
_DATA = f"dataset source {_READING} disjoint"
_RUN = f"workdir weights items {_READING}"
_OUTFIT = f"{_RUN} outfits aspect figure json"
_SEARCH = f"{_OUTFIT} wardrobe where"
_COMMON = ["plugin", "data_dir", "cache_dir"]
# A flag that does nothing unless one of these others is given too.
_NEEDS = {"processes": ("coordinator", "distributed"), "process_id": ("coordinator", "distributed")}
_NEEDS_WHEN_STYLING: dict[str, tuple[str, ...]] = {"where": ("items",)}
_NEEDS_WHEN_STYLING |= dict.fromkeys(READING_ITEMS, ("items", "wardrobe"))


class Command(NamedTuple):
    module: str
    summary: str
    flags: str

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys((*self.flags.split(), *_COMMON)))

    @property
    def operands(self) -> str:
        """What it takes besides flags, if anything."""
        if "outfits" in self.flags.split():
            return "[PHOTO, TYPE=PHOTO or ITEM_ID]..."
        return "[PHOTO]..." if "embeddings" in self.flags.split() else ""


COMMANDS = {
    "demo": Command(
        "demo",
        "Train on drawings, then diagnose and repair an outfit.",
        "workdir figure dataset epochs json",
    ),
    "prepare": Command("runs", "Check raw data and write it as a TFDS data set.", f"{_DATA} json"),
    "train": Command(
        "runs",
        "Train a model, or resume.",
        f"workdir {' '.join(_SETTINGS)} distributed coordinator processes process_id json",
    ),
    "evaluate": Command(
        "runs",
        "Measure AUC, accuracy, FITB and culprit accuracy.",
        f"workdir weights split questions question_seed negatives aspect rule retrieval restage"
        f" predictions {_DATA} type_map json",
    ),
    "describe": Command(
        "styling",
        "Say what each photo shows: type, colour, or no garment.",
        f"{_RUN} embeddings json",
    ),
    "score": Command("styling", "Say how well an outfit goes together.", _OUTFIT),
    "diagnose": Command("styling", "Say which item is at fault, and why.", _OUTFIT),
    "recommend": Command(
        "styling",
        "Repair an outfit by swapping items.",
        f"{_SEARCH} max_swaps threshold lock",
    ),
    "complete": Command(
        "styling",
        "Add items to an outfit, or build one in a colour.",
        f"{_SEARCH} types color count",
    ),
    "swap": Command(
        "styling", "Offer replacements for one item.", f"{_SEARCH} remove to_type count"
    ),
    "similar": Command("styling", "Offer outfits in a similar style.", f"{_SEARCH} count"),
    "cart": Command("styling", "Find the best outfits among the given items.", f"{_OUTFIT} count"),
    "serve": Command(
        "styling",
        "Serve the page and the JSON API.",
        f"{_RUN} wardrobe where show host port api_key",
    ),
}

# Name: type, default, help. `Config` brings the training flags.
_FLAGS: dict[str, tuple[Any, Any, str]] = {
    "workdir": (str, "", "The run's folder."),
    "json": (bool, False, "Print one JSON object a line."),
    "data_dir": (str, "", "Where prepared data goes; by default inside the cache."),
    "cache_dir": (str, "", "Where caches go; by default ~/.cache/neural_stylist_jax."),
    "distributed": (bool, False, "Join the other hosts of a Slurm or MPI job."),
    "coordinator": (str, "", "host:port of process 0, to join hosts by hand."),
    "processes": (int, None, "With --coordinator: how many there are."),
    "process_id": (int, None, "With --coordinator: which one this is."),
    "split": (str, "test", "The split to test on."),
    "questions": (str, "", "A folder of question files to use instead."),
    "question_seed": (int, None, "Redraw all questions from this seed."),
    "rule": (str, "integrated", "Blame by integrated gradients, or by the paper's printed rule."),
    "retrieval": (bool, False, "Also measure recall@10, 30 and 50."),
    "restage": (str, "", "Show every photo as others would take it: crop, white or home."),
    "embeddings": (str, "", "Write the items' ids and embeddings to this NumPy .npz file."),
    "predictions": (str, "", "Write every answer to this JSON Lines file."),
    "type_map": (tuple, (), "Rename a type, as theirs:ours. Repeatable."),
    "items": (str, "", "The catalogue: a table of items, or a folder of photos."),
    "outfits": (str, "", "A table of outfits of those items."),
    "wardrobe": (str, "", "Items that the user owns, given like --items."),
    "where": (tuple, (), "Offer only items with column:value. Repeatable."),
    "aspect": (str, "overall", "overall or color."),
    "figure": (str, "", "Draw the result to this file. Several outfits get numbered files."),
    "max_swaps": (int, 2, "Swap at most this many items."),
    "threshold": (float, 0.9, "Stop once the best level is this likely."),
    "lock": (tuple, (), "An item, by id or file, that must stay. Repeatable."),
    "types": (tuple, (), "Types to add, separated by commas; by default those of a usual outfit."),
    "color": (str, "", "A colour name or hex value for the first type added."),
    "count": (int, 3, "How many outfits to offer."),
    "remove": (str, "", "The item to replace, by id or file."),
    "to_type": (str, "", "The replacement's type; by default the same."),
    "show": (tuple, (), "A column that visitors may see and filter by. Repeatable."),
    "host": (str, "127.0.0.1", "The address to listen on."),
    "port": (int, 8000, "The port to listen on."),
    "api_key": (
        str,
        "",
        "Require this key. NEURAL_STYLIST_API_KEY keeps it out of the process list.",
    ),
}


def define() -> flags.FlagValues:
    values = flags.FlagValues()
    definers: dict[Any, Any] = {
        str: flags.DEFINE_string,
        int: flags.DEFINE_integer,
        float: flags.DEFINE_float,
        bool: flags.DEFINE_boolean,
        tuple: flags.DEFINE_multi_string,
    }
    table = dict(_FLAGS)
    for field in dataclasses.fields(Config):
        kind = next(
            k
            for k in definers
            if field.type in (k, k | None) or getattr(field.type, "__origin__", None) is k
        )
        choices = f" One of: {', '.join(field.metadata['choices'])}." * bool(
            field.metadata["choices"]
        )
        table[field.name] = kind, field.default, field.metadata["help"] + choices
    for name, (kind, default, text) in table.items():
        definers[kind](name, default, text, flag_values=values, module_name=__name__)
    return values


def parse(values: flags.FlagValues, arguments: Sequence[str]) -> list[str]:
    """Sets the flags, and returns the other arguments."""
    try:
        return values(["neural-stylist", *arguments])[1:]
    except flags.UnrecognizedFlagError as error:
        raise InputError(f"{unknown('flag', error.flagname, values)} --help lists them.") from None
    except flags.Error as error:
        raise InputError(str(error)) from None


def check(values: flags.FlagValues, command: str) -> None:
    """Refuses a flag that the command would not use."""
    entry, given = COMMANDS[command], [name for name in values if values[name].present]
    needs = _NEEDS_WHEN_STYLING if entry.module == "styling" else _NEEDS
    for name in given:
        if name not in entry.names:
            users = ", ".join(key for key, other in COMMANDS.items() if name in other.names)
            similar = [f" Did you mean --{own}?" for own in entry.names if own.endswith(f"_{name}")]
            raise InputError(
                f"{command} does not use --{name}, which is for {users}." + "".join(similar)
            )
        if name in needs and not set(needs[name]) & set(given):
            raise InputError(f"--{name} needs --{needs[name][0]}")


def usage(values: flags.FlagValues, command: str = "") -> str:
    if command not in COMMANDS:
        lines = [f"  {name:<11}{entry.summary}" for name, entry in COMMANDS.items()]
        more = "`neural-stylist COMMAND --help` lists its flags. Every flag works in a --flagfile."
        return "\n".join(["Usage: neural-stylist COMMAND [flags]", "", *lines, "", more])
    entry = COMMANDS[command]
    lines = [
        f"Usage: neural-stylist {command} [flags] {entry.operands}".strip(),
        "",
        entry.summary,
        "",
    ]
    for name in entry.names:
        text = (
            values[name].help.splitlines()[0].rstrip(";")
        )  # absl adds a line to repeatable flags.
        text += f" Default: {values[name].default}." * (
            bool(values[name].default) and command != "demo"
        )
        lines.append(
            textwrap.fill(text, 100, initial_indent=f"  --{name:<16}", subsequent_indent=" " * 20)
        )
    return "\n".join(lines)


def named(values: flags.FlagValues, names: Sequence[str]) -> dict[str, Any]:
    return {name: values[name].value for name in names}


def config(values: flags.FlagValues) -> Config:
    given = named(values, _SETTINGS)
    given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
    return Config(**given)


def places(values: flags.FlagValues) -> Places:
    return Places(values.data_dir, values.cache_dir)
