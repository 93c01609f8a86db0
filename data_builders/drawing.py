"""Draws the garments of `sketches`."""

import io
import random

from PIL import Image, ImageDraw

__all__ = ["COLORS", "PRINTS", "SHAPES", "draw"]

COLORS = {
    "warm": {
        "red": (205, 50, 50),
        "orange": (238, 130, 40),
        "yellow": (232, 190, 50),
        "coral": (240, 115, 100),
    },
    "cool": {
        "blue": (50, 100, 205),
        "teal": (30, 150, 155),
        "green": (55, 155, 85),
        "sky": (95, 170, 230),
    },
    "neutral": {"black": (45, 45, 48), "grey": (135, 135, 138), "silver": (182, 182, 185)},
}
PRINTS = ("plain", "striped", "dotted")

# By type and style: a name, the outline, and lines drawn over it. Points are x y on a 100 grid.
SHAPES = {
    "top": {
        "casual": (
            "tee",
            "38 20 44 26 56 26 62 20 76 25 92 43 79 52 72 44 72 82 28 82 28 44 21 52 8 43 24 25",
            [],
        ),
        "formal": (
            "blazer",
            "41 8 50 20 59 8 75 14 86 48 90 84 79 85 71 42 70 58 73 92 54 94 50 84"
            " 46 94 27 92 30 58 29 42 21 85 10 84 14 48 25 14",
            ["41 8 35 26 50 56 65 26 59 8", "50 20 50 84"],
        ),
    },
    "bottom": {
        "casual": (
            "shorts",
            "25 26 75 26 86 72 56 77 50 52 44 77 14 72",
            ["24 33 76 33", "50 33 50 52"],
        ),
        "formal": (
            "trousers",
            "32 5 68 5 73 36 71 96 54 96 50 36 46 96 29 96 27 36",
            ["31 12 69 12", "50 12 50 36"],
        ),
    },
    "shoes": {
        "casual": (
            "sneakers",
            "8 36 20 42 32 40 40 32 62 49 85 54 94 62 94 72 6 72",
            ["6 64 94 64", "40 43 46 37", "48 49 54 43", "56 54 61 48"],
        ),
        "formal": (
            "heels",
            "20 14 32 30 56 62 72 62 93 80 91 86 54 86 40 66 26 50 24 86 18 86 11 40 12 24",
            ["12 42 26 50"],
        ),
    },
    "bag": {
        "casual": ("tote", "20 36 80 36 75 93 25 93", ["35 42 36 18 43 9 57 9 64 18 65 42"]),
        "formal": (
            "clutch",
            "10 34 90 34 92 72 8 72",
            ["10 34 50 58 90 34", "47 58 53 58 53 63 47 63 47 58"],
        ),
    },
}
_CANVAS, _SIDE = 256, 128


def draw(kind: str, style: str, rgb: tuple[int, ...], pattern: str, rng: random.Random) -> bytes:
    """One garment as a PNG, with its own size, position and shade."""
    _, outline, details = SHAPES[kind][style]
    scale = [_CANVAS / 100 * rng.uniform(0.86, 0.98) for _ in "xy"]
    center = [_CANVAS / 2 + rng.uniform(-4, 4) for _ in "xy"]

    def points(text: str) -> list[float]:
        return [(int(v) - 50) * scale[n % 2] + center[n % 2] for n, v in enumerate(text.split())]

    shade = rng.uniform(0.88, 1.05)
    cloth = Image.new("RGB", (_CANVAS, _CANVAS), tuple(int(v * shade) for v in rgb))
    pen = ImageDraw.Draw(cloth)
    light = (250, 248, 242)
    step = rng.randint(27, 32)
    for row, y in enumerate(range(-rng.randrange(step), _CANVAS, step)):
        if pattern == "striped":
            pen.rectangle((0, y, _CANVAS, y + 10), light)
        elif pattern == "dotted":
            for x in range(-(row % 2) * step // 2, _CANVAS, step):
                pen.ellipse((x, y, x + 13, y + 13), light)
    mask = Image.new("L", cloth.size)
    ImageDraw.Draw(mask).polygon(points(outline), 255)
    image = Image.composite(cloth, Image.new("RGB", cloth.size, "white"), mask)
    for line in (points(outline) + points(outline)[:4], *map(points, details)):
        ImageDraw.Draw(image).line(line, (25, 25, 30), 3, "curve")
    file = io.BytesIO()
    image.reduce(_CANVAS // _SIDE).save(file, "PNG", compress_level=2)
    return file.getvalue()
