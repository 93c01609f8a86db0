"""Reads a wish: the items that it asks for, those that it rules out, and its mood."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple

from data_builders.errors import InputError
from neural_stylist_jax.wishing.clauses import ARTICLES, FILLERS, POINTERS, clauses
from neural_stylist_jax.wishing.vocabulary import Token, Trait, scan

__all__ = ["MAX_WISH", "Want", "Wish", "parse", "traits_in_title"]

MAX_WISH = 300  # Characters.
_PRICE = re.compile(r"[$€£]|\bcheap|\d\s*(eur|usd|gbp|dollar|pound)", re.IGNORECASE)
# Garments whose kind another garment may name.
_COMPOUNDING = {"dress", "jacket", "coat", "vest", "bag", "shoes", "shirt", "pants", "trousers"}
_PUNCTUATION = {",", ";", "."}

Phrase = list[Token]


class Want(NamedTuple):
    """One item, which has all the traits of any one of `options`."""

    words: str
    options: tuple[tuple[Trait, ...], ...]
    manner: str = ""  # Its other words, as `long` in `long red skirt`.

    @property
    def garment(self) -> "Want | None":
        """The same in any colour, fabric and print. None if it names only those."""
        nouns = tuple(tuple(trait for trait in option if trait.is_noun) for option in self.options)
        return Want(self.words, nouns) if all(nouns) else None

    def also(self, other: "Want | None") -> "Want":
        """An item that is both."""
        if not other:
            return self
        options = tuple(a + b for a, b in itertools.product(self.options, other.options))
        return Want(f"{self.words} {other.words}", options, f"{self.manner} {other.manner}".strip())


@dataclasses.dataclass
class Wish:
    wants: list[Want] = dataclasses.field(default_factory=list)
    unwanted: list[Want] = dataclasses.field(default_factory=list)
    worn: list[Want] = dataclasses.field(default_factory=list)  # Spoken of, as `my jeans` are.
    throughout: Want | None = None  # One of `wants` that every item should have, as `all black`.
    mood: str = ""  # What all items should suit, such as an occasion.
    unwanted_mood: str = ""

    def __bool__(self) -> bool:
        return bool(self.wants or self.unwanted or self.mood or self.unwanted_mood)

    @property
    def garments(self) -> list[Want]:
        return [want for want in self.wants if want.garment]

    @property
    def qualities(self) -> list[Want]:
        """The colours, fabrics and prints that any item may have."""
        return [want for want in self.wants if not want.garment]

    @property
    def free_words(self) -> list[str]:
        """Those that name no trait, and yet mean something."""
        manners = (want.manner for want in self.wants)
        words = " ".join([self.mood, self.unwanted_mood, *manners]).split()
        return [word for word in words if word not in FILLERS]


def parse(text: str, types: Mapping[str, str] | None = None) -> Wish:
    """`types` has a run's type for each name that it goes by.

    >>> wish = parse("brown suede boots for the office, nothing black")
    >>> [want.words for want in wish.wants], wish.mood, [want.words for want in wish.unwanted]
    (['brown suede boots'], 'the office', ['black'])
    """
    if len(text) > MAX_WISH:
        raise InputError(f"a wish may have up to {MAX_WISH} characters")
    if _PRICE.search(text):
        raise InputError("a wish knows no prices. Filter by a column, as in --where=price:..50")
    wish, liked, disliked = Wish(), list[str](), list[str]()
    for negated, clause in clauses(list(scan(text, types))):
        phrases, rest = _phrases(clause, negated)
        if negated:
            # `not too formal shoes` rules out no shoes.
            wish.unwanted += [want for want in _wants(phrases) if not want.manner]
            rest += [want.words for want in _wants(phrases) if want.manner]
        else:
            _add(wish, phrases, "all" in rest)
        if not FILLERS.issuperset(rest):
            (disliked if negated else liked).extend(x for x in rest if x not in _PUNCTUATION)
    wish.mood, wish.unwanted_mood = (" ".join(x).removeprefix("for ") for x in (liked, disliked))
    if text.strip() and not (wish or wish.worn):
        raise InputError(f"the wish {text!r} names no garment, colour, fabric or occasion")
    return wish


def traits_in_title(title: str) -> list[Trait]:
    """Those of the garment itself, and not of what it comes `with`."""
    _, own = next(clauses([token for token in scan(title) if token.words not in _PUNCTUATION]))
    return [token.trait for phrase in _phrases(own, False)[0] for token in phrase if token.trait]


def _add(wish: Wish, phrases: list[Phrase], is_throughout: bool) -> None:
    pointing = [x for x in phrases if any(token.words in POINTERS for token in x)]
    wish.worn += _wants(pointing)
    wants = _wants([phrase for phrase in phrases if phrase not in pointing])
    wish.wants += wants
    if is_throughout and wants and not wants[-1].garment:
        wish.throughout = wants[-1]


def _phrases(clause: list[Token], negated: bool) -> tuple[list[Phrase], list[str]]:
    """The words for each item, and those that belong to none."""
    phrases, pending, rest = list[Phrase](), Phrase(), list[str]()
    for n, token in enumerate(clause):
        pending.append(Token(token.words) if _describes_the_next(clause[n:]) else token)
        if pending[-1].is_noun:
            start = _start(pending)
            rest += [token.words for token in pending[:start]]
            phrases.append(pending[start:])
            pending = []
    adjectives = [token for token in pending if token.trait]
    if adjectives and phrases and pending[0].words in ("in", "of", "made"):  # A dress in red.
        *before, noun = phrases[-1]
        phrases[-1] = [*before, *adjectives, noun]
    elif adjectives:  # Each is ruled out on its own.
        phrases += [[token] for token in adjectives] if negated else [adjectives]
    return phrases, [*rest, *(token.words for token in pending if not token.trait)]


def _start(words: Phrase) -> int:
    """Where an item's own words begin, as after `my wedding` in `my wedding a red dress`."""
    leading = list(itertools.takewhile(lambda token: not token.trait, words))
    pairs = enumerate(itertools.pairwise(token.words for token in leading), 1)
    openings = (n for n, (a, b) in pairs if a not in FILLERS and b in (*ARTICLES, "i"))
    return max(openings, default=0)


