"""What the tokenizer knows about each character, in a table that kernels can read.

An entry packs the character's kind and its case-folded UTF-8. Entries are filled in when a text
first needs them, because describing all of Unicode would add seconds to every start.
"""

from functools import cache

import numpy as np
import regex

from streamborn._intrinsics import trailing_zeros
from streamborn._jit import Array, entry_kernel, inline_kernel

UNSEEN, SEPARATOR, JOINER, LETTER, UNSPACED, EMOJI, FLAG_HALF = range(7)

_KIND_MASK = 0x7F
_HAS_CASE = 0x80  # folding changes the character
_LENGTH_SHIFT = 8
_FOLDED_SHIFT = 12  # no character folds to more than six bytes

_EACH_BYTE = 0x0101010101010101
_TOP_BITS = ~(0x7F * _EACH_BYTE)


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


def _describe(character: str) -> int:
    kind = next((kind for kind, pattern in _patterns() if pattern.match(character)), SEPARATOR)
    if kind != LETTER:
        return kind
    folded = character.casefold().encode()
    return (
        kind
        | (_HAS_CASE if folded != character.encode() else 0)
        | len(folded) << _LENGTH_SHIFT
        | int.from_bytes(folded, "little") << _FOLDED_SHIFT
    )


TABLE = np.zeros(0x110000, np.int64)  # pages that are never touched take no memory
TABLE[:128] = [_describe(chr(code)) for code in range(128)]


def describe_new_characters(utf8: bytes) -> None:
    """Fill in `TABLE` for every character of `utf8`."""
    at, code = _next_unseen(utf8, 0, TABLE)
    while code:
        TABLE[code] = _describe(chr(code))
        at, code = _next_unseen(utf8, at, TABLE)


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


@inline_kernel
def fold_ascii_letters(eight: int) -> tuple[int, int, bool]:
    """Read eight bytes at once, with no branch.

    Return them case-folded, how many at their start are ASCII letters, digits or `_`, and whether
    folding changed any of those.
    """
    low = eight & 0x7F * _EACH_BYTE
    upper = _between(low, 0x41, 0x5A)
    letters = upper | _between(low, 0x61, 0x7A) | _between(low, 0x30, 0x39)
    letters |= _between(low, 0x5F, 0x5F)
    run = trailing_zeros((~letters | eight) & _TOP_BITS)
    return eight | upper >> 2 & 0x20 * _EACH_BYTE, run >> 3, trailing_zeros(upper) < run


@inline_kernel
def _between(low: int, first: int, last: int) -> int:
    """Set the top bit of each 7-bit byte from `first` to `last`: adding carries into that bit."""
    bits = np.uint64(low)  # a signed sum must not overflow
    from_first = bits + np.uint64((0x80 - first) * _EACH_BYTE)
    past_last = bits + np.uint64((0x7F - last) * _EACH_BYTE)
    return int(np.int64(from_first & ~past_last)) & _TOP_BITS
