import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw

from data_builders import InputError, images
from neural_stylist_jax.data import palettes
from neural_stylist_jax.data.photos import Preprocessing


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


RED = Image.new("RGB", (20, 10), (200, 30, 30))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (saved(RED, "WEBP", lossless=True), (200, 30, 30)),
        (saved(RED.convert("CMYK"), "JPEG", quality=98), (200, 30, 30)),
        (saved(RED.quantize()), (200, 30, 30)),
        (saved(RED.quantize(), transparency=0), (255, 255, 255)),
        (saved(Image.new("L", (20, 10), 90)), (90, 90, 90)),
        (saved(Image.new("LA", (20, 10), (0, 0))), (255, 255, 255)),
        (saved(Image.new("RGBA", (20, 10), (0, 0, 0, 128))), (127, 127, 127)),
        (saved(Image.fromarray(np.full((10, 20), 90 * 257, np.uint16))), (90, 90, 90)),
    ],
    ids=["webp", "cmyk", "palette", "clear palette", "grey", "clear grey", "half clear", "16-bit"],
)
def test_every_mode_gives_the_colour_a_person_sees(data, expected):
    np.testing.assert_allclose(images.decode(data).getpixel((5, 5)), expected, atol=2)


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert images.decode(saved(RED, "JPEG", exif=exif)).size == (10, 20)


@pytest.mark.parametrize(
    "data", [b"", b"<html>", saved(Image.effect_noise((64, 64), 50), "JPEG")[:900]]
)
def test_broken_files_are_named(data):
    with pytest.raises(InputError, match="shirt.jpg: (not an image|corrupt)"):
        images.decode(data, "shirt.jpg")


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_decompression_bomb_is_refused_from_its_header(side):
    data = bytearray(saved(RED))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match="limit of 64,000,000 pixels"):
        images.decode(bytes(data))


def on_gradient(color):
    shade = np.linspace(240, 215, 200)[:, None, None] * np.array([1, 0.99, 0.95])
    image = Image.fromarray(np.broadcast_to(shade, (200, 160, 3)).astype(np.uint8))
    ImageDraw.Draw(image).rectangle((50, 110, 110, 170), color)
    return saved(image)


@pytest.mark.parametrize("color", [(30, 60, 160), (252, 252, 252), (10, 10, 10), (190, 40, 50)])
def test_the_palette_is_the_garments_and_not_the_backdrops(color):
    _, palette = Preprocessing(64)(on_gradient(color))
    np.testing.assert_allclose(255 * palettes.to_rgb(palette)[0], color, atol=6)
    assert palette[0, 4] > 0.8


def test_a_blank_photo_has_one_colour():
    pixels, palette = Preprocessing(32)(saved(RED))
    assert pixels.shape == (32, 32, 3)
    assert palette[:, 4].tolist() == [1, 0, 0, 0, 0]
