"""Numbers in a table's cells, as people type them."""

import re
import unicodedata
from collections.abc import Iterable

__all__ = ["has_decimal_commas", "is_numeral", "number"]

_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
_DECIMAL_COMMA = re.compile(r"[-+]?((\d+|\d{1,3}(\.\d{3})+),\d{1,2}|0,\d+|\d+,\d{4,})")
_THOUSANDS_COMMAS = re.compile(r"[-+]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})")
_THOUSANDS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_NUMERAL = re.compile(rf"{_PLAIN.pattern}|[-+]?\d+(,\d+|([.,]\d{{3}})+([.,]\d+)?)")


def _bare(text: str) -> str:
    """Without spaces and currency signs."""
    return "".join(c for c in text if unicodedata.category(c) not in ("Sc", "Zs"))


def number(text: str, among_commas: bool = False) -> float | None:
    """As people type one, with a currency's sign or a decimal comma. None if that is unclear.

    >>> [number(text) for text in ("29,99 €", "$1,299.00", "1.299,5", "1.299", "-3")]
    [29.99, 1299.0, 1299.5, 1.299, -3.0]
    >>> number("1,299"), number("1.299 €"), number("1.299", among_commas=True), number("XL")
    (None, None, None, None)
    """
    digits = _bare(text)
    if _DECIMAL_COMMA.fullmatch(digits):
        return float(digits.replace(".", "").replace(",", "."))
    if _THOUSANDS_COMMAS.fullmatch(digits):
        return float(digits.replace(",", ""))
    if _THOUSANDS_POINT.fullmatch(digits) and (among_commas or digits != text):
        return None
    return float(digits) if _PLAIN.fullmatch(digits) else None


def is_numeral(text: str) -> bool:
    """Whether it is meant as a number, even if it is unclear which."""
    return bool(_NUMERAL.fullmatch(_bare(text)))


def has_decimal_commas(texts: Iterable[str]) -> bool:
    return any(_DECIMAL_COMMA.fullmatch(_bare(text)) for text in texts)
