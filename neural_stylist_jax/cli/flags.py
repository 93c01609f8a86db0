"""The commands and their flags. Nothing here imports JAX, so help and mistakes are quick."""

import dataclasses
import textwrap
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

from absl import app, flags, logging

from data_builders.errors import InputError, unknown
from neural_stylist_jax.runs.config import READING_ITEMS, REPEATING, Config, Places

__all__ = ["COMMANDS", "check", "config", "define", "named", "parse", "places", "settings", "usage"]

_SETTINGS = [field.name for field in dataclasses.fields(Config)]
_READING = " ".join(READING_ITEMS)
_DATA = f"dataset source {_READING} disjoint"
_RUN = f"workdir weights items {_READING}"
_OUTFIT = f"{_RUN} outfits aspect figure json"
_SEARCH = f"{_OUTFIT} wardrobe where lock"
_EXAM = (
    f"weights split questions question_seed negatives aspect rule retrieval restage {_DATA}"
    " type_map json"
)
_HOSTS = "distributed coordinator processes process_id"
_OUTFIT_PARTS = "[PHOTO, TYPE=PHOTO or ITEM_ID]..."
# Those of absl itself, such as --verbosity and --pdb_post_mortem. Help is ours.
_ABSL = {
    flag.name: flag
    for module in (app, logging)
    for flag in flags.FLAGS.get_flags_for_module(module)
    if not flag.name.startswith("help")
}
_COMMON = ["plugin", "data_dir", "cache_dir"]
# A flag that does nothing unless one of these others is given too.
_NEEDS = {"processes": ("coordinator", "distributed"), "process_id": ("coordinator", "distributed")}
_NEEDS_WHEN_STYLING: dict[str, tuple[str, ...]] = {"where": ("items",)}
_NEEDS_WHEN_STYLING |= dict.fromkeys(("out", "max_share"), ("each",)) | {"again": ("out",)}
_NEEDS_WHEN_STYLING |= dict.fromkeys(READING_ITEMS, ("items", "wardrobe"))


class Command(NamedTuple):
    module: str
    summary: str
    flags: str
    operands: str = ""  # What it takes besides flags, if anything.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys((*self.flags.split(), *_COMMON)))


