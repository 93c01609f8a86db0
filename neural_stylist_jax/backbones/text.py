"""SigLIP's text tower: phrases as vectors in the space of the vision tower's output."""

import functools
import re
import string
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import sentencepiece
from jax import Array

from data_builders.errors import InputError
from neural_stylist_jax.backbones import weights
from neural_stylist_jax.backbones.base import Pretrained
from neural_stylist_jax.backbones.transformer import WIDTH, Linear, layers
from neural_stylist_jax.layers.precision import exact

__all__ = ["TextEncoder", "TextTower"]

_LENGTH = 64  # The tower was trained on this length alone, and attends to the padding too.
_EMBEDDING = "embeddings.token_embedding.weight"
# By the vocabulary's size, SigLIP's and SigLIP 2's: the tokenizer's file, and the padding id.
_TOKENIZERS = {32_000: ("spiece.model", 1), 256_000: ("tokenizer.model", 0)}


class TextTower(Pretrained):
    vocabulary: int = 32_000

    layout = "the text tower of google/siglip-base-patch16-224 or of its siglip2 twin"
    prefix = "text_model."
    example = jax.ShapeDtypeStruct((1, _LENGTH), np.int32)

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        zeros = nn.initializers.zeros
        table = self.param(_EMBEDDING, zeros, (self.vocabulary, WIDTH))
        positions = self.param("embeddings.position_embedding.weight", zeros, (_LENGTH, WIDTH))
        last = layers(self, table[tokens] + positions[None])[-1][:, -1]
        return Linear(WIDTH, self.dtype, name="head")(nn.LayerNorm(name="final_layer_norm")(last))


class TextEncoder:
    """The tower with its tokenizer. The weights load when the first phrase needs them."""

    def __init__(self, source: str, tokenizer: str, padding: int, dtype: Any):
        self.source, self.padding = source, padding
        try:
            self.tokenizer = sentencepiece.SentencePieceProcessor(model_file=tokenizer)
        except RuntimeError:
            raise InputError(f"{tokenizer} is no SentencePiece model. Download it again.") from None
        dtype = "bfloat16" if dtype == "int8" else dtype  # Phrases are few, so they stay precise.
        self.tower = TextTower(dtype=dtype, vocabulary=self.tokenizer.vocab_size())

    @classmethod
    def find(cls, source: str, dtype: Any = "float32") -> "TextEncoder | None":
        """That of a hub id or a folder, if it has the tower's weights and its tokenizer."""
        vocabulary = weights.shapes(source).get(TextTower.prefix + _EMBEDDING, [0])[0]
        if vocabulary not in _TOKENIZERS:
            return None
        name, padding = _TOKENIZERS[vocabulary]
        path = weights.companion(source, name)
        return cls(source, str(path), padding, dtype) if path else None

    @functools.cached_property
    def _apply(self) -> Any:
        variables = weights.on_device(weights.load(self.tower, self.source), self.tower.dtype)
        return functools.partial(jax.jit(exact(self.tower.apply)), variables)

    def tokens(self, phrases: Sequence[str]) -> np.ndarray:
        """Lower case without punctuation, as the tower was trained."""
        rows = np.full((len(phrases), _LENGTH), self.padding, np.int32)
        for row, phrase in zip(rows, phrases, strict=True):
            words = re.sub(f"[{re.escape(string.punctuation)}]", "", phrase.lower()).split()
            ids = [*self.tokenizer.encode(" ".join(words))[: _LENGTH - 1], self.tokenizer.eos_id()]
            row[: len(ids)] = ids
        return rows

    def __call__(self, tokens: np.ndarray) -> Array:
        return self._apply(tokens)
