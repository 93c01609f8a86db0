"""The commands that put a `Stylist` to work."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl.flags import FlagValues

from data_builders.catalog_files import read_items, read_outfits
from data_builders.errors import InputError
from data_builders.tables import clean
from neural_stylist_jax.cli import printing
from neural_stylist_jax.runs.config import name_values
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog

__all__ = ["run"]

_SEARCHES = ("recommend", "complete", "swap", "similar", "serve")


def _outfits(name: str, values: FlagValues, rest: list[str]) -> dict[str, Sequence[Any]]:
    if not values.outfits:
        if not rest and name not in ("complete", "serve"):
            raise InputError(
                f"{name} needs an outfit: shirt.jpg jeans.jpg, or --items and --outfits"
            )
        return {"outfit": rest}
    if rest or not values.items:
        raise InputError("--outfits goes with --items, and with no other outfit")
    known = {
        entry.item.id
        for path in (values.items, values.wardrobe)
        if path
        for entry in read_items(Path(path), typed=False)
    }
    outfits = read_outfits(
        Path(values.outfits), known, annotated=False, least=1 if name == "complete" else 2
    )
    return {outfit.id: list(outfit.items) for outfit in outfits}


def _part(text: str, items: Catalog | None) -> str | tuple[str, str]:
    """An item's id, or else a photo with its type, which is empty if it is to be guessed."""
    if items is not None and items.lists(text):
        return text
    if os.path.exists(os.path.expanduser(text)):
        return "", text
    if "=" in text:
        kind, _, file = text.partition("=")
        return kind, file
    return ("", text) if items is None else text


def _catalog(
    name: str, stylist: Stylist, values: FlagValues, outfits: dict[str, Sequence[Any]]
) -> Catalog | None:
    """Searches need the whole catalogue; the other commands, only what is worn."""
    worn = {part for outfit in outfits.values() for part in map(clean, outfit)}
    only = None if name in _SEARCHES else worn
    if only is None and not (values.items or values.wardrobe):
        raise InputError(f"{name} needs candidates: give --items or --wardrobe")
    paths = [
        (path, owned) for path, owned in ((values.items, False), (values.wardrobe, True)) if path
    ]
    parts = [stylist.index(path, owned=owned, only=only) for path, owned in paths]
    if not parts:
        return None
    wanted = collections.defaultdict(list)
    for column, value in name_values("where", values.where):
        wanted[column].append(value)
    return sum(parts[1:], parts[0]).where(**wanted)


def _options(name: str, values: FlagValues) -> dict[str, Any]:
    types = [kind for entry in values.types for kind in entry.split(",") if kind.strip()]
    options: dict[str, dict[str, Any]] = {
        "recommend": {
            "max_swaps": values.max_swaps,
            "threshold": values.threshold,
            "locked": values.lock,
        },
        "complete": {"types": types, "color": values.color, "count": values.count},
        "swap": {"remove": values.remove, "to_type": values.to_type, "count": values.count},
        "similar": {"count": values.count},
        "cart": {"count": values.count},
    }
    return options.get(name, {}) | {"aspect": values.aspect}


def _serve(stylist: Stylist, items: Any, values: FlagValues) -> None:
    try:
        from neural_stylist_jax.service.app import serve
    except ModuleNotFoundError as error:
        raise InputError(
            f"serve needs {error.name}: install this package with its serve extra"
        ) from None
    serve(
        stylist,
        items,
        values.host,
        values.port,
        values.api_key or os.environ.get("NEURAL_STYLIST_API_KEY", ""),
    )


def _describe(stylist: Stylist, values: FlagValues, rest: list[str]) -> None:
    if bool(values.items) == bool(rest):
        raise InputError("describe needs either --items, a folder or a table, or some photos")
    given = values.items or [_part(text, None) for text in rest]
    for result in stylist.describe(given, embeddings=values.embeddings):
        printing.emit(result, values.json, printing.appearance)


def run(name: str, values: FlagValues, rest: list[str]) -> None:
    stylist = Stylist.load(values.workdir, cache_dir=values.cache_dir)
    if name == "describe":
        return _describe(stylist, values, rest)
    stylist.run.scorer.check_aspect(values.aspect)
    if name == "swap" and not values.remove:
        raise InputError("swap needs --remove, the item to replace")
    outfits = _outfits(name, values, rest)
    items, options = _catalog(name, stylist, values, outfits), _options(name, values)
    if name == "serve":
        return _serve(stylist, items, values)
    if not values.outfits:
        outfits = {"outfit": [_part(text, items) for text in rest]}
    elif items is not None:
        outfits = items.wearable(outfits)
    if name == "score" and values.outfits and items is not None and not values.figure:
        for key, result in zip(
            outfits, stylist.score_many(list(outfits.values()), items, **options), strict=True
        ):
            printing.emit({"outfit_id": key} | result, values.json, printing.verdict)
        return None
    if items and values.outfits:
        for item in values.lock:
            items.find(item)
    printers = {
        "score": printing.verdict,
        "diagnose": printing.diagnosis,
        "recommend": printing.repair,
    }
    for n, (key, outfit) in enumerate(outfits.items(), 1):
        if (
            values.outfits and name == "recommend"
        ):  # A lock holds in whichever outfits have the item.
            options["locked"] = [item for item in values.lock if item in outfit]
        worn: Any = outfit if name == "complete" else stylist.wear(outfit, items)
        result = getattr(stylist, name)(worn, items, **options)
        if values.figure and name in printers:
            from neural_stylist_jax.stylist import figures  # Matplotlib is slow to import.

            path = Path(values.figure)
            path = path.with_stem(f"{path.stem}-{n}") if len(outfits) > 1 else path
            repair = result if name == "recommend" else None
            figures.draw(path, worn, stylist.diagnose(worn, aspect=values.aspect), repair, items)
        result = {"outfit_id": key} | (result if name in printers else {"outfits": result})
        printing.emit(result, values.json, printers.get(name, printing.offers))
    return None
