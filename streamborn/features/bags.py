"""A batch of documents as flat arrays: what every kind of input becomes before a kernel sees it."""

from typing import NamedTuple

import numpy as np

from streamborn.features.spellings import HASH_KEY, SLACK, hash_spelling, pack, unpack
from streamborn.kernels.jit import Array, entry_kernel

TERM = np.dtype(
    [
        ("head", np.int64),  # the spelling
        ("tail", np.int64),
        ("hash", np.int64),
        ("value", np.float64),  # t in the formulas; always positive
    ]
)


class Bags(NamedTuple):
    """Document `d` holds the distinct features `terms[bounds[d]:bounds[d + 1]]`."""

    octets: Array  # the long spellings
    terms: Array
    bounds: Array

    def part(self, start: int, stop: int) -> "Bags":
        """Give some of the documents, without a copy."""
        return Bags(self.octets, self.terms, self.bounds[start : stop + 1])

    def spellings(self, terms: Array | slice) -> list[bytes]:
        return [unpack(head, tail, self.octets) for head, tail, _, _ in self.terms[terms].tolist()]


def make_bags(spellings: list[bytes], values: Array, bounds: Array) -> Bags:
    """Build bags from each term's spelling and value."""
    lengths = np.fromiter(map(len, spellings), np.int64, len(spellings))
    octets, terms, _ = one_bag(np.frombuffer(b"".join(spellings), np.uint8), lengths)
    terms["value"] = values
    return Bags(octets, terms, bounds)


def side_by_side(left: Bags, right: Bags) -> Bags:
    """Give each document of `left` the terms of that of `right` too. No term may be in both."""
    added = right.terms[: right.bounds[-1]].copy()
    added["head"][added["tail"] < 0] += len(left.octets)
    ends = np.repeat(left.bounds[1:], np.diff(right.bounds))
    terms = np.insert(left.terms[: left.bounds[-1]], ends, added)
    return Bags(np.concatenate([left.octets, right.octets]), terms, left.bounds + right.bounds)


def one_bag(octets: Array, lengths: Array) -> Bags:
    """Make one document of spellings that follow one another, each valued at 1."""
    octets = np.append(octets, np.zeros(SLACK, np.uint8))
    terms = np.empty(len(lengths), TERM)
    if len(terms):
        _place_terms(terms, octets, lengths.astype(np.int64), HASH_KEY)
    return Bags(octets, terms, np.array([0, len(terms)], np.int64))


@entry_kernel
def _place_terms(terms: Array, octets: Array, lengths: Array, key: int) -> None:
    at = 0
    for i in range(len(terms)):
        term = terms[i]
        term.head, term.tail = pack(octets, at, lengths[i])
        term.hash, term.value = hash_spelling(term.head, term.tail, octets, key), 1.0
        at += lengths[i]
