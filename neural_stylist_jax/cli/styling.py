"""The commands that put a `Stylist` to work."""

import collections
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl.flags import FlagValues
from tqdm import tqdm

from data_builders.errors import InputError
from data_builders.options import Options
from data_builders.outfit_table import check_groups, read_outfits
from data_builders.paths import local_path
from data_builders.tables import clean
from neural_stylist_jax.cli import each, flags, printing
from neural_stylist_jax.data.prefetch import prefetch_after_first
from neural_stylist_jax.runs import config
from neural_stylist_jax.runs.config import READING_ITEMS, name_values
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist import listings
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.listings import Listing

__all__ = ["run"]

_SEARCHES = ("recommend", "complete", "swap", "similar", "serve")
_BATCHED = ("score", "diagnose", "recommend")  # Each has a method for many outfits.
_OPTIONS = ("aspect", "max_swaps", "threshold", "color", "wish", "count", "remove", "to_type")
_PRINTERS: dict[str, Callable[[str, Any], str]] = {
    "score": printing.score,
    "diagnose": printing.diagnosis,
    "recommend": printing.repair,
}

Outfits = Mapping[str, Sequence[Any]]


def _listings(stylist: Stylist, values: FlagValues) -> dict[str, Listing]:
    """By flag. Beside a catalogue, a wardrobe shares only `skip_missing`."""
    found, options = {}, Options(**flags.named(values, READING_ITEMS))
    for flag in ("items", "wardrobe"):
        if path := values[flag].value:
            found[flag] = listing = listings.read(path, stylist.run, options)
            if not values.outfits:
                options.check_mapped(listing.entries[0].columns, ())
            options = Options(skip_missing=values.skip_missing)
    return found


def _table_of_outfits(name: str, values: FlagValues, listed: dict[str, Listing]) -> Outfits:
    path, shop = local_path(values.outfits), listed["items"]
    items = {entry.item.id: entry.item for part in listed.values() for entry in part.entries}
    header, least = shop.entries[0].columns, 1 if name == "complete" else 2
    outfits = read_outfits(
        path, items, shop.options, item_header=header, annotated=False, least=least
    )
    if name in _SEARCHES:
        check_groups(path, outfits, items)
    return {outfit.id: outfit.items for outfit in outfits}


def _catalog(
    stylist: Stylist, values: FlagValues, listed: dict[str, Listing], only: set[str] | None
) -> Catalog | None:
    parts = [
        stylist.indexer.garments(part, owned=flag == "wardrobe", only=only)
        for flag, part in listed.items()
    ]
    if not parts:
        return None
    wanted = collections.defaultdict(list)
    for column, value in name_values("where", values.where):
        wanted[column].append(value)
    return sum(parts[1:], parts[0]).where(**wanted)


def _part(text: str, items: Catalog | None) -> str | tuple[str, str]:
    """An item's id, or else a photo with its type, which is empty if it is to be guessed."""
    if items is not None and items.lists(text):
        return text
    if os.path.exists(local_path(text)):
        return "", text
    if "=" in text:
        kind, _, file = text.partition("=")
        return kind, file
    return ("", text) if items is None else text


def _options(name: str, values: FlagValues) -> dict[str, Any]:
    types = [kind for entry in values.types for kind in entry.split(",") if kind.strip()]
    names = [flag for flag in _OPTIONS if flag in flags.COMMANDS[name].names]
    options = flags.named(values, names)
    if "lock" in flags.COMMANDS[name].names:
        options["locked"] = values.lock
    return options | ({"types": types} if name == "complete" else {})


def _serve(stylist: Stylist, items: Any, values: FlagValues) -> None:
    try:
        from neural_stylist_jax.service.serving import serve
    except ModuleNotFoundError as error:
        raise InputError(
            f"serve needs {error.name}: install this package with its serve extra"
        ) from None
    key = values.api_key or os.environ.get("NEURAL_STYLIST_API_KEY", "")
    serve(
        stylist,
        items,
        values.host,
        values.port,
        key,
        config.listed(values.show),
        config.listed(values.allow_origin),
    )


def _describe(stylist: Stylist, values: FlagValues, rest: list[str]) -> None:
    if bool(values.items) == bool(rest):
        raise InputError("describe needs either --items, a folder or a table, or some photos")
    given = values.items or [_part(text, None) for text in rest]
    for result in stylist.describe(
        given, embeddings=values.embeddings, **flags.named(values, READING_ITEMS)
    ):
        printing.emit(result, values.json, printing.appearance)


