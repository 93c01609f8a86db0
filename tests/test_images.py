import struct
import zlib

import numpy as np
import pytest
from conftest import FIXTURES, saved
from PIL import Image, ImageCms, ImageDraw

from data_builders import InputError, images
from neural_stylist_jax.data import emptiness, palettes
from neural_stylist_jax.data.photos import Preprocessing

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


def profile_with_red_and_blue_swapped():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_an_embedded_profile_is_applied_except_for_a_format_1_run(format):
    data = saved(RED, format, icc_profile=profile_with_red_and_blue_swapped())
    for version, expected in ((2, (30, 30, 200)), (1, (200, 30, 30))):
        pixels = Preprocessing(32, "squash", version)(data)[0]
        np.testing.assert_allclose(pixels[5, 5], expected, atol=4)


def test_a_profile_leaves_transparency_white_and_a_useless_one_is_ignored():
    swapped = profile_with_red_and_blue_swapped()
    for image, profile, expected in (
        (Image.new("RGBA", (9, 9), (255, 0, 0, 128)), swapped, (127, 127, 255)),
        (RED.quantize(), swapped, (30, 30, 200)),
        (Image.new("L", (9, 9), 90), swapped, (90, 90, 90)),
        (RED, swapped[:200], (200, 30, 30)),
    ):
        decoded = images.decode(saved(image, icc_profile=profile))
        np.testing.assert_allclose(decoded.getpixel((5, 5)), expected, atol=2)


def test_heic_is_read_upright_in_its_true_colours():
    """Written by pillow-heif: 64 x 32, red beside white, to be turned right, with that profile."""
    data = (FIXTURES / "turned.heic").read_bytes()
    image = images.decode(data)
    assert image.size == (32, 64)
    corners = [image.getpixel((16, y)) for y in (8, 56)]
    np.testing.assert_allclose(corners, [(30, 30, 200), (255, 255, 255)], atol=6)
    with pytest.raises(InputError, match="IMG.HEIC: (not an image|corrupt)"):
        images.decode(data[:-40], "IMG.HEIC")


@pytest.mark.parametrize("side", [32, 224, 1200])
def test_blanks_and_noise_are_told_from_faint_garments(side):
    rng, shape = np.random.default_rng(0), (side, side, 3)

    def kind(pixels):
        image = Image.fromarray(np.broadcast_to(pixels, shape).astype(np.uint8))
        return emptiness.KINDS[emptiness.kind(images.decode(saved(image, "BMP"), side=512))]

    assert kind(0) == kind(255) == kind(np.linspace(90, 200, side)[:, None, None]) == "a blank"
    assert kind(rng.integers(256, size=shape)) == "noise"
    assert kind(255 * rng.integers(2, size=(side, side, 1))) == "noise"
    assert kind(rng.normal(12, 2, shape))  # The lens was covered.
    radius = np.hypot(*np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j])[..., None]
    assert kind(np.where(radius < 0.6, 250, 240)) == ""  # White on white.
    assert kind(np.where(abs(radius - 0.6) < 1.5 / min(side, 224), 120, 255)) == ""  # A chain.
    stripes = 240 * (np.arange(side) // 2 % 2)[:, None]
    assert kind(np.where(radius < 0.8, stripes, 120)) == ""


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
    _, palette, _ = Preprocessing(64)(on_gradient(color))
    np.testing.assert_allclose(255 * palettes.to_rgb(palette)[0], color, atol=6)
    assert palette[0, 4] > 0.8


def test_a_blank_photo_has_one_colour():
    pixels, palette, _ = Preprocessing(32)(saved(RED))
    assert pixels.shape == (32, 32, 3)
    assert palette[:, 4].tolist() == [1, 0, 0, 0, 0]
