"""The lexicon's vectors for a training."""

import contextlib
from typing import Any

from data_builders.errors import InputError
from data_builders.messages import note
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.recognition.phrases import Phrases, encode_lexicon
from neural_stylist_jax.runs import objects
from neural_stylist_jax.runs.config import Config, Places
from neural_stylist_jax.runs.run import Run

__all__ = ["find_phrases"]


def find_phrases(
    config: Config, backbone: Any, parent: Run | None, places: Places, *, needed: bool = False
) -> Phrases | None:
    """None if the backbone has no text tower. `backbone` is a pinned hub name, or variables."""
    if parent and parent.phrases:
        return parent.phrases
    if not objects.make_backbone(config).has_text:
        return None
    pinned = isinstance(backbone, str)
    source = backbone if pinned else str(config.weights)
    # A parent's source of weights may be gone, and random weights have none.
    with contextlib.suppress(InputError) if parent else contextlib.nullcontext():
        if source != "none" and (encoder := TextEncoder.find(source, config.precision)):
            return encode_lexicon(encoder, places.cache if pinned else None)
    if not needed:
        note(
            source,
            "SigLIP's text tower or its tokenizer, spiece.model, cannot be had. This run will"
            " guess types less well, refuse only blanks and noise, and take few wishes. To have"
            " them, stop now, and train where the hub can be reached or with both files in a"
            " --weights folder.",
        )
    return None
