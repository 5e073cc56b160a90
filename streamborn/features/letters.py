"""The kernel of the `letters` tokenizer, which adds to bags of words the runs of their letters."""

import numpy as np

from streamborn.features.bags import TERM, Bags
from streamborn.features.spellings import (
    HASH_KEY,
    LONGEST_INLINE,
    SLACK,
    copy_octets,
    lengths_of,
    pack_inline,
    write,
)
from streamborn.features.words import Tokens, count_tokens, slots_for
from streamborn.kernels.jit import Array, allocating_kernel, kernel

_SHORTEST = 3  # letters in a run
_LONGEST = 5
_RUN_VALUE = 0.25
_LONGEST_WORD = 64  # bytes; anything longer is an address or a code
_MARK, _OPEN, _CLOSE, _SPACE, _A, _Z = b"#<> AZ"  # no word begins with the mark


def with_runs(words: Bags) -> Bags:
    """`card` brings `#<ca`, `#<car`, `#<card`, `#car`, and so on up to `#rd>`."""
    lengths = np.minimum(lengths_of(words.terms["tail"][: words.bounds[-1]]), _LONGEST_WORD)
    room = np.concatenate([[0], np.cumsum(1 + (_LONGEST - _SHORTEST + 1) * lengths)])[words.bounds]
    bags = Bags(words.octets, np.empty(room[-1], TERM), np.zeros_like(words.bounds))
    _add_runs(words, bags, int(np.diff(room).max(initial=0)) + 1, HASH_KEY)
    return bags


@allocating_kernel
def _add_runs(words: Bags, bags: Bags, most_runs: int, key: int) -> None:
    lines, slots = np.empty((4, most_runs), np.int64), np.empty(slots_for(most_runs), np.int32)
    runs = Tokens(lines[0], lines[1], lines[2], lines[3], lines[3], lines[3], words.octets, 0)
    word, run = np.zeros((2, _LONGEST_WORD + 3 * SLACK), np.uint8)
    at = 0
    for d in range(len(words.bounds) - 1):
        n_runs = 0
        for t in range(words.bounds[d], words.bounds[d + 1]):
            term = bags.terms[at] = words.terms[t]
            at += 1
            if term.tail >= -_LONGEST_WORD:
                end = write(term.head, term.tail, words.octets, word, 1)
                n_runs = _spell_runs(word, end, run, runs, n_runs)
        for _ in range(count_tokens(runs, n_runs, bags.terms[at:], slots, key)):
            bags.terms[at].value *= _RUN_VALUE
            at += 1
        bags.bounds[d + 1] = at


@kernel
def _spell_runs(word: Array, end: int, run: Array, runs: Tokens, n: int) -> int:
    """Spell the runs of `word[1:end]` as tokens `n` and up, and return how many there now are."""
    for at in range(1, end):
        if word[at] == _SPACE or _A <= word[at] <= _Z:  # a pair, or a word as it was written
            return n
    word[0], word[end], word[end + 1], run[0] = _OPEN, _CLOSE, 0, _MARK
    for start in range(end):
        if not _continues_letter(word[start]):
            copy_octets(word, start, LONGEST_INLINE, run, 1)
            letters = 0
            for stop in range(start + 1, min(end + 2, start + LONGEST_INLINE)):
                letters += not _continues_letter(word[stop])
                if _SHORTEST <= letters <= _LONGEST and not _continues_letter(word[stop]):
                    runs.heads[n], runs.tails[n] = pack_inline(run, 0, 1 + stop - start)
                    n += 1
    return n


@kernel
def _continues_letter(octet: int) -> bool:
    return octet & 0xC0 == 0x80