COMMANDS = {
    "demo": Command(
        "demo",
        "Train on drawings, then diagnose and repair an outfit.",
        "workdir figure dataset epochs json",
    ),
    "prepare": Command("runs", "Check raw data and write it as a TFDS data set.", f"{_DATA} json"),
    "train": Command(
        "runs",
        "Train a model, or resume. With photos and no outfits, make a starter run.",
        f"workdir {' '.join(_SETTINGS)} {_HOSTS} json",
    ),
    "repeat": Command(
        "runs",
        "Train into --workdir as an earlier run was trained.",
        f"workdir {' '.join(REPEATING)} {_HOSTS} json",
        "RUN",
    ),
    "evaluate": Command(
        "runs",
        "Measure AUC, accuracy, FITB and culprit accuracy.",
        f"workdir predictions {_EXAM}",
    ),
    "compare": Command(
        "runs",
        "Paired differences from a baseline run. Commas join the seeds of one side.",
        _EXAM,
        "BASELINE RUN...",
    ),
    "describe": Command(
        "styling",
        "Say what each photo shows: type, colour, or no garment.",
        f"{_RUN} embeddings json",
        "[PHOTO]...",
    ),
    "score": Command("styling", "Say how well an outfit goes together.", _OUTFIT, _OUTFIT_PARTS),
    "diagnose": Command("styling", "Say which item is at fault, and why.", _OUTFIT, _OUTFIT_PARTS),
    "recommend": Command(
        "styling",
        "Repair an outfit by swapping items.",
        f"{_SEARCH} max_swaps threshold wish",
        _OUTFIT_PARTS,
    ),
    "complete": Command(
        "styling",
        "Add items to an outfit, build one, or make a look for every item.",
        f"{_SEARCH} types color wish count each out again max_share",
        _OUTFIT_PARTS,
    ),
    "swap": Command(
        "styling",
        "Offer replacements for one item.",
        f"{_SEARCH} remove to_type wish count",
        _OUTFIT_PARTS,
    ),
    "similar": Command(
        "styling", "Offer outfits in a similar style.", f"{_SEARCH} count", _OUTFIT_PARTS
    ),
    "cart": Command(
        "styling",
        "Find the best outfits among the given items.",
        f"{_OUTFIT} lock count",
        _OUTFIT_PARTS,
    ),
    "serve": Command(
        "styling",
        "Serve the page and the JSON API.",
        f"{_RUN} wardrobe where show host port api_key allow_origin",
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
    "threshold": (float, 0.9, "Stop once the best grade is this likely."),
    "lock": (tuple, (), "An item, by id or file, that must stay. Repeatable."),
    "types": (tuple, (), "Types to add, separated by commas; by default those of a usual outfit."),
    "color": (str, "", "A colour's name or hex value, for the first type added."),
    "wish": (str, "", 'In words, such as "a summer wedding" or "brown suede boots".'),
    "each": (bool, False, "Make a look for every item on offer."),
    "out": (str, "", "Write those looks to this CSV table, with contact sheets beside it."),
    "again": (bool, False, "Add another look for each item whose looks in --out have verdicts."),
    "max_share": (float, 0.02, "The greatest share of those looks that one item may be in."),
    "count": (int, 3, "How many outfits to offer."),
    "remove": (str, "", "The item to replace, by id or file."),
    "to_type": (str, "", "The replacement's type; by default the same."),
    "show": (tuple, (), "A column that visitors may see and filter by. Repeatable."),
    "allow_origin": (tuple, (), "A site, as https://shop.example, that may call it. Repeatable."),
    "host": (str, "127.0.0.1", "The address to listen on."),
    "port": (int, 8000, "The port to listen on."),
    "api_key": (
        str,
        "",
        "Require this key. NEURAL_STYLIST_API_KEY keeps it out of the process list.",
    ),
}


_DEFINERS: dict[Any, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    tuple: flags.DEFINE_multi_string,
}


def _flag_for(field: dataclasses.Field[Any]) -> tuple[Any, Any, str]:
    is_tuple = typing.get_origin(field.type) is tuple
    kind = tuple if is_tuple else next(k for k in _DEFINERS if field.type in (k, k | None))
    text, choices = field.metadata["help"], field.metadata["choices"]
    return kind, field.default, f"{text} One of: {', '.join(choices)}." if choices else text


def define() -> flags.FlagValues:
    values = flags.FlagValues()
    table = _FLAGS | {field.name: _flag_for(field) for field in dataclasses.fields(Config)}
    for name, (kind, default, text) in table.items():
        _DEFINERS[kind](name, default, text, flag_values=values, module_name=__name__)
    for name, flag in _ABSL.items():
        values[name] = flag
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
    entry = COMMANDS[command]
    given = [name for name in values if values[name].present and values[name].name not in _ABSL]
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


def usage(values: flags.FlagValues, command: str = "", full: bool = False) -> str:
    if command not in COMMANDS:
        lines = [f"  {name:<11}{entry.summary}" for name, entry in COMMANDS.items()]
        more = (
            "`neural-stylist COMMAND --help` lists its flags, and --helpfull adds absl's own.\n"
            "Every flag works in a --flagfile."
        )
        return "\n".join(["Usage: neural-stylist COMMAND [flags]", "", *lines, "", more])
    entry = COMMANDS[command]
    lines = [
        f"Usage: neural-stylist {command} [flags] {entry.operands}".strip(),
        "",
        entry.summary,
        "",
    ]
    for name in (*entry.names, *_ABSL) if full else entry.names:
        text = values[name].help.splitlines()[0].rstrip(";")  # absl adds a line if repeatable.
        if values[name].default and command != "demo":  # The demo has defaults of its own.
            text += f" Default: {values[name].default}."
        heading = f"  --{name:<15} "
        lines.append(textwrap.fill(text, 100, initial_indent=heading, subsequent_indent=" " * 20))
    return "\n".join(lines)


def named(values: flags.FlagValues, names: Sequence[str]) -> dict[str, Any]:
    return {name: values[name].value for name in names}


def settings(values: flags.FlagValues, names: Sequence[str]) -> dict[str, Any]:
    """As `Config` takes them."""
    given = named(values, names)
    return {name: tuple(x) if isinstance(x, list) else x for name, x in given.items()}


def config(values: flags.FlagValues) -> Config:
    return Config(**settings(values, _SETTINGS))


def places(values: flags.FlagValues) -> Places:
    return Places(values.data_dir, values.cache_dir)
