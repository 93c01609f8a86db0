"""Image encoders that give four levels of features."""

from neural_stylist_jax.backbones.base import Backbone
from neural_stylist_jax.backbones.resnet import ResNet18, ResNet18Cut, ResNet50, Tiny
from neural_stylist_jax.backbones.siglip import SigLIP
from neural_stylist_jax.backbones.vgg import VGG13

__all__ = ["BACKBONES", "Backbone"]

BACKBONES: dict[str, type[Backbone]] = {
    "resnet18": ResNet18,
    "resnet18_cut": ResNet18Cut,
    "resnet50": ResNet50,
    "siglip": SigLIP,
    "tiny": Tiny,
    "vgg13": VGG13,
}
