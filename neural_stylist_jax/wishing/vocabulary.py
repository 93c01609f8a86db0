"""The words that a wish or a title can name exactly: colours, fabrics, prints and garments."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from PIL import ImageColor

from data_builders.errors import InputError
from neural_stylist_jax.recognition import lexicon

__all__ = ["Token", "Trait", "color_named", "scan"]

Field = Literal["color", "rgb", "fabric", "print", "garment", "type"]


class Trait(NamedTuple):
    field: Field
    names: frozenset[str]  # Any of these will do.

    @property
    def is_noun(self) -> bool:
        return self.field in ("garment", "type")


class Token(NamedTuple):
    words: str
    trait: Trait | None = None  # That they name.

    @property
    def is_noun(self) -> bool:
        return bool(self.trait and self.trait.is_noun)

    @property
    def is_adjective(self) -> bool:
        return bool(self.trait) and not self.is_noun


# Other words for the lexicon's names. A name also stands for the longer ones that end in it.
_SYNONYMS: dict[Field, dict[str, str]] = {
    "color": {
        "grey": "gray, slate, slate grey",
        "light grey": "light gray, pale grey, pale gray",
        "charcoal": "dark grey, dark gray, anthracite, graphite, charcoal grey",
        "cream": "ivory, ecru, off white, offwhite",
        "sand": "stone, oatmeal, champagne",
        "taupe": "mink",
        "camel": "caramel, light brown",
        "tan": "cognac, tobacco",
        "chocolate": "dark brown, coffee, chocolate brown",
        "red": "scarlet, crimson, cherry, bright red",
        "burgundy": "maroon, bordeaux, oxblood, wine red, dark red",
        "pale pink": "light pink, blush, pastel pink, baby pink, dusty pink, powder pink",
        "fuchsia": "magenta, hot pink, bright pink",
        "coral": "peach, salmon",
        "rust": "terracotta, burnt orange, copper",
        "yellow": "lemon",
        "mustard": "ochre, mustard yellow",
        "green": "emerald, emerald green",
        "khaki": "olive, olive green, khaki green, army green",
        "bottle green": "dark green, forest green",
        "mint": "sage, mint green, sage green, light green, pale green",
        "lime": "lime green",
        "blue": "cobalt, royal blue",
        "light blue": "sky blue, pale blue, baby blue",
        "turquoise": "aqua",
        "teal": "petrol",
        "navy": "navy blue, dark blue, midnight blue, indigo",
        "purple": "violet, plum, aubergine",
        "lilac": "lavender, mauve",
        "gold": "golden",
    },
    "fabric": {
        "knitted": "knit, knitwear",
        "wool": "woollen, woolen, cashmere",
        "satin": "silk, silky",
        "sequin": "sequined, sequinned",
        "straw": "raffia",
        "fur": "furry, shearling",
    },
    "print": {name: ", ".join(words) for name, words in lexicon.PRINTS.items()}
    | {"animal-print": "leopard, zebra, snake, leopard print, zebra print, snake print"},
    "garment": {
        "t-shirt": "tee, tshirt",
        "polo shirt": "polo",
        "camisole top": "camisole, cami",
        "sweater": "jumper, pullover",
        "trench coat": "trench, trenchcoat",
        "puffer jacket": "puffer, puffer coat",
        "waistcoat": "gilet, vest",
        "trousers": "pants, chinos",
        "sweatpants": "joggers",
        "evening gown": "gown, evening dress",
        "dungarees": "overalls",
        "sneakers": "trainers",
        "high heels": "heels, pumps, stilettos",
        "ballet flats": "flats, ballerinas",
        "tote bag": "tote",
        "clutch bag": "clutch",
        "backpack": "rucksack",
        "baseball cap": "cap",
        "necktie": "tie",
        "pyjamas": "pajamas",
    },
}
# Names that cover more, or less, than those that end in them.
_COVERING: dict[str, Sequence[str]] = {
    "shirt": ("shirt",),
    "top": tuple(lexicon.GARMENTS["top"]),
    "shoes": tuple(lexicon.GARMENTS["shoes"]),
    "bag": ("handbag", "shoulder bag", "tote bag", "clutch bag", "backpack"),
    "dress": ("dress", "long dress", "summer dress", "evening gown"),
    "coat": ("coat", "trench coat", "parka", "puffer jacket"),
    "hat": ("hat", "baseball cap", "beanie"),
    "jewellery": ("earrings", "necklace", "bracelet", "ring"),
    "jewelry": ("earrings", "necklace", "bracelet", "ring"),
}
# These name no colour and no garment.
_IDIOMS = (
    *("black tie", "white tie", "red carpet", "ice cream", "the sand", "tie dye", "head to toe"),
    *("dress code", "dress up", "dress down", "dress me"),
)
_LONGEST = 4  # Words in a name.


def _words(text: str) -> tuple[str, ...]:
    pattern = r"#[0-9a-f]{6}\b|#[0-9a-f]{3}\b|\w+(?:'t)?|[,;.]"
    plain = re.sub("[&+]", " and ", text.casefold().replace("\u2019", "'").replace("/", " or "))
    return tuple(re.findall(pattern, plain))


def _meanings() -> Iterator[tuple[str, Trait]]:
    """Later ones win."""
    garments = [name for family in lexicon.GARMENTS.values() for name in family]
    ending_in = {name: [x for x in garments if f" {x}".endswith(f" {name}")] for name in garments}
    covered: dict[Field, dict[str, Sequence[str]]] = {
        "color": {
            name: [shade for shade, (color, _) in lexicon.SHADES.items() if name in (shade, color)]
            for name in lexicon.SHADES
        },
        "fabric": {name: [name] for name in lexicon.FABRICS},
        "print": {name: [name] for name in lexicon.PRINTS}
        | {"patterned": [name for name in lexicon.PRINTS if name != lexicon.PLAIN]},
        "garment": {**ending_in, **_COVERING},
    }
    for field, by_name in covered.items():
        for name, names in by_name.items():
            for word in (name, *filter(None, _SYNONYMS[field].get(name, "").split(", "))):
                plurals = (f"{word}s", f"{word}es") if field in ("garment", "fabric") else ()
                for form in (word, *plurals):
                    yield form, Trait(field, frozenset(names))


@functools.cache
def _known(types: tuple[tuple[str, str], ...]) -> dict[tuple[str, ...], Trait | None]:
    known: dict[tuple[str, ...], Trait | None] = {_words(x): trait for x, trait in _meanings()}
    for name, own in types:
        # `jeans` keeps its meaning even as a type's name, and a type `dress` may hold jumpsuits.
        if _words(name) not in known or name in lexicon.GARMENTS.keys() - {"dress"}:
            for form in (name, f"{name}s", f"{name.removesuffix('y')}ies"):
                known[_words(form)] = Trait("type", frozenset([own]))
    return known | dict.fromkeys(map(_words, _IDIOMS))


def scan(text: str, types: Mapping[str, str] | None = None) -> Iterator[Token]:
    """Each word or name in turn. The longest name wins. `types` are as for `parse`.

    >>> [(words, trait and trait.field) for words, trait in scan("Navy-blue tee, sleek")]
    [('navy blue', 'color'), ('tee', 'garment'), (',', None), ('sleek', None)]
    """
    words, known, start = _words(text), _known(tuple((types or {}).items())), 0
    while start < len(words):
        names = (words[start : start + length] for length in range(_LONGEST, 0, -1))
        name = next((name for name in names if name in known), words[start : start + 1])
        is_hex = name[0].startswith("#")
        yield Token(" ".join(name), Trait("rgb", frozenset(name)) if is_hex else known.get(name))
        start += len(name)


def color_named(text: str) -> Trait:
    """By the trade's name; or else by hex digits, or by a name that only CSS has."""
    squeezed = "".join(_words(text))
    for name, trait in _known(()).items():
        if trait and trait.field == "color" and "".join(name) == squeezed:
            return trait
    if digits := re.fullmatch("#?([0-9a-f]{6}|[0-9a-f]{3})", squeezed):
        return Trait("rgb", frozenset([f"#{digits[1]}"]))
    if squeezed in ImageColor.colormap:
        return Trait("rgb", frozenset([squeezed]))
    raise InputError(
        f"unknown colour {text!r}. Give hex like #1f3a5f, or a name: {', '.join(lexicon.SHADES)}."
    )