def _check(name: str, values: FlagValues, rest: list[str]) -> None:
    if name == "swap" and not values.remove:
        raise InputError("swap needs --remove, the item to replace")
    if values.outfits and (rest or not values.items):
        raise InputError("--outfits goes with --items, and with no other outfit")
    if values.each:
        unused = [f"--{x}" for x in ("outfits", "count", "lock", "figure") if values[x].present]
        if unused or rest:
            raise InputError(f"--each makes one look an item: leave out {[*unused, *rest][0]}")
    needs_none = name in ("complete", "serve") or (name == "cart" and values.items)
    if not (values.outfits or rest or needs_none):
        raise InputError(f"{name} needs an outfit: shirt.jpg jeans.jpg, or --items and --outfits")
    if name in _SEARCHES and not (values.items or values.wardrobe):
        raise InputError(f"{name} needs candidates: give --items or --wardrobe")


def _draw(
    name: str, path: Path, stylist: Stylist, worn: Clothes, result: Any, items: Any, aspect: str
) -> None:
    from neural_stylist_jax.stylist import figures  # Matplotlib is slow to import.

    if name in _PRINTERS:
        repair = result if name == "recommend" else None
        figures.draw(path, worn, stylist.diagnose(worn, aspect=aspect), repair, items)
    else:
        figures.draw_offers(path, result, worn, items)


def _by_outfit[T](outfits: Outfits, results: Iterator[T]) -> Iterator[tuple[str, T]]:
    """With a progress bar, unless the results themselves show on the terminal."""
    hidden = len(outfits) == 1 or sys.stdout.isatty()
    with tqdm(outfits, unit="outfit", delay=3, mininterval=1, disable=hidden) as keys:
        for key in keys:
            try:
                result = next(results)
            except InputError as error:
                if len(outfits) > 1:
                    raise InputError(f"{error}\nStopped at outfit {key}.") from None
                raise
            yield key, result


def _answer_each(
    name: str, stylist: Stylist, values: FlagValues, outfits: Outfits, items: Catalog | None
) -> None:
    def answer(outfit: Sequence[Any]) -> tuple[Clothes, Any]:
        options = _options(name, values)
        if values.outfits and values.lock:  # A lock holds in whichever outfits have the item.
            options["locked"] = [item for item in values.lock if clean(item) in outfit]
        worn = stylist.wear(outfit, items, least=0)
        return worn, getattr(stylist, name)(worn, items, **options)

    # One searches in Python while another's candidates are scored.
    answers = prefetch_after_first(answer, outfits.values(), threads=2)
    for n, (key, (worn, result)) in enumerate(_by_outfit(outfits, answers), 1):
        if values.figure:
            path = local_path(values.figure)
            path = path.with_stem(f"{path.stem}-{n}") if len(outfits) > 1 else path
            _draw(name, path, stylist, worn, result, items, values.aspect)
        printing.emit_for(key, result, values.json, _PRINTERS.get(name, printing.offers))


def run(name: str, values: FlagValues, rest: list[str]) -> None:
    stylist = Stylist(Run.open(values.workdir, values.weights or ""), flags.places(values))
    if name == "describe":
        return _describe(stylist, values, rest)
    stylist.run.scorer.check_aspect(values.aspect)
    _check(name, values, rest)
    listed = _listings(stylist, values)
    table = _table_of_outfits(name, values, listed) if values.outfits else {}
    # Searches need the whole catalogue; the other commands, only what is worn.
    worn = {*rest, *(item for outfit in table.values() for item in outfit)}
    items = _catalog(stylist, values, listed, None if name in _SEARCHES or not worn else worn)
    if stylist.run.caveat and not values.json:
        print(stylist.run.caveat)
    if values.each and items is not None:
        options = _options(name, values)
        del options["count"], options["locked"]
        return each.run(stylist, items, values, options)
    if name == "serve":
        return _serve(stylist, items, values)
    if items is None or not table:
        return _answer_each(
            name, stylist, values, {"outfit": [_part(x, items) for x in rest]}, items
        )
    for item in map(clean, values.lock):
        if item not in worn:
            raise InputError(f"--lock={item}: no outfit of {values.outfits} has that item")
    outfits = items.wearable(table)
    if name not in _BATCHED or values.figure:
        return _answer_each(name, stylist, values, outfits, items)
    many = getattr(stylist, f"{name}_many")
    results = many(list(outfits.values()), items, **_options(name, values))
    for key, result in _by_outfit(outfits, iter(results)):
        printing.emit_for(key, result, values.json, _PRINTERS[name])
    return None
