"""Holds any builder's records to the words that the library knows."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

from data_builders.errors import InputError, unknown
from data_builders.item_table import type_name
from data_builders.outfit_table import LABELS, check_labels, split_name
from data_builders.records import RESERVED, Question, Release
from data_builders.tables import clean

__all__ = ["checked"]


def checked(release: Release, builder: str) -> Release:
    """With types, splits and labels read as a catalogue's are."""
    _check_texts((x for item in release.items for x in item), builder)
    _check_texts((x for outfit in release.outfits for x in (outfit.id, *outfit.items)), builder)
    of_type, of_split = functools.cache(type_name), functools.cache(split_name)
    items = [item._replace(type=of_type(item.type)) for item in release.items]
    outfits = [
        o._replace(split=of_split(o.split), label=_label(o.label, f"outfit {o.id}"))
        for o in release.outfits
    ]
    questions = [q._replace(split=of_split(q.split), answer=_answer(q)) for q in release.questions]
    if taken := {outfit.split for outfit in outfits}.intersection(RESERVED):
        raise InputError(f"{builder}: a split cannot be named {min(taken)}")
    check_labels(builder, outfits)
    return dataclasses.replace(release, items=items, outfits=outfits, questions=questions)


def _check_texts(values: Iterable[Any], builder: str) -> None:
    for value in values:
        if not isinstance(value, str):
            raise InputError(f"{builder}: ids, types, titles and groups are text, not {value!r}")


def _label(given: Any, where: str) -> str:
    if given in ("", None):
        return ""
    if (name := clean(given).casefold()) not in LABELS:
        raise unknown("label", name, dict.fromkeys(LABELS.values()), where)
    return LABELS[name]


def _answer(question: Question) -> str:
    is_label = question.kind == "compatibility"
    return _label(question.answer, "a question") if is_label else question.answer
