"""What the tokenizer knows about each character, in a table that kernels can read.

An entry packs the character's kind and its case-folded UTF-8. Entries are filled in when a text
first needs them, because describing all of Unicode would add seconds to every start.
"""

from functools import cache

import numpy as np
import regex

from streamborn.documents.accents import without_accents
from streamborn.features.versions import FeatureVersion
from streamborn.kernels.jit import Array, entry_kernel, inline_kernel, kernel

UNSEEN, SEPARATOR, JOINER, LETTER, UNSPACED, EMOJI, FLAG_HALF = range(7)
NOT_PLAIN = 0x80

_KIND_MASK = 0x7F
_HAS_CASE = 0x80  # folding changes the character
_LENGTH_SHIFT = 8
_FOLDED_SHIFT = 12  # no character folds to more than six bytes


@cache
def _patterns() -> list[tuple[int, regex.Pattern[str]]]:
    word = r"[\p{L}\p{N}\p{M}_]"
    # Line_Break=SA is Thai and its neighbours: Lao, Khmer and Myanmar. U+30FC lengthens kana.
    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\u30fc]"
    patterns = {
        SEPARATOR: r"[\p{Variation_Selector}\u20e3]",  # marks that only style an emoji
        JOINER: r"[-.'@/]",
        UNSPACED: f"(?={word}){unspaced}",
        LETTER: word,
        FLAG_HALF: r"\p{Regional_Indicator}",
        EMOJI: r"\p{Extended_Pictographic}",
    }
    return [(kind, regex.compile(pattern)) for kind, pattern in patterns.items()]


def _describe(character: str, folds_accents: bool) -> int:
    kind = next((kind for kind, pattern in _patterns() if pattern.match(character)), SEPARATOR)
    if kind != LETTER:
        return kind
    letters = character.casefold()
    if folds_accents:
        letters = without_accents(letters)
    folded = letters.encode()
    return (
        kind
        | (_HAS_CASE if folded != character.encode() else 0)
        | len(folded) << _LENGTH_SHIFT
        | int.from_bytes(folded, "little") << _FOLDED_SHIFT
    )


def _new_table() -> Array:
    table = np.zeros(0x110000, np.int64)  # pages that are never touched take no memory
    table[:128] = [_describe(chr(code), folds_accents=False) for code in range(128)]
    return table


_WITH_ACCENTS = _new_table()
_WITHOUT_ACCENTS = _new_table()
TABLES = {
    each: _WITHOUT_ACCENTS if each >= FeatureVersion.UNACCENTED else _WITH_ACCENTS
    for each in FeatureVersion
}


def describe_new_characters(utf8: bytes, table: Array) -> None:
    """Fill in one of the `TABLES` for every character of `utf8`."""
    at, code = _next_unseen(utf8, 0, table)
    while code:
        table[code] = _describe(chr(code), folds_accents=table is _WITHOUT_ACCENTS)
        at, code = _next_unseen(utf8, at, table)


@entry_kernel
def _next_unseen(utf8: bytes, at: int, table: Array) -> tuple[int, int]:
    while at < len(utf8):
        code, at = decode(utf8, at)
        if table[code] == UNSEEN:
            return at, code
    return at, 0


@inline_kernel
def decode(utf8: bytes, at: int) -> tuple[int, int]:
    """Return the code point that starts at `at`, and where the next one starts."""
    lead = np.int64(utf8[at])
    if lead < 0x80:
        return int(lead), at + 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code = lead & (0x7F >> length)
    for continuation in range(at + 1, at + length):
        code = code << 6 | utf8[continuation] & 0x3F
    return int(code), at + length


@inline_kernel
def kind_of(entry: int) -> int:
    return entry & _KIND_MASK


@inline_kernel
def fold_letter(entry: int) -> tuple[int, int, bool]:
    """Return a letter's case-folded UTF-8, its length, and whether folding changed it."""
    return entry >> _FOLDED_SHIFT, entry >> _LENGTH_SHIFT & 0xF, entry & _HAS_CASE != 0


@kernel
def fold_ascii(utf8: bytes, folded: Array) -> None:
    """Lower the ASCII letters, and zero what surely parts two tokens. This compiles to vectors.

    Digits and `_` stay. Any other byte that a token may hold becomes `NOT_PLAIN`: a joiner between
    two of those, and all that is not ASCII. The first and last byte must be separators.
    """
    folded[0] = folded[len(utf8) - 1] = 0
    for before in range(len(utf8) - 2):
        byte = utf8[before + 1]
        lowered = np.uint8(byte | 0x20) if _is_within(byte, 0x41, 0x5A) else byte
        is_joiner = _is_within(byte, 0x2D, 0x2F) | (byte == 0x27) | (byte == 0x40)  # -./ ' @
        joins = is_joiner & _may_be_letter(utf8[before]) & _may_be_letter(utf8[before + 2])
        other = np.uint8(NOT_PLAIN if joins | (byte >= 0x80) else 0)
        folded[before + 1] = lowered if _is_ascii_letter(byte) else other


@inline_kernel
def _may_be_letter(byte: int) -> bool:
    return _is_ascii_letter(byte) | (byte >= 0x80)


@inline_kernel
def _is_ascii_letter(byte: int) -> bool:
    return _is_within(byte | 0x20, 0x61, 0x7A) | _is_within(byte, 0x30, 0x39) | (byte == 0x5F)


@inline_kernel
def _is_within(byte: int, first: int, last: int) -> bool:
    return bool(np.uint8(byte - first) <= np.uint8(last - first))
