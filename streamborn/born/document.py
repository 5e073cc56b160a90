"""One document, looked up and laid out so that the formulas run fast over it."""

from typing import NamedTuple

import numpy as np

from streamborn._intrinsics import prefetch
from streamborn._jit import Array, kernel
from streamborn.born.counts import Counts, Spare
from streamborn.text.bags import Bags
from streamborn.text.vocabulary import UNKNOWN, Vocabulary, find_words

_LONGEST_SORTED_RUN = 31


class Document(NamedTuple):
    """A document's words and the results on the way to its probabilities."""

    terms: Array  # by word: which of the bag's terms it is
    words: Array  # its number, or UNKNOWN
    values: Array  # t / max(t), on which no formula can overflow
    idf: Array
    weights: Array
    point: Array
    shares: Array
    amplitudes: Array  # by class
    logs: Array
    probabilities: Array
    spare: Spare
    histogram: Array  # by run length


class Scratch(NamedTuple):
    """The memory behind one `Document` after another."""

    integers: Array
    floats: Array

    @staticmethod
    def of(bags: Bags, counts: Counts) -> "Scratch":
        bounds = bags.bounds
        most_terms = bounds[1] if len(bounds) == 2 else np.diff(bounds).max(initial=0)
        width = max(most_terms, len(counts.classes), _LONGEST_SORTED_RUN + 2)
        return Scratch(np.empty((5, width), np.int64), np.empty((10, width)))


@kernel
def lay_out(scratch: Scratch, n_terms: int, n_classes: int) -> Document:
    integers, floats = scratch
    return Document(
        terms=integers[0, :n_terms],
        words=integers[1, :n_terms],
        values=floats[0, :n_terms],
        idf=floats[1, :n_terms],
        weights=floats[2, :n_terms],
        point=floats[3, :n_terms],
        shares=integers[2, :n_terms],
        amplitudes=floats[4, :n_classes],
        logs=floats[5, :n_classes],
        probabilities=floats[6, :n_classes],
        spare=Spare(
            integers[3, :n_terms], floats[7, :n_terms], floats[8, :n_terms], floats[9, :n_terms]
        ),
        histogram=integers[4],
    )


@kernel
def look_up(
    vocabulary: Vocabulary, counts: Counts, limbs: Array, terms: Array, document: Document
) -> None:
    """Fill in the document's terms, words and values, and start loading its cells."""
    found, largest = document.spare.places, 0.0
    find_words(vocabulary, limbs, terms, found)
    for i in range(len(terms)):
        prefetch(counts.words, found[i])
        largest = max(largest, terms[i].value)
    _sort_by_run_length(counts, found, document.words, document.histogram, document.terms)
    for i in range(len(terms)):
        document.words[i] = found[document.terms[i]]
        document.values[i] = terms[document.terms[i]].value / largest
        if document.words[i] != UNKNOWN:
            word = counts.words[document.words[i]]
            for at in range(word.run, word.run + word.n_cells + 1, 2):  # two to a cache line
                prefetch(counts.cells, at)


@kernel
def _sort_by_run_length(
    counts: Counts, words: Array, lengths: Array, starts: Array, order: Array
) -> None:
    """A stable counting sort. In this order the processor predicts where each run of cells ends."""
    for length in range(_LONGEST_SORTED_RUN + 2):
        starts[length] = 0
    for i in range(len(words)):
        n_cells = counts.words[max(words[i], 0)].n_cells * (words[i] != UNKNOWN)
        lengths[i] = min(n_cells, _LONGEST_SORTED_RUN)
        starts[lengths[i] + 1] += 1
    for length in range(_LONGEST_SORTED_RUN):
        starts[length + 1] += starts[length]
    for i in range(len(words)):
        order[starts[lengths[i]]] = i
        starts[lengths[i]] += 1
