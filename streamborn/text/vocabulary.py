"""Numbers words in the order of their arrival: an exact hash table over their spellings."""

from typing import NamedTuple

import numpy as np

from streamborn._arrays import with_room
from streamborn._intrinsics import prefetch
from streamborn._jit import Array, entry_kernel, inline_kernel, kernel
from streamborn.text.bags import (
    HASH_KEY,
    PADDING,
    TERM,
    hash_spelling,
    place_terms,
    same_spelling,
    unpad,
)

UNKNOWN = -1
_WORD_MASK = 0xFFFFFFFF


class Vocabulary(NamedTuple):
    """Word `j` is spelled `limbs[starts[j]:starts[j + 1]]`."""

    slots: Array  # open addressing, at most half full: hash << 32 | (j + 1), or 0 if free
    limbs: Array
    starts: Array
    size: Array  # one number, in an array so that kernels can change it

    @staticmethod
    def of(octets: Array, lengths: Array) -> "Vocabulary":
        """Build a vocabulary from spellings that follow one another, and their lengths."""
        starts = np.concatenate([[0], np.cumsum((lengths.astype(np.int64) + 7) // 8)])
        limbs = np.empty(starts[-1], np.int64)
        slots = np.zeros(_slots_for(len(lengths)), np.int64)
        vocabulary = Vocabulary(slots, limbs, starts, np.array([len(lengths)], np.int64))
        in_order = np.empty(len(lengths), np.int64)
        _spell(vocabulary, np.array(octets, np.uint8), lengths.astype(np.int64), HASH_KEY, in_order)
        _move_slots(in_order, slots)  # in a loop of their own, the cache misses overlap
        return vocabulary

    def export(self, wanted: Array) -> tuple[Array, Array]:
        """Return what `of` takes, for the words where `wanted` is True."""
        starts = self.starts[: len(wanted) + 1]
        octets = self.limbs[: starts[-1]].view(np.uint8)
        kept = (octets != PADDING).reshape(-1, 8)
        kept[np.repeat(~wanted, np.diff(starts))] = False
        ends = np.concatenate([[0], np.cumsum(np.bitwise_count(kept.view(np.uint64)), dtype=int)])
        return octets[kept.ravel()], np.diff(ends[starts])[wanted].astype(np.uint32)

    def spelling(self, word: int) -> bytes:
        return unpad(self.limbs[self.starts[word] : self.starts[word + 1]])

    def numbers_of(self, other: "Vocabulary") -> Array:
        """Give this vocabulary's number for each word of another, or `UNKNOWN`."""
        terms, numbers = np.zeros(other.size[0], TERM), np.empty(other.size[0], np.int64)
        place_terms(terms, other.limbs, np.diff(other.starts[: len(terms) + 1]), HASH_KEY)
        _find_all(self, other.limbs, terms, numbers)
        return numbers

    def reserved(self, words: int, limbs: int) -> "Vocabulary":
        """Return this vocabulary with room for so many more words and limbs."""
        size, slots = int(self.size[0]), self.slots
        if len(slots) < _slots_for(size + words):
            slots = np.zeros(_slots_for(size + words), np.int64)
            _move_slots(self.slots, slots)
        return Vocabulary(
            slots,
            with_room(self.limbs, self.starts[size] + limbs),
            with_room(self.starts, size + words + 1),
            self.size,
        )


def _slots_for(words: int) -> int:
    return 1 << (2 * words).bit_length()


@kernel
def has_room_for(vocabulary: Vocabulary, words: int, limbs: int) -> bool:
    size = vocabulary.size[0]
    return bool(
        2 * (size + words) < len(vocabulary.slots)
        and size + words < len(vocabulary.starts)
        and vocabulary.starts[size] + limbs <= len(vocabulary.limbs)
    )


@kernel
def find_words(vocabulary: Vocabulary, limbs: Array, terms: Array, words: Array) -> None:
    """Write each term's number into `words`, or `UNKNOWN`.

    A look-up is three dependent loads from a large table. Each loop starts the next load for all
    the terms, so that their waits overlap.
    """
    slots, starts, mask = vocabulary.slots, vocabulary.starts, len(vocabulary.slots) - 1
    for i in range(len(terms)):
        prefetch(slots, terms[i].hash & mask)
    for i in range(len(terms)):
        words[i] = _probe(slots, terms[i].hash, terms[i].hash)
        prefetch(starts, _word_in(slots[words[i]]))
    for i in range(len(terms)):
        prefetch(vocabulary.limbs, starts[max(_word_in(slots[words[i]]), 0)])
    for i in range(len(terms)):
        term, slot = terms[i], words[i]
        word = _word_in(slots[slot])
        while word != UNKNOWN and not same_spelling(
            limbs, term.start, term.stop, vocabulary.limbs, starts[word], starts[word + 1]
        ):
            slot = _probe(slots, term.hash, slot + 1)
            word = _word_in(slots[slot])
        words[i] = word


@inline_kernel
def add_word(vocabulary: Vocabulary, limbs: Array, start: int, stop: int, hash_: int) -> int:
    """Give a number to a spelling that has none. The caller has made room."""
    word: int = vocabulary.size[0]
    at = vocabulary.starts[word]
    for offset in range(stop - start):
        vocabulary.limbs[at + offset] = limbs[start + offset]
    vocabulary.starts[word + 1] = at + stop - start
    vocabulary.size[0] += 1
    _occupy(vocabulary.slots, hash_ << 32 | word + 1)
    return word


@inline_kernel
def _word_in(slot: int) -> int:
    return (slot & _WORD_MASK) - 1


@inline_kernel
def _probe(slots: Array, hash_: int, at: int) -> int:
    """Find the first slot from `at` on that is free or has this hash."""
    mask = len(slots) - 1
    at &= mask
    while slots[at] and slots[at] >> 32 != hash_:
        at = at + 1 & mask
    return at


@inline_kernel
def _occupy(slots: Array, slot: int) -> None:
    mask = len(slots) - 1
    at = slot >> 32 & mask
    while slots[at]:
        at = at + 1 & mask
    slots[at] = slot


@entry_kernel
def _find_all(vocabulary: Vocabulary, limbs: Array, terms: Array, words: Array) -> None:
    for at in range(0, len(terms), 256):  # what is prefetched must stay in the cache
        find_words(vocabulary, limbs, terms[at : at + 256], words[at : at + 256])


@entry_kernel
def _move_slots(old: Array, new: Array) -> None:
    for at in range(len(old)):
        if old[at]:
            _occupy(new, old[at])


@entry_kernel
def _spell(vocabulary: Vocabulary, octets: Array, lengths: Array, key: int, slots: Array) -> None:
    """Write each word's limbs, and into `slots` what its slot will hold."""
    padded, starts, at = vocabulary.limbs.view(np.uint8), vocabulary.starts, 0
    for word in range(len(lengths)):
        start, stop = starts[word], starts[word + 1]
        for i in range(8 * (stop - start)):
            padded[8 * start + i] = octets[at + i] if i < lengths[word] else PADDING
        at += lengths[word]
        slots[word] = hash_spelling(vocabulary.limbs, start, stop, key) << 32 | word + 1
