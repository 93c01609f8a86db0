"""Pictures of nothing at all, which their pixels give away whatever the backbone."""

import numpy as np
from PIL import Image

__all__ = ["KINDS", "kind"]

KINDS = ("", "a blank", "noise")


def kind(image: Image.Image) -> int:
    """The index in `KINDS`: 0 for a picture of something."""
    if _is_noise(image):
        return KINDS.index("noise")
    # Any garment has an edge, if only a faint one. A gradient or a vignette has none.
    small = np.asarray(image.resize((48, 48), Image.Resampling.BOX), np.float32)
    bend = max(abs(np.diff(small, 2, axis)).max() for axis in (0, 1))
    return KINDS.index("a blank") if bend < 5 else 0


def _is_noise(image: Image.Image) -> bool:
    pixels = np.asarray(image)
    rows = pixels[:: max(image.height // 32, 1)].astype(np.float32)
    spread = max(rows[..., channel].std() for channel in range(3))

    def is_grainy(lines: np.ndarray, axis: int) -> bool:
        return abs(np.diff(lines, axis=axis)).sum() / lines.size > max(0.4 * spread, 1)

    # Fine stripes are grainy too, but only across.
    columns = pixels[:, :: max(image.width // 32, 1)]
    if not (is_grainy(rows, 1) and is_grainy(columns.astype(np.float32), 0)):
        return False
    # Averaged in blocks, noise fades with the block's side. A picture keeps its large shapes.
    blocks = np.asarray(image.resize((8, 8), Image.Resampling.BOX))
    return np.ptp(blocks, (0, 1)).max() < max(0.6, 56 / min(image.size)) * spread
