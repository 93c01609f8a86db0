"""Cuts a wish into clauses, and says which are negated."""

import itertools
from collections.abc import Iterator

from neural_stylist_jax.wishing.vocabulary import Token

__all__ = ["ARTICLES", "FILLERS", "POINTERS", "clauses"]

POINTERS = {"my", "this", "these", "those", "keep"}  # Before a garment that is worn already.
ARTICLES = {"a", "an", "the", "some", *POINTERS}
_NEGATIONS = {"no", "not", "without", "nothing", "except", "avoid", "never", "neither", "hate"}
_NEGATIONS |= {"cannot", "cant", "dont", "dislike", "minus", "less"}
_BREAKS = {",", ";", ".", "but", "with", "for", "at", "on", "to", "under", "over"}
# Words that say nothing of clothes.
FILLERS = {
    *_BREAKS,
    *ARTICLES,
    *("any", "something", "anything", "everything", "and", "or", "nor", "in", "of"),
    *("i", "me", "d", "m", "it", "is", "are", "that", "what", "too", "very", "pair", "please"),
    *("want", "need", "like", "would", "looking", "show", "find", "wear", "go", "made", "do"),
    *("outfit", "look", "clothes", "colour", "color", "coloured", "colored", "match", "goes"),
    *("add", "all"),
}
_THROUGHOUT = {"only", "head to toe", "totally"}
# Pairs of words that mean one.
_PAIRS = {
    ("anything", "but"): "not",
    ("everything", "but"): "not",
    ("other", "than"): "not",
    ("instead", "of"): "not",
    ("rather", "than"): "not",
    ("nothing", "but"): "all",
}


def clauses(tokens: list[Token]) -> Iterator[tuple[bool, list[Token]]]:
    """Each with whether it is negated. A clause begins with the word that broke off the last."""
    tokens = _simplified(tokens)
    negated, clause = False, list[Token]()
    for n, token in enumerate(tokens):
        if token.words == "not":
            yield negated, clause
            negated, clause = True, []
        elif _ends(clause, negated, tokens[n:]):
            yield negated, clause
            negated, clause = False, [token]
        else:
            clause.append(token)
    yield negated, clause


def _simplified(tokens: list[Token]) -> list[Token]:
    """With `not` for every negation."""
    simple = list[Token]()
    for token in tokens:
        if simple and (meant := _PAIRS.get((simple[-1].words, token.words))):
            simple[-1] = Token(meant)
        elif simple and simple[-1].words == "non":
            simple[-1:] = Token("not"), token, Token(";")
        elif simple and simple[-1].trait and token.words == "free":
            simple[-1:] = Token("not"), simple[-1], Token(";")
        else:
            simple.append(Token("all") if token.words in _THROUGHOUT else token)
    return [Token("not") if x.words in _NEGATIONS or x.words.endswith("n't") else x for x in simple]


def _ends(clause: list[Token], negated: bool, rest: list[Token]) -> bool:
    """Whether the clause ends before the first of `rest`."""
    word, following = rest[0].words, rest[1] if len(rest) > 1 else Token("")
    if not negated:
        # A comma between a garment's adjectives, as in `a red, striped shirt`, ends nothing.
        among_adjectives = bool(clause) and clause[-1].is_adjective and following.is_adjective
        return word in _BREAKS and not (word == "," and among_adjectives)
    if all(token.words in FILLERS for token in clause):  # `don't want to wear`
        return False
    if word == ",":  # `no heels, boots or sandals` goes on, and `no black, navy shoes` does not.
        listed = itertools.takewhile(lambda x: x.trait or x.words == ",", rest)
        after = rest[len(list(listed)) :]
        return not (after and after[0].words in ("or", "nor"))
    return word in _BREAKS or (word == "and" and following.words in ARTICLES)
