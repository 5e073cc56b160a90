"""What was learned, as compact arrays: the form that is saved, pickled, merged and hashed.

A snapshot has no caches, no spare room, and no word or class that was forgotten. Cells follow the
order of their words, and within a word that of their classes.
"""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from streamborn.features.bags import one_bag
from streamborn.features.vocabulary import UNKNOWN, Vocabulary
from streamborn.kernels.arrays import check_layout
from streamborn.kernels.jit import Array

Snapshot = Mapping[str, Array]

# Each array's type, and what it has one item for. These names are part of the model file's format.
COUNT_ARRAYS = {
    "spellings": (np.uint8, "octet"),
    "spelling_lengths": (np.uint32, "word"),
    "word_documents": (np.int64, "word"),
    "word_cells": (np.uint32, "word"),
    "cell_classes": (np.uint32, "cell"),
    "cell_counts": (np.int64, "cell"),
    "class_documents": (np.int64, "class"),
}
CORRECTION_ARRAYS = {
    "word_accumulators": (np.float64, "word"),
    "cell_corrections": (np.float32, "cell"),
    "class_biases": (np.float64, "class"),
    "class_accumulators": (np.float64, "class"),
    "tau": (np.float64, "model"),
    "tau_accumulator": (np.float64, "model"),
}
# A hybrid holds these from its first document on, unless it is as format 1 stored it.
BURST_ARRAYS = {
    "class_recent": (np.float64, "class"),
    "rho": (np.float64, "model"),
    "rho_accumulator": (np.float64, "model"),
    "first_run": (np.int64, "model"),
}
# Only a model that has decayed, or has evicted, holds these.
DECAY_ARRAYS = {
    "doublings": (np.float64, "model"),
    "since_tick": (np.int64, "model"),
    "class_idle": (np.float64, "class"),
}
EVICTION_ARRAYS = {"evicted_words": (np.int64, "model")}
ALL_ARRAYS = COUNT_ARRAYS | CORRECTION_ARRAYS | BURST_ARRAYS | DECAY_ARRAYS | EVICTION_ARRAYS


def check(snapshot: Snapshot, n_classes: int, hybrid: bool) -> None:
    """Raise `ValueError` unless kernels, which check no bounds, can safely use the snapshot."""
    layout: dict[str, Any] = COUNT_ARRAYS | (CORRECTION_ARRAYS if hybrid else {})
    for optional in (BURST_ARRAYS if hybrid else {}, DECAY_ARRAYS, EVICTION_ARRAYS):
        layout |= optional if optional.keys() & snapshot.keys() else {}
    lengths = {
        "octet": snapshot["spelling_lengths"].sum(),
        "word": snapshot["word_cells"].size,
        "cell": snapshot["word_cells"].sum(),
        "class": n_classes,
        "model": 1,
    }
    check_layout(
        snapshot, {name: (dtype, (lengths[per],)) for name, (dtype, per) in layout.items()}
    )
    for name, array in snapshot.items():
        counted = name in ("word_documents", "word_cells", "cell_counts", "class_documents")
        is_sum = "accumulator" in name or name in BURST_ARRAYS | DECAY_ARRAYS | EVICTION_ARRAYS
        if (counted and (array <= 0).any()) or (is_sum and (array < 0).any()):
            raise ValueError(f"its array {name} has values that are too small")
    in_range = (snapshot["cell_classes"] < n_classes).all()
    in_order = (np.diff(cell_words(snapshot) * n_classes + snapshot["cell_classes"]) > 0).all()
    if not (in_range and in_order and (class_counts(snapshot) > 0).all()):
        raise ValueError("its cells do not match its classes")


def class_counts(snapshot: Snapshot) -> Array:
    return _sums(
        snapshot["cell_classes"], snapshot["cell_counts"], len(snapshot["class_documents"])
    )


def merged(left: Snapshot, right: Snapshot, right_classes: Sequence[int]) -> Snapshot:
    """Add two snapshots of counts. Class `k` of `right` becomes class `right_classes[k]`."""
    ours = Vocabulary(left["spellings"], left["spelling_lengths"])
    theirs = one_bag(right["spellings"], right["spelling_lengths"])
    right_words = ours.number(theirs, adds=np.zeros(1, np.bool_))[0]
    n_left_words = len(ours)
    is_new = right_words == UNKNOWN
    n_words = n_left_words + int(is_new.sum())
    right_words[is_new] = np.arange(n_left_words, n_words)
    words = np.concatenate([np.arange(n_left_words), right_words])
    n_left = len(left["class_documents"])
    classes = np.array([*range(n_left), *right_classes], np.int64)
    n_classes = int(classes.max(initial=-1)) + 1

    def joined(name: str, offset: int = 0) -> Array:
        return np.concatenate([left[name], right[name] + offset])

    keys = np.repeat(words, joined("word_cells")) * n_classes
    keys += classes[joined("cell_classes", n_left)]
    order = np.argsort(keys, kind="stable")  # which gains from the left's being in order
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    owners, cell_classes = np.divmod(keys[firsts], max(n_classes, 1))
    lengths = right["spelling_lengths"]
    return {
        "spellings": np.append(left["spellings"], right["spellings"][np.repeat(is_new, lengths)]),
        "spelling_lengths": np.append(left["spelling_lengths"], lengths[is_new]),
        "word_documents": _sums(words, joined("word_documents"), n_words),
        "word_cells": np.bincount(owners).astype(np.uint32),
        "cell_classes": cell_classes.astype(np.uint32),
        "cell_counts": np.add.reduceat(joined("cell_counts")[order], firsts),
        "class_documents": _sums(classes, joined("class_documents"), n_classes),
    }


def digest(snapshot: Snapshot, class_names: Sequence[str]) -> str:
    """Hash a snapshot in sorted word and class order."""
    spellings = _spellings(snapshot)
    words = np.array(sorted(range(len(spellings)), key=spellings.__getitem__), np.int64)
    classes = np.array(sorted(range(len(class_names)), key=class_names.__getitem__), np.int64)
    cell_classes = classes.argsort()[snapshot["cell_classes"]].astype(np.uint32)
    cells = np.lexsort((cell_classes, words.argsort()[cell_words(snapshot)]))
    orders = {"word": words, "cell": cells, "class": classes, "model": np.array([0])}

    sha = hashlib.sha256("\n".join([str(len(words)), *sorted(class_names), ""]).encode())
    sha.update(b"".join(spellings[word] for word in words))
    for name, (_, per) in ALL_ARRAYS.items():
        if name in snapshot and per in orders:
            array = cell_classes if name == "cell_classes" else snapshot[name]
            sha.update(array[orders[per]].tobytes())
    return sha.hexdigest()


def _spellings(snapshot: Snapshot) -> list[bytes]:
    octets = snapshot["spellings"].tobytes()
    ends = np.cumsum(snapshot["spelling_lengths"]).tolist()
    return [octets[start:stop] for start, stop in pairwise([0, *ends])]


def cell_words(snapshot: Snapshot) -> Array:
    return np.repeat(np.arange(len(snapshot["word_cells"])), snapshot["word_cells"])


def _sums(groups: Array, values: Array, n_groups: int) -> Array:
    sums = np.zeros(n_groups, np.int64)  # np.bincount would add them as floats
    np.add.at(sums, groups, values)
    return sums
