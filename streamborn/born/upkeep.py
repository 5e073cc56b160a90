"""Rescaling and eviction: rare passes over a whole snapshot, at moments that documents decide."""

import numpy as np

from streamborn._jit import Array
from streamborn.born.snapshot import ALL_ARRAYS, Snapshot, cell_words
from streamborn.text.eviction import spellings_of, survivors


def rescaled(snapshot: Snapshot) -> Snapshot:
    """Bring the weight of the next document back to 1. Counts that round to zero go."""
    counts = np.rint(snapshot["cell_counts"] * 2.0 ** -snapshot["doublings"][0]).astype(np.int64)
    is_kept = (counts > 0) | _largest_of_each_class(snapshot)
    changed = {"cell_counts": np.maximum(counts, 1), "doublings": np.zeros(1)}
    return _with_cells({**snapshot, **changed}, is_kept)


def evicted(snapshot: Snapshot, cap: int) -> Snapshot:
    before, words = int(snapshot.get("evicted_words", [0])[0]), cell_words(snapshot)
    is_kept = survivors(snapshot["word_documents"], cap, before)
    is_kept[words[_largest_of_each_class(snapshot)]] = True
    total = np.array([before + np.count_nonzero(~is_kept)], np.int64)
    return _with_cells({**snapshot, "evicted_words": total}, is_kept[words])


def _largest_of_each_class(snapshot: Snapshot) -> Array:
    """These cells always stay, since a batch under way relies on the classes' numbers."""
    classes, counts = snapshot["cell_classes"], snapshot["cell_counts"]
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
