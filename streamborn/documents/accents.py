"""Words as people type them in a hurry, or on another country's keyboard."""

from unicodedata import normalize

import regex

_ACCENTED = regex.compile(r"([\p{Latin}\p{Greek}еЕ])[\u0300-\u036f]+")
_WITH_NO_MARK_OF_THEIR_OWN = str.maketrans(
    {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"} | dict(zip("łŁøØđĐħĦı", "lLoOdDhHi", strict=True))
)


def without_accents(text: str) -> str:
    """Drop those of Latin and Greek letters, and the dots of ё. Other marks make other letters."""
    letters = _ACCENTED.sub(r"\1", normalize("NFD", text))
    return normalize("NFC", letters).translate(_WITH_NO_MARK_OF_THEIR_OWN)
