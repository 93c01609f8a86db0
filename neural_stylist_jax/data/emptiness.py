"""Pictures of nothing at all, which their pixels give away whatever the backbone."""

import numpy as np
from PIL import Image

__all__ = ["KINDS", "kind"]

KINDS = ("", "a blank", "noise")


def kind(image: Image.Image) -> int:
    """The index in `KINDS`: 0 for a picture of something."""
    grey = image.convert("L")
    fine = np.asarray(grey, np.float32)
    coarse = np.asarray(grey.resize((8, 8), Image.Resampling.BOX), np.float32)
    grain = abs(np.diff(fine[::4])).sum() / fine[::4].size
    # Averaged in blocks, noise fades with the block's side. A picture keeps its large shapes.
    shapeless = coarse.std() < max(0.15, 12 / min(image.size)) * fine.std()
    if grain > max(0.4 * fine.std(), 1) and shapeless:
        return KINDS.index("noise")
    # Any garment has an edge, if only a faint one. A gradient or a vignette has none.
    small = np.asarray(image.resize((48, 48), Image.Resampling.BOX), np.float32)
    bend = max(abs(np.diff(small, 2, axis)).max() for axis in (0, 1))
    return KINDS.index("a blank") if bend < 5 else 0
