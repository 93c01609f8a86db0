"""Many looks on a page, to review by eye."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont, ImageOps
from tqdm import tqdm

from data_builders import images
from data_builders.errors import InputError
from data_builders.folders import NO_MEDIA
from data_builders.messages import printable
from neural_stylist_jax.stylist.clothes import Clothes

__all__ = ["draw_sheets"]

_COLUMNS, _ROWS = 2, 10
_WIDTH, _HEIGHT, _CAPTION, _GAP = 120, 150, 26, 24  # Pixels: a photo's box, and around a look.


def draw_sheets(folder: Path, looks: Mapping[str, Sequence[str]], items: Clothes) -> dict[str, int]:
    """Writes `1.jpg` and so on, in the order of `looks`. Returns each look's sheet."""
    if any(folder.glob("*")) and not (folder / NO_MEDIA).exists():
        raise InputError(f"{folder} holds other files than contact sheets. Move it, and run again.")
    folder.mkdir(exist_ok=True)
    (folder / NO_MEDIA).touch()  # It may lie among the photos, and must not be taken for some.
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 15)

    @functools.lru_cache(4096)
    def thumbnail(item: str) -> Image.Image:
        photo = images.decode(items.entries[items.find(item)].read(), item, side=2 * _HEIGHT)
        return ImageOps.pad(photo, (_WIDTH - 4, _HEIGHT), color="white")

    keys, sheets = list(looks), dict[str, int]()
    starts = range(0, len(keys), _COLUMNS * _ROWS)
    for number, start in enumerate(tqdm(starts, "Drawing", unit="sheet"), 1):
        page = keys[start : start + _COLUMNS * _ROWS]
        width = _WIDTH * max(len(looks[key]) or 1 for key in page) + 2 * _GAP
        height = _HEIGHT + _CAPTION + _GAP // 2
        sheet = Image.new("RGB", (_COLUMNS * width, min(_ROWS, len(page)) * height + _GAP), "white")
        places = itertools.product(range(_COLUMNS), range(_ROWS))
        for key, (column, row) in zip(page, places, strict=False):
            left, top = column * width + _GAP, row * height + _GAP // 2
            ImageDraw.Draw(sheet).text((left, top + 4), printable(key), "black", font)
            for slot, item in enumerate(looks[key]):
                sheet.paste(thumbnail(item), (left + slot * _WIDTH, top + _CAPTION))
        sheet.save(folder / f"{number}.jpg", quality=85)
        sheets |= dict.fromkeys(page, number)
    return sheets
