"""The one image reader, for training and inference alike."""

import hashlib
import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from data_builders.errors import InputError
from data_builders.limits import MAX_PIXELS

__all__ = ["SUFFIXES", "decode", "digest", "read_bytes"]

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff")
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")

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


def decode(data: bytes, name: str = "photo", *, side: int = 1024) -> Image.Image:
    """An upright 8-bit RGB image, transparency on white, at most `side` pixels each way."""
    too_large = InputError(f"{name}: over the limit of {MAX_PIXELS:,} pixels")
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        image.draft(None, (side, side))  # A JPEG decodes at reduced size, so it counts as that.
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name}: not an image in one of {', '.join(_FORMATS)}") from None
    except InputError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise InputError(f"{name}: corrupt image ({error})") from None
    image.thumbnail((side, side))
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return image
