"""Reads a wish: the items that it asks for, those that it rules out, and its mood."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from data_builders.errors import InputError
from neural_stylist_jax.wishing.vocabulary import Trait, scan

__all__ = ["MAX_WISH", "Want", "Wish", "parse", "traits_in_title"]

MAX_WISH = 300  # Characters.
_NEGATIONS = {"no", "not", "without", "nothing", "except", "avoid", "never", "don't", "dont"}
_BREAKS = {",", ";", ".", "but", "with", "for", "at", "on", "to", "under", "over"}
_FILLERS = _BREAKS | {
    *("a", "an", "the", "some", "any", "something", "anything", "and", "or", "nor", "in", "of"),
    *("i", "me", "my", "d", "m", "it", "is", "that", "too", "very", "pair", "please", "do"),
    *("want", "need", "like", "would", "looking", "show", "find", "wear", "go", "made"),
    *("outfit", "look", "clothes", "colour", "color", "coloured", "colored"),
}

Token = tuple[str, Trait | None]


class Want(NamedTuple):
    """One item, which has all of `traits`."""

    words: str
    traits: tuple[Trait, ...]
    manner: str = ""  # Its other words, as `long` in `long red skirt`.

    @property
    def nouns(self) -> list[Trait]:
        """The traits that say what kind of garment it is."""
        return list(filter(_is_noun, self.traits))


@dataclasses.dataclass
class Wish:
    wants: list[Want] = dataclasses.field(default_factory=list)
    unwanted: list[Want] = dataclasses.field(default_factory=list)
    mood: str = ""  # What all items should suit, such as an occasion.
    unwanted_mood: str = ""

    @property
    def free_words(self) -> list[str]:
        """Those that name no trait, and yet mean something."""
        manners = (want.manner for want in (*self.wants, *self.unwanted))
        words = " ".join([self.mood, self.unwanted_mood, *manners]).split()
        return [word for word in words if word not in _FILLERS]


def parse(text: str, types: Sequence[str] = ()) -> Wish:
    """
    >>> wish = parse("brown suede boots for the office, nothing black")
    >>> [want.words for want in wish.wants], wish.mood, [want.words for want in wish.unwanted]
    (['brown suede boots'], 'the office', ['black'])
    """
    if len(text) > MAX_WISH:
        raise InputError(f"a wish may have up to {MAX_WISH} characters")
    wish, moods = Wish(), {False: list[str](), True: list[str]()}
    for negated, clause in _clauses(list(scan(text, types))):
        wants, rest = _wants(clause, separately=negated)
        (wish.unwanted if negated else wish.wants).extend(wants)
        if not _FILLERS.issuperset(rest):
            moods[negated] += [word for word in rest if word not in ",;."]
    wish.mood, wish.unwanted_mood = (
        " ".join(words).removeprefix("for ") for words in moods.values()
    )
    if text.strip() and wish == Wish():
        raise InputError(f"the wish {text!r} names no garment, colour, fabric or occasion")
    return wish


def traits_in_title(title: str) -> list[Trait]:
    """Those of the garment itself, and not of what it comes `with`."""
    _, own = next(_clauses([token for token in scan(title) if token[0] not in ",;."]))
    wants, _ = _wants(own, separately=False)
    return [trait for want in wants for trait in want.traits]


def _is_noun(trait: Trait | None) -> bool:
    return trait is not None and trait.field in ("garment", "type")


def _clauses(tokens: list[Token]) -> Iterator[tuple[bool, list[Token]]]:
    """Each with whether it is negated. A comma between a garment's adjectives ends none."""
    negated, clause = False, list[Token]()
    for (word, trait), (_, following) in zip(tokens, [*tokens[1:], ("", None)], strict=False):
        word = word.replace("\u2019", "'")
        after_adjective = bool(clause and clause[-1][1] and not _is_noun(clause[-1][1]))
        if word == "," and after_adjective and following and not _is_noun(following):
            continue
        # `don't want to wear` goes on past its `to`.
        has_begun = any(x not in _FILLERS for x, _ in clause) or not negated
        if word in _NEGATIONS or (word in _BREAKS and has_begun):
            yield negated, clause
            negated, clause = word in _NEGATIONS, []
        if word not in _NEGATIONS:
            clause.append((word, trait))
    yield negated, clause


def _wants(clause: list[Token], separately: bool) -> tuple[list[Want], list[str]]:
    """And the words that belong to none. Unless `separately`, `or` joins two garments as one."""
    phrases, pending = list[list[Token]](), list[Token]()
    for (word, trait), (_, following) in zip(clause, [*clause[1:], ("", None)], strict=False):
        if _is_noun(trait) and _is_noun(following):  # A shirt dress is no shirt.
            trait = None
        pending.append((word, trait))
        if _is_noun(trait):
            if phrases and pending[0][0] == "or" and not separately:
                phrases[-1] += pending
            else:
                phrases.append(pending)
            pending = []
    adjectives = [token for token in pending if token[1]]
    rest = [word for word, trait in pending if not trait]
    if adjectives and phrases and pending[0][0] in ("in", "of", "made"):  # A dress in red.
        phrases[-1] = [*adjectives, *phrases[-1]]
    elif adjectives:
        phrases += [[token] for token in adjectives] if separately else [adjectives]
    return list(map(_want, phrases)), rest


def _want(phrase: list[Token]) -> Want:
    """Two names of one field are alternatives, as in `black or navy`."""
    traits: dict[str, Trait] = {}
    for _, trait in phrase:
        if trait:
            names = traits.get(trait.field, trait).names | trait.names
            traits[trait.field] = trait._replace(names=names)
    words = [word for word, _ in phrase if word not in _FILLERS - {"or"}]
    manner = [word for word, trait in phrase if not trait and word not in _FILLERS]
    return Want(" ".join(words).removeprefix("or "), tuple(traits.values()), " ".join(manner))
