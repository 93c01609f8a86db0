"""ResNet-18 and ResNet-50 in torchvision's layout, and a small relative for drawings."""

from typing import ClassVar

import flax.linen as nn
from jax import Array

from neural_stylist_jax.backbones.base import Backbone
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.layers.convolving import Convolution, max_pool
from neural_stylist_jax.layers.norms import BatchNorm

__all__ = ["ResNet18", "ResNet18Cut", "ResNet50", "Tiny"]


class _Convolutional(Backbone):
    @property
    def slices(self) -> bool:
        """See `layers.convolving`. The benchmark times both forms on any platform."""
        return hardware.on_cpu()

    def unit(
        self,
        x: Array,
        shape: tuple[int, int, int],
        names: tuple[str, str],
        present: Array | None,
        train: bool,
    ) -> Array:
        """A convolution of the given (width, kernel, stride), then batch norm."""
        convolution = Convolution(*shape, self.dtype, self.slices, name=names[0])
        norm = BatchNorm(axis_name=self.axis_name, name=names[1])
        if train or not self.trains:
            return norm(convolution(x), present, train)
        # With the scale in the kernel, the gradient needs no map from before the norm.
        scale, shift = norm.scale_and_shift(shape[0])
        return convolution(x, scale) + shift.astype(self.dtype).reshape(1, 1, 1, -1)


class ResNet18(_Convolutional):
    widths = (64, 128, 256, 512)
    weights = "timm/resnet18.tv_in1k"
    layout = "ResNet-18 as torchvision and timm name it, such as timm/resnet18.tv_in1k or .a1_in1k"
    depths: ClassVar[tuple[int, ...]] = (2, 2, 2, 2)

    def branch(self, width: int, stride: int) -> list[tuple[int, int, int]]:
        return [(width, 3, stride), (width, 3, 1)]

    def levels(self, x: Array, present: Array | None, train: bool) -> list[Array]:
        x = nn.relu(self.unit(x, (64, 7, 2), ("conv1", "bn1"), present, train))
        x = max_pool(x, self.slices)
        maps, stages = [x], zip(self.widths[-len(self.depths) :], self.depths, strict=True)
        for stage, (width, depth) in enumerate(stages, 1):
            for block in range(depth):
                name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
                y = x
                for n, shape in enumerate(self.branch(width, stride), 1):
                    names = f"{name}.conv{n}", f"{name}.bn{n}"
                    y = self.unit(nn.relu(y) if n > 1 else y, shape, names, present, train)
                if stride > 1 or x.shape[-1] != width:
                    names = f"{name}.downsample.0", f"{name}.downsample.1"
                    x = self.unit(x, (width, 1, stride), names, present, train)
                x = nn.relu(x + y)
            maps.append(x)
        return maps[-4:]


class ResNet18Cut(ResNet18):
    """Without its last stage, as Type-aware's authors released it. The stem is the first level."""

    widths = (64, 64, 128, 256)
    depths = (2, 2, 2)
    unused = ("layer4.",)


class ResNet50(ResNet18):
    widths = (256, 512, 1024, 2048)
    weights = "timm/resnet50.tv_in1k"
    layout = "ResNet-50 as torchvision and timm name it, such as timm/resnet50.tv_in1k or .a1_in1k"
    depths = (3, 4, 6, 3)

    def branch(self, width: int, stride: int) -> list[tuple[int, int, int]]:
        return [(width // 4, 1, 1), (width // 4, 3, stride), (width, 1, 1)]


class Tiny(_Convolutional):
    """Four convolutions with no published weights: enough to learn drawings from scratch."""

    widths = (16, 32, 48, 64)

    def levels(self, x: Array, present: Array | None, train: bool) -> list[Array]:
        maps = []
        for n, width in enumerate(self.widths):
            # The first level sees 2 x 2 pixels, so it holds colour and little else.
            x = nn.avg_pool(x, (2, 2), (2, 2)) if n == 0 else x
            shape = (width, 1, 1) if n == 0 else (width, 3, 2)
            x = nn.relu(self.unit(x, shape, (f"conv{n}", f"bn{n}"), present, train))
            maps.append(x)
        return maps
