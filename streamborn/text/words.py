"""The kernels of the `words` tokenizer: from UTF-8 to bags, with no Python object per token.

A document is first *spelled*, token after token, into a buffer. Then equal tokens are *counted*.
"""

import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamborn._intrinsics import load_eight, store_eight
from streamborn._jit import Array, allocating_kernel, fixed_types, inline_kernel, kernel
from streamborn.text import characters
from streamborn.text.bags import HASH_KEY, PADDING_LIMB, TERM, Bags, hash_spelling, same_spelling
from streamborn.text.characters import (
    FLAG_HALF,
    JOINER,
    LETTER,
    UNSPACED,
    decode,
    fold_ascii_letters,
    fold_letter,
    kind_of,
)

SHORT_DOCUMENT = 32  # words; pairs help short texts, and only bloat long ones
_SPACE = ord(" ")
_GAP = 8  # spaces after each document, which end its last token and keep wide reads in bounds
_LOG_COUNTS = np.array([1.0 + math.log(count) for count in range(1, 65)])


def tokenize(texts: Sequence[str], max_token_bytes: int) -> Bags:
    """Turn each text into its distinct tokens, valued at 1 + ln(count)."""
    encoded = [text.encode() if text.isascii() else _normalize(text) for text in texts]
    lengths = np.array([len(utf8) for utf8 in encoded], np.int64)
    utf8 = (b" " * _GAP).join([*encoded, b""])
    return Bags(*_tokenize(utf8, lengths, characters.TABLE, max_token_bytes, HASH_KEY))


def _normalize(text: str) -> bytes:
    utf8 = unicodedata.normalize("NFKC", text).encode(errors="replace")
    characters.describe_new_characters(utf8)
    return utf8


class _Page(NamedTuple):
    """Where tokens are spelled. Token `i` is `limbs[starts[i]:starts[i + 1]]`."""

    limbs: Array
    octets: Array  # the same memory as `limbs`
    starts: Array
    first_words: Array  # (start, stop) in `octets` of a document's first words
    max_token_bytes: int


@fixed_types
@allocating_kernel
def _tokenize(
    utf8: bytes, lengths: Array, table: Array, max_token_bytes: int, key: int
) -> tuple[Array, Array, Array]:
    # The worst cases: a word and its compound and pair in every two bytes, all of which triple in
    # length when folded. Only the part that is written takes real memory.
    size = len(utf8)
    limbs = np.empty(3 * size, np.int64)
    starts = np.empty(2 * size + 1, np.int64)
    first_words = np.empty((SHORT_DOCUMENT, 2), np.int64)
    page = _Page(limbs, limbs.view(np.uint8), starts, first_words, max_token_bytes)
    bounds = np.empty(len(lengths) + 1, np.int64)

    at = starts[0] = bounds[0] = most_tokens = 0
    for d in range(len(lengths)):
        bounds[d + 1] = _spell_document(utf8, at, at + lengths[d], table, page, bounds[d])
        most_tokens = max(most_tokens, bounds[d + 1] - bounds[d])
        at += lengths[d] + _GAP

    terms = np.empty(bounds[len(lengths)], TERM)
    slots = np.empty(_slots_for(most_tokens), np.int32)
    first_token = 0
    for d in range(len(lengths)):
        last_token = bounds[d + 1]
        bounds[d + 1] = _count_tokens(page, first_token, last_token, terms, bounds[d], slots, key)
        first_token = last_token
    return limbs, terms, bounds


@kernel
def _spell_document(utf8: bytes, at: int, end: int, table: Array, page: _Page, n: int) -> int:
    """Spell the tokens of `utf8[at:end]` as tokens `n` and up. Return the next token's number."""
    words = 0
    while at < end:
        kind, after = _look(utf8, at, table)
        if kind == LETTER:
            after, words, n = _spell_compound(utf8, at, table, page, words, n)
        elif kind > LETTER:
            after, n = _spell_symbol(utf8, at, after, kind, table, page, n)
        at = after
    if words <= SHORT_DOCUMENT:
        for second in range(1, words):
            n = _spell_pair(page, second, n)
    return n


@inline_kernel
def _spell_compound(
    utf8: bytes, at: int, table: Array, page: _Page, words: int, n: int
) -> tuple[int, int, int]:
    """Spell each word of a compound case-folded, and then the whole as written if it differs."""
    begin, differs = at, False
    while True:
        start = 8 * page.starts[n]
        at, stop, changed, next_kind = _fold_word(utf8, at, table, page.octets, start)
        if words < SHORT_DOCUMENT:
            page.first_words[words, 0], page.first_words[words, 1] = start, stop
        words += 1
        n = _finish_token(page, n, stop)
        differs |= changed
        if next_kind != JOINER or _look(utf8, at + 1, table)[0] != LETTER:
            break
        at, differs = at + 1, True
    if differs:
        n = _spell_as_written(utf8, begin, at, page, n)
    return at, words, n


