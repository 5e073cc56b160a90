"""The kernels of the `words` tokenizer: from UTF-8 to bags, with no Python object per token.

Vector instructions cut a text into *runs* of bytes that may belong to tokens. Most runs are one
short ASCII word, which is taken whole. The others are read a character at a time. Then a
document's equal tokens are counted.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamborn.features import characters
from streamborn.features.bags import TERM, Bags
from streamborn.features.characters import (
    FLAG_HALF,
    JOINER,
    LETTER,
    NOT_PLAIN,
    UNSPACED,
    decode,
    fold_ascii,
    fold_letter,
    kind_of,
)
from streamborn.features.spellings import (
    HASH_KEY,
    LONGEST_INLINE,
    copy_octets,
    hash_inline,
    hash_spelling,
    is_same,
    pack,
    pack_inline,
    write,
)
from streamborn.features.versions import NEWEST, FeatureVersion
from streamborn.kernels.intrinsics import (
    choose,
    nonzero_of_16,
    nonzero_of_64,
    store_eight,
    trailing_zeros,
)
from streamborn.kernels.jit import Array, allocating_kernel, fixed_types, inline_kernel, kernel

SHORT_DOCUMENT = 32  # words; pairs help short texts, and only bloat long ones
LONGEST_TEXT = 500_000  # characters, which bounds a document's features and memory
# Soft hyphens and marks of no width. The non-joiner stays, since it is part of Persian's spelling.
_INVISIBLE = re.compile("[\u00ad\u200b\u200d-\u200f\u2060\ufeff]")
_APOSTROPHES = re.compile("[\u2018\u2019\u02bc\u00b4]")
_UNTIDY = re.compile(_INVISIBLE.pattern[:-1] + _APOSTROPHES.pattern[1:])
# Those of Hebrew and Arabic, which most writers leave out.
_VOWEL_POINTS = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670]")
_SPACE = ord(" ")
_BLOCK = 64  # bytes, one for each bit of an integer
_MARGIN = " " * _BLOCK  # after the last text, to keep wide reads in bounds
_ANY_NOT_PLAIN = int(np.full(8, NOT_PLAIN, np.uint8).view(np.int64)[0])
_MOST_OCTETS = 11  # for a byte that triples when folded, in its word and two pairs, and as written
_SKIPPED = -1
_FREE = 2**31 - 1
_LOG_COUNTS = np.array([0.0, *(1.0 + math.log(count) for count in range(1, 65))])


def tokenize(texts: Sequence[str], max_token_bytes: int, version: FeatureVersion = NEWEST) -> Bags:
    """Turn each text into its distinct tokens, valued at 1 + ln(count)."""
    encoded = [t[:LONGEST_TEXT] if t.isascii() else _normalized_utf8(t, version) for t in texts]
    utf8 = " ".join(["", *encoded, _MARGIN]).encode("latin-1")
    bags = room_for(len(utf8), len(texts))
    bags.bounds[1:] = np.fromiter(map(len, encoded), np.int64, len(texts))
    _tokenize(utf8, bags, characters.TABLES[version], max_token_bytes, HASH_KEY)
    return bags


def tokenize_into(bags: Bags, text: str, max_token_bytes: int, version: FeatureVersion) -> Bags:
    """Do the same for one text, in bags for one document if they have room."""
    encoded = text if text.isascii() else _normalized_utf8(text, version)
    if _MOST_OCTETS * (len(encoded) + _BLOCK) > len(bags.octets):
        return tokenize([text], max_token_bytes, version)
    bags.bounds[1] = len(encoded)
    utf8 = f" {encoded}{_MARGIN}".encode("latin-1")
    _tokenize(utf8, bags, characters.TABLES[version], max_token_bytes, HASH_KEY)
    return bags


def room_for(size: int, n_texts: int) -> Bags:
    """Make bags for the worst that so many bytes can give. Only what is written takes memory."""
    terms = np.empty(size + min(size, SHORT_DOCUMENT * n_texts), TERM)  # one a byte, and pairs
    return Bags(np.empty(_MOST_OCTETS * size, np.uint8), terms, np.zeros(n_texts + 1, np.int64))


def _normalized_utf8(text: str, version: FeatureVersion) -> str:
    """Give each byte as a character, so that ASCII texts can be joined to it as they are."""
    text = text[:LONGEST_TEXT]
    if version >= FeatureVersion.TIDY and _UNTIDY.search(text):
        text = _INVISIBLE.sub("", _APOSTROPHES.sub("'", text))
    if version >= FeatureVersion.UNACCENTED:
        text = _VOWEL_POINTS.sub("", text)
    utf8 = unicodedata.normalize("NFKC", text)[:LONGEST_TEXT].encode(errors="replace")
    characters.describe_new_characters(utf8, characters.TABLES[version])
    return utf8.decode("latin-1")


class _Text(NamedTuple):
    """One text, as the kernels read it."""

    utf8: bytes
    folded: Array  # as `fold_ascii` leaves it
    table: Array  # of characters


class Tokens(NamedTuple):
    """One document's tokens, repeats included."""

    heads: Array
    tails: Array
    hashes: Array
    repeats: Array  # how often it occurs, or 0 if this is not the first time
    first_words: Array  # which tokens they are, or _SKIPPED
    used: Array  # its first item is how many octets
    octets: Array  # the long spellings of all documents; new ones are put together after them
    max_bytes: int


