"""A catalogue's items, from a table, a Shopify product export or a folder of photos."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from data_builders.errors import InputError
from data_builders.folders import find_photos
from data_builders.messages import note
from data_builders.options import ITEM_COLUMNS, Options
from data_builders.records import Item
from data_builders.tables import Row, clean, read_table

__all__ = ["Listed", "read_items", "type_name"]

# Shopify's names, before and after it renamed its columns.
_SHOPIFY = [
    *(("handle", "item_id"), ("image_src", "image")),
    *(("url_handle", "item_id"), ("product_image_url", "image")),
]


@dataclasses.dataclass(frozen=True)
class Listed:
    item: Item
    folder: Path  # That `image` is relative to.
    image: str  # A path or a web address; see `photo_files.locate`.
    where: str
    columns: dict[str, str] = dataclasses.field(default_factory=dict)  # The whole row.
    free_type: bool = False  # Whether its type is a folder's or a department's name, as `summer`.
    published: bool = True

    @property
    def path(self) -> Path:
        return self.folder / self.image


def type_name(text: str) -> str:
    return " ".join(clean(text).casefold().split())


def read_items(
    path: Path, options: Options = Options(), *, expected: Collection[Path] = ()
) -> list[Listed]:
    """An item's type may be the empty text. `expected` are a folder's files that are no items."""
    if path.is_dir():
        if unused := [name for name in options.given if name not in ("skip_missing", "disjoint")]:
            raise InputError(f"--{unused[0]} is for a table, and {path} is a folder")
        photos = find_photos(path, expected)
        return [_in_folder(path, photo.relative_to(path)) for photo in photos]
    mapped = options.aliases(ITEM_COLUMNS)
    aliases = [*_SHOPIFY, *zip(ITEM_COLUMNS, ITEM_COLUMNS, strict=True), *mapped]
    required = "item_id", "image"
    rows = read_table(path, required, ITEM_COLUMNS, aliases=aliases, filled=["item_id"])
    shopify = _is_shopify(rows)
    listed: dict[str, Listed] = {}
    for row in _products(rows) if shopify else rows:
        row.require(name for name in required if not (shopify and name == "image"))
        if "\n" in row.cells.get("title", ""):
            note(row.where, "the title runs over several lines. Is a quote left open?")
        entry = _in_table(path, row, shopify)
        first = listed.setdefault(entry.item.id, entry)
        if (first.item, first.image) != (entry.item, entry.image):
            raise InputError(
                f"{row.where}: item {entry.item.id!r} is already described in {first.where}"
            )
    return list(listed.values())


def _in_folder(folder: Path, photo: Path) -> Listed:
    """A photo's subfolder is its type."""
    kind = type_name(photo.parts[0]) if len(photo.parts) > 1 else ""
    item = Item(clean(photo.as_posix()), kind)
    return Listed(item, folder, str(photo), str(folder), free_type=True)


def _in_table(path: Path, row: Row, shopify: bool) -> Listed:
    cells = row.cells
    title = " ".join(cells.get("title", "").split())
    group = type_name(cells.get("group", ""))
    item = Item(cells["item_id"], type_name(cells.get("type", "")), title, group)
    states = {
        cells.get(n, "").casefold() for n in ("published", "published_on_online_store", "status")
    }
    published = not (shopify and states & {"false", "draft", "archived", "unlisted"})
    image = cells["image"].replace("\\", "/")
    return Listed(item, path.parent, image, row.where, cells, shopify, published)


def _is_shopify(rows: list[Row]) -> bool:
    """Whether the ids are handles, beside Shopify's column of photos."""
    theirs = {ours: name for name, ours in _SHOPIFY if name in rows[0].cells}
    return len(theirs) == 2 and all(r.cells["item_id"] == r.cells[theirs["item_id"]] for r in rows)


def _products(rows: list[Row]) -> list[Row]:
    """A product's later rows hold its other variants and photos. The first photo stands for it."""
    products: dict[str, Row] = {}
    for row in rows:
        product = products.setdefault(row.cells["item_id"], row).cells
        product["image"] = product["image"] or row.cells["image"]
    return list(products.values())