@inline_kernel
def _fold_word(
    utf8: bytes, at: int, table: Array, octets: Array, stop: int
) -> tuple[int, int, bool, int]:
    """Copy a run of letters case-folded.

    Return where it ends in each buffer, whether folding changed it, and the kind that follows it.
    """
    any_changed = False
    while True:
        spelling, length, changed = fold_ascii_letters(load_eight(utf8, at))
        store_eight(octets, stop, spelling)
        at, stop, any_changed = at + length, stop + length, any_changed | changed
        code, after = decode(utf8, at)
        if kind_of(table[code]) != LETTER:
            return at, stop, any_changed, kind_of(table[code])
        spelling, length, changed = fold_letter(table[code])
        store_eight(octets, stop, spelling)
        at, stop, any_changed = after, stop + length, any_changed | changed


@kernel
def _spell_symbol(
    utf8: bytes, at: int, after: int, kind: int, table: Array, page: _Page, n: int
) -> tuple[int, int]:
    """Spell an emoji, or a character of a script without spaces and its pair with the next."""
    next_kind, after_next = _look(utf8, after, table)
    if kind == next_kind == FLAG_HALF:
        after = after_next
    n = _spell_as_written(utf8, at, after, page, n)
    if kind == next_kind == UNSPACED:
        n = _spell_as_written(utf8, at, after_next, page, n)
    return after, n


@kernel
def _spell_pair(page: _Page, second: int, n: int) -> int:
    """Spell a word with the one before it."""
    spans, stop = page.first_words, 8 * page.starts[n]
    length = spans[second - 1, 1] - spans[second - 1, 0] + 1 + spans[second, 1] - spans[second, 0]
    if length > page.max_token_bytes:  # a word that was skipped has been overwritten by now
        return n
    stop = _copy(page.octets, spans[second - 1, 0], spans[second - 1, 1], page.octets, stop)
    page.octets[stop] = _SPACE
    stop = _copy(page.octets, spans[second, 0], spans[second, 1], page.octets, stop + 1)
    return _finish_token(page, n, stop)


@inline_kernel
def _spell_as_written(utf8: bytes, begin: int, end: int, page: _Page, n: int) -> int:
    return _finish_token(page, n, _copy(utf8, begin, end, page.octets, 8 * page.starts[n]))


@inline_kernel
def _copy(source: bytes | Array, at: int, end: int, octets: Array, stop: int) -> int:
    """Append `source[at:end]`, and up to seven octets more that will be overwritten."""
    while at < end:
        store_eight(octets, stop, load_eight(source, at))
        step = min(8, end - at)
        at, stop = at + step, stop + step
    return stop


@inline_kernel
def _finish_token(page: _Page, n: int, stop: int) -> int:
    """Pad and keep token `n`, which ends at octet `stop`, unless it is too long."""
    if stop - 8 * page.starts[n] > page.max_token_bytes:
        return n
    store_eight(page.octets, stop, PADDING_LIMB)
    page.starts[n + 1] = stop + 7 >> 3
    return n + 1


@inline_kernel
def _look(utf8: bytes, at: int, table: Array) -> tuple[int, int]:
    """Return the kind of the character at `at`, and where the next one starts."""
    code, after = decode(utf8, at)
    return kind_of(table[code]), after


@kernel
def _slots_for(tokens: int) -> int:
    slots = 16
    while slots < 4 * tokens:
        slots *= 2
    return slots


@kernel
def _count_tokens(
    page: _Page, first: int, last: int, terms: Array, base: int, slots: Array, key: int
) -> int:
    """Merge equal tokens into terms from `base` up, in order of appearance. Return their end."""
    limbs, mask = page.limbs, _slots_for(last - first) - 1
    for slot in range(mask + 1):
        slots[slot] = -1
    n = base
    for token in range(first, last):
        start, stop = page.starts[token], page.starts[token + 1]
        hash_ = hash_spelling(limbs, start, stop, key)
        slot = hash_ & mask
        while slots[slot] >= 0:
            term = terms[base + slots[slot]]
            if same_spelling(limbs, start, stop, limbs, term.start, term.stop):
                term.value += 1.0
                break
            slot = slot + 1 & mask
        else:
            slots[slot] = n - base
            term = terms[n]
            term.start, term.stop, term.hash, term.value = start, stop, hash_, 1.0
            n += 1
    for i in range(base, n):
        count = int(terms[i].value)
        terms[i].value = _LOG_COUNTS[count - 1] if count <= 64 else 1.0 + math.log(count)
    return n