@fixed_types
@allocating_kernel
def _tokenize(utf8: bytes, bags: Bags, table: Array, max_token_bytes: int, key: int) -> None:
    """Fill in the bags, whose bounds come holding each text's length after a zero."""
    bounds, most_tokens = bags.bounds, 0
    for d in range(len(bounds)):
        most_tokens = max(most_tokens, bounds[d] + SHORT_DOCUMENT + 2)
    text = _Text(utf8, np.empty(len(utf8), np.uint8), table)
    lines, slots = np.empty((6, most_tokens), np.int64), np.empty(slots_for(most_tokens), np.int32)
    tokens = Tokens(
        lines[0], lines[1], lines[2], lines[3], lines[4], lines[5], bags.octets, max_token_bytes
    )
    fold_ascii(utf8, text.folded)
    at: Any = np.int64(1)  # for a literal, numba would compile its callee twice
    tokens.used[0] = 0
    for d in range(len(bounds) - 1):
        end, terms = at + bounds[d + 1], bags.terms[bounds[d] :]
        n_tokens = _spell_document(text, at, end, tokens)
        bounds[d + 1] = bounds[d] + count_tokens(tokens, n_tokens, terms, slots, key)
        at = end + 1


@kernel
def _spell_document(text: _Text, start: int, end: int, tokens: Tokens) -> int:
    """Spell the tokens of `utf8[start:end]`, and return how many there are."""
    n = words = 0
    for block in range(start, end, _BLOCK):
        run_starts = nonzero_of_64(text.folded, block) & ~nonzero_of_64(text.folded, block - 1)
        while trailing_zeros(run_starts) < min(_BLOCK, end - block):
            words, n = _spell_run(text, block + trailing_zeros(run_starts), tokens, words, n)
            run_starts &= int(np.int64(np.uint64(run_starts) - np.uint64(1)))  # drops the lowest
    if words <= SHORT_DOCUMENT:
        for second in range(1, words):
            n = _spell_pair(tokens, tokens.first_words[second - 1], tokens.first_words[second], n)
    return n


@inline_kernel
def _spell_run(text: _Text, at: int, tokens: Tokens, words: int, n: int) -> tuple[int, int]:
    """Spell a run as tokens `n` and up. Return the new numbers of words and of tokens."""
    length = trailing_zeros(~nonzero_of_16(text.folded, at))
    if length <= min(LONGEST_INLINE, tokens.max_bytes):
        head, tail = pack_inline(text.folded, at, length)
        if not (head | tail) & _ANY_NOT_PLAIN:
            tokens.first_words[min(words, SHORT_DOCUMENT)] = n
            tokens.heads[n], tokens.tails[n] = head, tail
            # The word as written is kept only if it differs, but a branch would be mispredicted.
            written_head, written_tail = pack_inline(text.utf8, at, length)
            tokens.heads[n + 1], tokens.tails[n + 1] = written_head, written_tail
            return words + 1, n + 1 + ((head ^ written_head) | (tail ^ written_tail) != 0)
    return _spell_characters(text, at, tokens, words, n)


@kernel
def _spell_characters(text: _Text, at: int, tokens: Tokens, words: int, n: int) -> tuple[int, int]:
    while text.folded[at]:
        kind, after = _look(text, at)
        if kind == LETTER:
            after, words, n = _spell_compound(text, at, tokens, words, n)
        elif kind > LETTER:
            after, n = _spell_symbol(text, at, after, kind, tokens, n)
        at = after
    return words, n


@inline_kernel
def _spell_compound(
    text: _Text, at: int, tokens: Tokens, words: int, n: int
) -> tuple[int, int, int]:
    """Spell each word of a compound case-folded, and then the whole as written if it differs."""
    begin, differs = at, False
    while True:
        at, stop, changed, next_kind = _fold_word(text, at, tokens.octets, tokens.used[0])
        after = _keep_token(tokens, n, stop)
        tokens.first_words[min(words, SHORT_DOCUMENT)] = n if after > n else _SKIPPED
        words, n, differs = words + 1, after, differs | changed
        if next_kind != JOINER or _look(text, at + 1)[0] != LETTER:
            break
        at, differs = at + 1, True
    if differs:
        n = _spell_as_written(text, begin, at, tokens, n)
    return at, words, n


