"""Cuts a wish into clauses, and says which are negated."""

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
    tokens = _with_lists_joined(_simplified(tokens))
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


def _with_lists_joined(tokens: list[Token]) -> list[Token]:
    """With `or` for each comma in a list like `boots, loafers or sandals`."""
    joined = tokens.copy()
    for n in reversed(range(1, len(tokens) - 2)):
        before, comma, after, link = joined[n - 1 : n + 3]
        are_alike = before.trait and after.trait and before.is_noun == after.is_noun
        if comma.words == "," and are_alike and link.words in ("or", "nor"):
            joined[n] = Token("or")
    return joined


def _ends(clause: list[Token], negated: bool, rest: list[Token]) -> bool:
    """Whether the clause ends before the first of `rest`."""
    word, following = rest[0].words, rest[1] if len(rest) > 1 else Token("")
    if negated:
        has_begun = any(token.words not in FILLERS for token in clause)  # `don't want to wear`
        moves_on = word == "i" or (word == "and" and following.words in ARTICLES)
        return has_begun and (word in _BREAKS or moves_on)
    if clause and clause[-1].is_adjective and word in (",", "and"):
        return not following.is_adjective  # `a red, striped shirt`, but `a dress in red and boots`
    return word in _BREAKS