def _describes_the_next(tokens: list[Token]) -> bool:
    """Whether the first is like `shirt` in `shirt dress`, or `cap` in `cap sleeve dress`."""
    first, *others = tokens
    run = list(itertools.takewhile(lambda token: token.words not in FILLERS, others))
    if not (first.is_noun and any(token.is_noun for token in run)):
        return False
    is_plural = first.words.endswith("s") and not first.words.endswith("ss")
    return not run[0].trait or (run[0].words in _COMPOUNDING and not is_plural)


def _wants(phrases: list[Phrase]) -> list[Want]:
    """`or` offers a choice. In `black boots or loafers`, both are black."""
    wants = list[Want]()
    for phrase in phrases:
        want = _want(phrase)
        if not (wants and phrase[0].words == "or"):
            wants.append(want)
            continue
        first, (option,) = wants.pop(), want.options
        if len(option) == 1 and phrase[1].words not in ARTICLES:
            option += tuple(trait for trait in first.options[-1] if not trait.is_noun)
        manner = f"{first.manner} {want.manner}".strip()
        wants.append(Want(f"{first.words} or {want.words}", (*first.options, option), manner))
    return wants


def _want(phrase: Phrase) -> Want:
    """Two names of one field are alternatives, as in `black or navy`."""
    traits: dict[str, Trait] = {}
    for trait in filter(None, (token.trait for token in phrase)):
        traits[trait.field] = trait._replace(
            names=traits.get(trait.field, trait).names | trait.names
        )
    words = " ".join(token.words for token in phrase if token.words not in FILLERS - {"or"})
    manner = " ".join(x.words for x in phrase if not x.trait and x.words not in FILLERS)
    return Want(words.removeprefix("or "), (tuple(traits.values()),), manner)
