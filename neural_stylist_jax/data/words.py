"""Titles as rows of word ids."""

import collections
import re
from collections.abc import Iterable, Sequence

import numpy as np

__all__ = ["split_words", "to_ids", "vocabulary"]

_MAX_WORDS, _MAX_VOCABULARY = 16, 5000
_RUNS = re.compile(r"([\u3040-\u30ff\u3400-\u9fff]+)|([^\W_\u3040-\u30ff\u3400-\u9fff]+)")


def split_words(title: str) -> list[str]:
    """Scripts written without spaces give their overlapping pairs of characters.

    >>> split_words("Linen T-shirt 亚麻衬衫")
    ['linen', 't', 'shirt', '亚麻', '麻衬', '衬衫']
    """
    words = []
    for run, word in _RUNS.findall(title.casefold()):
        words += [word] if word else [run[n : n + 2] for n in range(max(len(run) - 1, 1))]
    return words


def vocabulary(titles: Iterable[str]) -> list[str]:
    """The commonest words that occur in at least two titles."""
    counts = collections.Counter(w for title in titles for w in dict.fromkeys(split_words(title)))
    return [word for word, count in counts.most_common(_MAX_VOCABULARY) if count > 1]


def to_ids(titles: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """Sorted ids from 1, padded with 0, so that equal bags of words give equal rows."""
    number = {word: n for n, word in enumerate(words, 1)}
    distinct = {title: n for n, title in enumerate(dict.fromkeys(titles))}
    ids = np.zeros((len(distinct), _MAX_WORDS), np.int32)
    for row, title in zip(ids, distinct, strict=True):
        known = [number[word] for word in dict.fromkeys(split_words(title)) if word in number]
        row[: len(known)] = sorted(known[:_MAX_WORDS])
    return ids[[distinct[title] for title in titles]]