@inline_kernel
def _fold_word(text: _Text, at: int, octets: Array, stop: int) -> tuple[int, int, bool, int]:
    """Copy a run of letters case-folded.

    Return where it ends in each buffer, whether folding changed it, and the kind that follows it.
    """
    any_changed = False
    while True:
        code, after = decode(text.utf8, at)
        entry = text.table[code]
        if kind_of(entry) != LETTER:
            return at, stop, any_changed, kind_of(entry)
        spelling, length, changed = fold_letter(entry)
        store_eight(octets, stop, spelling)
        at, stop, any_changed = after, stop + length, any_changed | changed


@inline_kernel
def _spell_symbol(
    text: _Text, at: int, after: int, kind: int, tokens: Tokens, n: int
) -> tuple[int, int]:
    """Spell an emoji, or a character of a script without spaces and its pair with the next."""
    next_kind, after_next = _look(text, after)
    if kind == next_kind == FLAG_HALF:
        after = after_next
    n = _spell_as_written(text, at, after, tokens, n)
    if kind == next_kind == UNSPACED:
        n = _spell_as_written(text, at, after_next, tokens, n)
    return after, n


@inline_kernel
def _spell_pair(tokens: Tokens, first: int, second: int, n: int) -> int:
    if first == _SKIPPED or second == _SKIPPED:
        return n
    heads, tails, octets = tokens.heads, tokens.tails, tokens.octets
    stop = write(heads[first], tails[first], octets, octets, tokens.used[0])
    octets[stop] = _SPACE
    return _keep_token(tokens, n, write(heads[second], tails[second], octets, octets, stop + 1))


@inline_kernel
def _spell_as_written(text: _Text, begin: int, end: int, tokens: Tokens, n: int) -> int:
    stop = copy_octets(text.utf8, begin, end - begin, tokens.octets, tokens.used[0])
    return _keep_token(tokens, n, stop)


@inline_kernel
def _keep_token(tokens: Tokens, n: int, stop: int) -> int:
    """Make token `n` of the new octets up to `stop`, unless it is too long."""
    start = tokens.used[0]
    if stop - start > tokens.max_bytes:
        return n
    tokens.heads[n], tokens.tails[n] = pack(tokens.octets, start, stop - start)
    if stop - start > LONGEST_INLINE:
        tokens.used[0] = stop
    return n + 1


@inline_kernel
def _look(text: _Text, at: int) -> tuple[int, int]:
    """Return the kind of the character at `at`, and where the next one starts."""
    code, after = decode(text.utf8, at)
    return kind_of(text.table[code]), after


@kernel
def slots_for(tokens: int) -> int:
    """Few collisions matter more than size, until the table outgrows the cache."""
    slots = 256
    while slots < max(min(8 * tokens, 1 << 14), 2 * tokens):
        slots *= 2
    return slots


@kernel
def count_tokens(tokens: Tokens, n_tokens: int, terms: Array, slots: Array, key: int) -> int:
    """Merge equal tokens into terms, in order of appearance. Return how many there are."""
    heads, tails, octets, repeats = tokens.heads, tokens.tails, tokens.octets, tokens.repeats
    hashes, mask = tokens.hashes, slots_for(n_tokens) - 1
    for slot in range(mask + 1):
        slots[slot] = _FREE
    for i in range(n_tokens):
        hashes[i], repeats[i] = hash_inline(heads[i], tails[i], key), 0
    # Whether a token is new cannot be predicted, so nothing branches on that: a free slot stands
    # for the token itself, which it is sure to match.
    for i in range(n_tokens):
        head, tail = heads[i], tails[i]
        if tail < 0:
            hashes[i] = hash_spelling(head, tail, octets, key)
        slot = hashes[i] & mask
        while True:
            first = choose(slots[slot] == _FREE, i, slots[slot])
            if is_same(head, tail, octets, heads[first], tails[first], octets):
                break
            slot = slot + 1 & mask
        slots[slot] = first
        repeats[first] += 1
    n, firsts = 0, slots
    for i in range(n_tokens):
        firsts[n] = i
        n += repeats[i] > 0
    for t in range(n):
        term, i = terms[t], firsts[t]
        term.head, term.tail, term.hash = heads[i], tails[i], hashes[i]
        count = repeats[i]
        term.value = _LOG_COUNTS[count] if count < len(_LOG_COUNTS) else 1.0 + math.log(count)
    return n
