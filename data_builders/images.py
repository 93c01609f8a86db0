"""The one image reader, for training and inference alike."""

import functools
import hashlib
import io
import warnings
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps

from data_builders.errors import InputError
from data_builders.limits import MAX_PIXELS

__all__ = ["SUFFIXES", "decode", "digest", "read_bytes"]

SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".gif", ".bmp", ".tif", ".tiff"),
)
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF")

pi_heif.register_heif_opener()
# Pillow's warning starts above MAX_PIXELS, where `decode` refuses anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def digest(data: bytes) -> str:
    """A photo's identity: the hash of its file's content."""
    return hashlib.sha256(data).hexdigest()


def read_bytes(path: Path | str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'unreadable').lower()}") from None


@functools.lru_cache(32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or is for another mode, which viewers ignore too."""
    try:
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
        )
    except (OSError, ImageCms.PyCMSError):
        return None


def decode(
    data: bytes, name: str = "photo", *, side: int = 1024, use_profile: bool = True
) -> Image.Image:
    """An upright 8-bit sRGB image, transparency on white, at most `side` pixels each way."""
    too_large = InputError(f"{name}: over the limit of {MAX_PIXELS:,} pixels")
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        image.draft(None, (side, side))  # A JPEG decodes at reduced size, so it counts as that.
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        ImageOps.exif_transpose(image, in_place=True)
        profile = image.info.get("icc_profile") if use_profile else None
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        stored = {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB")
        transform = _to_srgb(profile, stored) if profile else None
        opaque = stored if transform else "RGB"
        image = image.convert("RGBA" if image.has_transparency_data else opaque)
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name}: not an image in one of {', '.join(_FORMATS)}") from None
    except InputError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise InputError(f"{name}: corrupt image ({error})") from None
    image.thumbnail((side, side))
    colors = transform.apply(image.convert(stored)) if transform else image
    if image.mode != "RGBA":
        return colors
    colors.putalpha(image.getchannel("A"))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), colors).convert("RGB")
