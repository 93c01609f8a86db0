"""VGG13, SAT's backbone, in torchvision's layout. The levels are its last four blocks."""

import flax.linen as nn
from jax import Array

from neural_stylist_jax.backbones.base import Backbone

__all__ = ["VGG13"]


class VGG13(Backbone):
    widths = (128, 256, 512, 512)
    weights = "timm/vgg13.tv_in1k"
    layout = "VGG13 without batch norm, as torchvision and timm name it"

    def levels(self, x: Array, present: Array | None, train: bool) -> list[Array]:
        maps = []
        for block, width in enumerate((64, *self.widths)):
            for position in (5 * block, 5 * block + 2):
                conv = nn.Conv(width, (3, 3), dtype=self.dtype, name=f"features.{position}")
                x = nn.relu(conv(x))
            x = nn.max_pool(x, (2, 2), (2, 2))
            maps.append(x)
        return maps[1:]
