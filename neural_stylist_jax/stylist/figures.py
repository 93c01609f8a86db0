"""Draws an outfit, its blame and its repair, after the paper's Figs. 8-18."""

import io
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from data_builders import images
from data_builders.errors import InputError
from data_builders.paths import output_path
from data_builders.tables import clean
from neural_stylist_jax.models.base import LEVELS
from neural_stylist_jax.stylist.clothes import Clothes, Entry
from neural_stylist_jax.stylist.results import Diagnosis, Offers, Repair

__all__ = ["GREEN", "RED", "draw", "draw_offers", "save", "show"]

RED, GREEN, _GREY, _LINE = "#c8372d", "#23824b", "#8a8f98", "#dfe2e6"


def show(axes: Any, photo: bytes, caption: str, color: str = "") -> None:
    axes.imshow(images.decode(photo, side=320))
    axes.set(xticks=[], yticks=[])
    axes.set_xlabel(caption, color=color or "black", weight="bold" if color else "normal")
    axes.spines[:].set(color=color or _LINE, linewidth=3 if color else 1)


def _row(
    panel: Any, title: str, entries: list[Entry], captions: list[str], marked: set[str], color: str
) -> None:
    panel.suptitle(title, x=0.01, ha="left", weight="bold", size=12)
    for axes, entry, caption in zip(
        panel.subplots(1, len(entries)), entries, captions, strict=True
    ):
        show(axes, entry.read(), caption, color if entry.id in marked else "")


def _bars(axes: Any, title: str, values: list[tuple[str, float]]) -> None:
    """The longest is red."""
    names, heights = zip(*values, strict=True)
    colors = np.where(np.equal(heights, max(heights)), RED, _GREY).tolist()
    axes.barh(np.arange(len(names)), heights, color=colors, tick_label=names)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_title(title, loc="left", size=10)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False, labelsize=9)


def _charts(panel: Any, diagnosis: Diagnosis) -> None:
    """Blame by item, by pair and by level, where there are several to compare."""
    worst = diagnosis["items"][0]
    type_of = {item["item_id"]: item["type"] for item in diagnosis["items"]}
    by_item = [(item["type"], item["blame"]) for item in diagnosis["items"][:8]]
    by_pair = [
        (" + ".join(type_of[item] for item in pair["items"]), pair["blame"])
        for pair in diagnosis["pairs"][:6]
    ]
    by_level = [
        (name, blame) for name, blame in worst["levels"].items() if name in LEVELS and blame
    ]
    charts = [
        ("Blame by item", by_item),
        ("By pair", by_pair),
        (f"By level, for the {worst['type']}", by_level),
    ]
    charts = [chart for chart in charts if len(chart[1]) > 1]
    for axes, chart in zip(panel.subplots(1, len(charts), squeeze=False)[0], charts, strict=True):
        _bars(axes, *chart)


def _repaired(panel: Any, worn: Clothes, repair: Repair, items: Clothes | None) -> None:
    added = {swap["add"] for swap in repair["swaps"]}
    entries = [_entry(item["item_id"], worn, items) for item in repair["items"]]
    captions = [f"new {entry.type}" if entry.id in added else entry.type for entry in entries]
    title = f"Repaired: {repair['level_after']}, score {repair['score_after']:.2f}"
    _row(panel, title, entries, captions, added, GREEN)


def draw(
    path: Path | str,
    worn: Clothes,
    diagnosis: Diagnosis,
    repair: Repair | None = None,
    items: Clothes | None = None,
) -> None:
    """`items` holds what the repair added."""
    heights = [3.0, 2.1, 2.7] if repair and repair["swaps"] else [3.0, 2.1]
    with rc_context({"text.parse_math": False}):  # A title may hold dollar signs.
        figure = Figure(figsize=(max(8.5, 1.3 * len(worn)), sum(heights)), layout="constrained")
        panels: Any = figure.subfigures(len(heights), height_ratios=heights)
        verdict = f"{diagnosis['level'].capitalize()}, score {diagnosis['score']:.2f}"
        title = f"{verdict}\n{textwrap.fill(diagnosis['reason'], 85)}"
        worst = diagnosis["items"][0]["item_id"]
        _row(panels[0], title, list(worn.entries), worn.types, {worst}, RED)
        _charts(panels[1], diagnosis)
        _footnote(figure, diagnosis.get("caveat", ""))
        if repair and repair["swaps"]:
            _repaired(panels[2], worn, repair, items)
        save(figure, path)


def draw_offers(path: Path | str, offers: Offers, worn: Clothes, items: Clothes | None) -> None:
    """A row for each offer. What it adds to `worn`, from `items`, is marked."""
    widest = max((len(offer["items"]) for offer in offers), default=0)
    size = max(6, 1.7 * widest), 2.4 * max(len(offers), 1)
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=size, layout="constrained")
        panels = figure.subfigures(max(len(offers), 1), squeeze=False)[:, 0]
        if not offers:
            figure.suptitle(textwrap.fill(f"No candidates: {offers.why}", 60))
        for n, (panel, offer) in enumerate(zip(panels, offers, strict=False), 1):
            entries = [_entry(item["item_id"], worn, items) for item in offer["items"]]
            added = {entry.id for entry in entries} - {entry.id for entry in worn.entries}
            title = f"Offer {n}: {offer['level']}, score {offer['score']:.2f}"
            captions = [offer["wished"].get(entry.id, entry.type) for entry in entries]
            _row(panel, title, entries, captions, added, GREEN)
        _footnote(figure, offers[0].get("caveat", "") if offers else "")
        save(figure, path)


def _footnote(figure: Figure, text: str) -> None:
    if text:
        figure.supxlabel(textwrap.fill(text, 90), size=8)


def _entry(item: str, worn: Clothes, items: Clothes | None) -> Entry:
    home = worn if items is None or clean(item) in worn.number else items
    return home.entries[home.find(item)]


def save(figure: Figure, path: Path | str) -> None:
    """Renders in memory first, so that a failure leaves no half-written file."""
    file = io.BytesIO()
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".jpg", ".pdf", ".svg"):
        raise InputError(f"{path}: a figure's name must end in .png, .jpg, .pdf or .svg")
    target = output_path(path, "a figure", b"Matplotlib")
    # It signs the other formats by itself.
    signed: dict[str, Any] = {"pil_kwargs": {"comment": "Matplotlib"}} if suffix == ".jpg" else {}
    figure.savefig(file, format=suffix[1:], dpi=110, **signed)
    target.write_bytes(file.getvalue())
