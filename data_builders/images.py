"""The one image reader, for training and inference alike."""

import functools
import hashlib
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps

from data_builders.errors import InputError
from data_builders.limits import MAX_PIXELS

__all__ = ["SUFFIXES", "decode", "digest", "fault", "is_photo", "read_bytes", "to_bytes"]

SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".gif", ".bmp", ".tif", ".tiff"),
)
_RAW = (".dng", ".nef", ".cr2", ".arw", ".pef", ".srw")  # They open as TIFFs of their thumbnails.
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


def is_photo(path: Path) -> bool:
    """By its content, or else by its name: a damaged photo is an error, not some other file."""
    if not path.is_file() or path.suffix.lower() in _RAW:
        return False
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        Image.open(path, formats=_FORMATS).close()
    except Exception as error:  # Pillow's readers raise many kinds.
        return isinstance(error, Image.DecompressionBombError)
    return True


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    """Floats and wide integers state no range, so the largest value tells: 1, 255 or 65,535."""
    top = np.nanmax(values, initial=0)
    white = 1 if top < 2 and values.dtype.kind in "fb" else 255 if top < 512 else 65_535
    return np.rint(np.nan_to_num(values / white).clip(0, 1) * 255).astype(np.uint8)


def _from_array(array: np.ndarray, name: str) -> Image.Image:
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))
    if not (shaped and array.size and array.dtype.kind in "fbiu"):
        raise InputError(
            f"{name}: an array must hold numbers as [height, width] or [height, width, 3 or 4],"
            f" not {array.dtype} as {list(array.shape)}"
        )
    if not (array >= -0.01).all():
        raise InputError(
            f"{name}: the array has negative values or NaN. Give pixels, not normalised ones."
        )
    pixels = array if array.dtype == np.uint8 else _to_8_bits(array)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def to_bytes(photo: Any, name: str) -> bytes:
    """A file's content, from bytes, a binary file object, a PIL image or an array."""
    if isinstance(photo, bytes | bytearray | memoryview):
        return bytes(photo)
    if isinstance(photo, io.TextIOBase):
        raise InputError(f"{name}: open the file in binary mode, 'rb'")
    if hasattr(photo, "read"):
        if hasattr(photo, "seekable") and photo.seekable():
            photo.seek(0)
        return photo.read()
    if not isinstance(photo, Image.Image):
        if not hasattr(photo, "__array__"):
            raise InputError(f"{name}: {type(photo).__name__} is no photo, nor a path to one")
        photo = _from_array(np.asarray(photo), name)
    file = io.BytesIO()
    try:
        image = ImageOps.exif_transpose(photo)
        image = image.convert("RGBA") if image.has_transparency_data else image
        image.save(file, "TIFF", compression="raw")  # It holds every mode, and the profile.
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: corrupt image ({error})") from None
    return file.getvalue()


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
    except OSError, ImageCms.PyCMSError:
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
        if image.mode.startswith("I;16"):  # Pillow would clip deep greys, not scale them.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        elif image.mode in ("I", "F"):
            image = Image.fromarray(_to_8_bits(np.asarray(image)))
        stored = {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB")
        transform = _to_srgb(profile, stored) if profile else None
        opaque = stored if transform else "RGB"
        mode = "RGBA" if image.has_transparency_data else opaque
        image.load()
        image = image if image.mode == mode else image.convert(mode)  # That would copy it.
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


def fault(data: bytes, name: str) -> str:
    """Why a file cannot be decoded, or the empty text."""
    try:
        decode(data, name, side=64)
    except InputError as error:
        return str(error)
    return ""
