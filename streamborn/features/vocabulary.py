"""Numbers words in the order of their arrival: an exact hash table over their spellings."""

from copy import copy
from typing import NamedTuple

import numpy as np

from streamborn.features.bags import Bags, one_bag
from streamborn.features.spellings import SLACK, copy_octets, is_same, lengths_of, unpack, write
from streamborn.kernels.arithmetic import maximum
from streamborn.kernels.arrays import aligned_zeros, copied, with_room
from streamborn.kernels.intrinsics import choose, prefetch
from streamborn.kernels.jit import Array, entry_kernel, fixed_types, inline_kernel, kernel

UNKNOWN = -1

_SPELLING = np.dtype([("head", np.int64), ("tail", np.int64)])
_NO_SPELLING = (-1, 0)  # it has bytes and no length, so no term equals it
_WORDS, _OCTETS = range(2)
_WORD_MASK = 0xFFFFFFFF
_AT_ONCE = 1024  # terms
_LEAD = 32  # terms, which take about as long as a load from memory


class _Table(NamedTuple):
    """The hash table's arrays, as kernels take them."""

    slots: Array  # open addressing, at most half full: hash << 32 | (j + 1), or 0 if free
    spellings: Array  # by word
    octets: Array  # the long spellings
    used: Array  # how many words, and how many octets


class Vocabulary:
    """Starts with the spellings that follow one another in `octets`, and grows as words come."""

    def __init__(self, octets: Array, lengths: Array) -> None:
        bag = one_bag(octets, lengths)
        size = len(lengths)
        slots = np.zeros(_slots_for(size), np.int64)
        spellings = aligned_zeros(size + 1, _SPELLING)  # a guess may read word 0, so there is one
        spellings[:size] = bag.terms[["head", "tail"]]
        if size:
            _move_slots(bag.terms["hash"] << 32 | np.arange(1, size + 1), slots)
        self._table = _Table(slots, spellings, bag.octets, np.array([size, len(octets)], np.int64))

    def __len__(self) -> int:
        return int(self._table.used.item(_WORDS))

    def number(self, bags: Bags, adds: Array) -> tuple[Array, Array]:
        """Give each term's word or `UNKNOWN`, and its value over its document's largest.

        `adds` says of each document whether its new words get numbers. No formula can overflow on
        values of at most 1.
        """
        n_terms = bags.bounds.item(-1) - bags.bounds.item(0)
        words = np.empty(n_terms, np.int64)
        values = np.empty(n_terms)
        self.number_into(words, values, bags, adds)
        return words, values

    def number_into(
        self, words: Array, values: Array, bags: Bags, adds: Array, again: bool = False
    ) -> int:
        """Do that in given arrays, and return how many words there are now.

        With `again`, the arrays hold these bags' last numbering, so only unknown words are left.
        """
        done, n_words = _number(self._table, bags, adds, words, values, 0, again)
        while done < len(adds):
            self._reserve(bags.terms[bags.bounds[done] : bags.bounds[done + 1]])
            done, n_words = _number(self._table, bags, adds, words, values, done, again)
        return n_words

    def release(self, words: Array) -> None:
        """Take these words' spellings away, so that each gets a new number if it comes again."""
        self._table.spellings[words] = _NO_SPELLING

    def spelling(self, word: int) -> bytes:
        head, tail = self._table.spellings[word].item()
        return unpack(head, tail, self._table.octets)

    def for_export(self) -> "Vocabulary":
        """Copy only what `export` reads."""
        (_, spellings, octets, used) = self._table
        other = copy(self)
        spellings = copied(spellings[: len(self)])
        octets = octets[: used[_OCTETS] + SLACK].copy()
        other._table = self._table._replace(spellings=spellings, octets=octets)
        return other

    def export(self, wanted: Array) -> tuple[Array, Array]:
        """Return what the constructor takes, for the words where `wanted` is True."""
        words = np.flatnonzero(wanted)
        lengths = lengths_of(self._table.spellings["tail"][words]).astype(np.uint32)
        octets = np.empty(int(lengths.sum()) + SLACK, np.uint8)
        _write_all(self._table, words, octets)
        return octets[:-SLACK], lengths

    def _reserve(self, terms: Array) -> None:
        slots, spellings, octets, used = self._table
        n_words = len(self) + len(terms)
        n_octets = used[_OCTETS] + lengths_of(terms["tail"]).sum()
        if len(slots) < _slots_for(n_words):
            slots = np.zeros(_slots_for(n_words), np.int64)
            _move_slots(self._table.slots, slots)
        self._table = _Table(
            slots, with_room(spellings, n_words), with_room(octets, n_octets + SLACK), used
        )


