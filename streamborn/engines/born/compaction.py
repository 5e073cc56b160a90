"""Rescaling and eviction: rare passes over a whole snapshot, at moments that documents decide."""

import logging

import numpy as np

from streamborn.engines.born.snapshot import ALL_ARRAYS, Snapshot, cell_words, class_counts
from streamborn.features.eviction import spellings_of, survivors
from streamborn.kernels.jit import Array

_CELLS_A_WORD = 8
_FEWEST_CELLS = 1 << 14  # a lower cap would cost accuracy, and save less than a megabyte
_log = logging.getLogger(__name__)


def most_cells(max_features: int) -> int:
    return max(_CELLS_A_WORD * max_features, _FEWEST_CELLS)


def rescaled(snapshot: Snapshot) -> Snapshot:
    """Bring the weight of the next document back to 1. Counts that round to zero go."""
    counts = np.rint(snapshot["cell_counts"] * 2.0 ** -snapshot["doublings"][0]).astype(np.int64)
    is_kept = (counts > 0) | _largest_of_each_class(snapshot)
    changed = {"cell_counts": np.maximum(counts, 1), "doublings": np.zeros(1)}
    return _with_cells({**snapshot, **changed}, is_kept)


def within_caps(snapshot: Snapshot, max_features: int) -> Snapshot:
    """Evict words, and then cells, if there are too many."""
    if len(snapshot["word_cells"]) > max_features:
        words = cell_words(snapshot)
        is_kept = survivors(snapshot["word_documents"], max_features, _evicted_words(snapshot))
        is_kept[words[_largest_of_each_class(snapshot)]] = True
        snapshot = evicting(snapshot, is_kept[words])
    if len(snapshot["cell_counts"]) > most_cells(max_features):
        snapshot = evicting(snapshot, _weightiest_cells(snapshot, most_cells(max_features)))
    return snapshot


def _weightiest_cells(snapshot: Snapshot, cap: int) -> Array:
    """Mark three quarters of `cap` cells: the largest shares of their classes.

    By the counts alone, a new class would lose nearly all of its cells each time.
    """
    if not _evicted_words(snapshot):
        _log.warning(
            "The model has passed %s pairs of a word and a class, the most that max_features "
            "allows. From now on it evicts the weakest.",
            f"{cap:,}",
        )
    shares = snapshot["cell_counts"] / class_counts(snapshot)[snapshot["cell_classes"]]
    is_kept = _largest_of_each_class(snapshot)
    is_kept[np.argsort(shares, kind="stable")[-(cap - cap // 4) :]] = True
    return is_kept


def evicting(snapshot: Snapshot, is_kept: Array) -> Snapshot:
    """Keep only some cells, and count the words that lose any."""
    words = np.count_nonzero(np.bincount(cell_words(snapshot)[~is_kept]))
    total = np.array([_evicted_words(snapshot) + words], np.int64)
    return _with_cells({**snapshot, "evicted_words": total}, is_kept)


def _evicted_words(snapshot: Snapshot) -> int:
    return int(snapshot.get("evicted_words", [0])[0])


def _largest_of_each_class(snapshot: Snapshot) -> Array:
    """These cells always stay, since a batch under way relies on the classes' numbers."""
    classes = snapshot["cell_classes"]
    counts = snapshot["cell_counts"]
    largest = np.zeros(len(snapshot["class_documents"]), np.int64)
    np.maximum.at(largest, classes, counts)
    places = np.flatnonzero(counts == largest[classes])
    is_largest = np.zeros(len(counts), np.bool_)
    is_largest[places[np.unique(classes[places], return_index=True)[1]]] = True
    return is_largest


def _with_cells(snapshot: Snapshot, is_kept: Array) -> Snapshot:
    sizes = np.bincount(cell_words(snapshot)[is_kept], minlength=len(snapshot["word_cells"]))
    choices = {"cell": is_kept, "word": sizes > 0}
    kept = {
        name: array[choices.get(ALL_ARRAYS[name][1], slice(None))]
        for name, array in {**snapshot, "word_cells": sizes.astype(np.uint32)}.items()
    }
    return kept | spellings_of(snapshot["spellings"], snapshot["spelling_lengths"], sizes > 0)