def _slots_for(words: int) -> int:
    return 1 << (2 * words).bit_length()


@fixed_types
@entry_kernel
def _number(
    table: _Table, bags: Bags, adds: Array, words: Array, values: Array, first: int, again: bool
) -> tuple[int, int]:
    """Number the documents from `first` on. Stop at one that needs more room.

    Return that one, and the number of words.
    """
    terms = bags.terms[bags.bounds[0] : bags.bounds[len(adds)]]
    guessed = len(terms) if again else bags.bounds[first] - bags.bounds[0]
    for d in range(first, len(adds)):
        start, stop = bags.bounds[d] - bags.bounds[0], bags.bounds[d + 1] - bags.bounds[0]
        if stop > guessed:
            end = min(stop + _AT_ONCE, len(terms))
            _guess_words(table, terms[guessed:end], words[guessed:end])
            guessed = end
        for i in range(start, stop):
            if words[i] == UNKNOWN:
                words[i] = _find(table, terms[i], bags.octets)
                if words[i] == UNKNOWN and adds[d]:
                    if not _has_room(table, terms[i]):
                        return d, table.used[_WORDS]
                    words[i] = _add(table, terms[i], bags.octets)
        if not again:
            _scale(terms[start:stop], values[start:stop])
    return len(adds), table.used[_WORDS]


@kernel
def _guess_words(table: _Table, terms: Array, words: Array) -> None:
    """Find the short words that lie in their first or second slot, which most do.

    That is two dependent loads from large tables. So each is started some terms before it is
    needed, and no branch depends on either.
    """
    slots, mask, last = table.slots, len(table.slots) - 1, len(terms) - 1
    lead = min(_LEAD, len(terms) // 2)
    for i in range(-2 * lead, len(terms)):
        prefetch(slots, terms[min(i + 2 * lead, last)].hash & mask)
        if 0 <= i + lead <= last:
            hash_ = terms[i + lead].hash
            first, second = slots[hash_ & mask], slots[hash_ + 1 & mask]
            words[i + lead] = word = _word_in(choose(second >> 32 == hash_, second, first))
            prefetch(table.spellings, word)
        if i >= 0:
            term, guess = terms[i], table.spellings[max(words[i], 0)]
            is_right = (guess.head == term.head) & (guess.tail == term.tail) & (term.tail >= 0)
            words[i] = choose(is_right, words[i], UNKNOWN)


@inline_kernel
def _find(table: _Table, term: np.record, octets: Array) -> int:
    slots, mask = table.slots, len(table.slots) - 1
    at = term.hash & mask
    while slots[at]:
        word = _word_in(slots[at])
        spelling = table.spellings[word]
        if slots[at] >> 32 == term.hash and is_same(
            term.head, term.tail, octets, spelling.head, spelling.tail, table.octets
        ):
            return word
        at = at + 1 & mask
    return UNKNOWN


@inline_kernel
def _has_room(table: _Table, term: np.record) -> bool:
    return bool(
        table.used[_WORDS] < min(len(table.spellings), len(table.slots) >> 1)
        and table.used[_OCTETS] + max(-term.tail, 0) + SLACK <= len(table.octets)
    )


@inline_kernel
def _add(table: _Table, term: np.record, octets: Array) -> int:
    word: int = table.used[_WORDS]
    spelling = table.spellings[word]
    spelling.head, spelling.tail = term.head, term.tail
    if term.tail < 0:
        spelling.head = at = table.used[_OCTETS]
        table.used[_OCTETS] = copy_octets(octets, term.head, -term.tail, table.octets, at)
    table.used[_WORDS] += 1
    _occupy(table.slots, term.hash << 32 | word + 1)
    return word


@kernel
def _scale(terms: Array, values: Array) -> None:
    for i in range(len(terms)):
        values[i] = terms[i].value
    largest = maximum(values, 0.0)
    for i in range(len(terms)):
        values[i] /= largest


@inline_kernel
def _word_in(slot: int) -> int:
    return (slot & _WORD_MASK) - 1


@inline_kernel
def _occupy(slots: Array, slot: int) -> None:
    mask = len(slots) - 1
    at = slot >> 32 & mask
    while slots[at]:
        at = at + 1 & mask
    slots[at] = slot


@entry_kernel
def _move_slots(old: Array, new: Array) -> None:
    for at in range(len(old)):
        if old[at]:
            _occupy(new, old[at])


@entry_kernel
def _write_all(table: _Table, words: Array, octets: Array) -> None:
    at = 0
    for i in range(len(words)):
        spelling = table.spellings[words[i]]
        at = write(spelling.head, spelling.tail, table.octets, octets, at)
