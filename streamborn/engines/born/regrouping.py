"""Merging and retiring classes, as a pass over a snapshot."""

import numpy as np

from streamborn.engines.born.compaction import evicting
from streamborn.engines.born.snapshot import Snapshot, cell_words
from streamborn.engines.tasks import NO_CLASS
from streamborn.kernels.arrays import Array, group_means, group_sums


def regrouped(snapshot: Snapshot, groups: Array) -> Snapshot:
    """Class `k` becomes class `groups[k]`. Counts add exactly, and what was stepped is averaged."""
    if (groups == NO_CLASS).any():  # its documents stay in their words' frequencies
        snapshot = evicting(snapshot, groups[snapshot["cell_classes"]] != NO_CLASS)
    n_classes = groups.max() + 1
    keys = cell_words(snapshot) * n_classes + groups[snapshot["cell_classes"]]
    keys, cells = np.unique(keys, return_inverse=True)
    words, classes = np.divmod(keys, n_classes)
    counts = snapshot["cell_counts"]
    documents = snapshot["class_documents"]
    changed = {
        "word_cells": np.bincount(words).astype(np.uint32),
        "cell_classes": classes.astype(np.uint32),
        "cell_counts": group_sums(counts, cells),
    }
    for name in snapshot.keys() & {"class_documents", "class_accumulators", "class_recent"}:
        changed[name] = group_sums(snapshot[name], groups)
    for name in snapshot.keys() & {"class_biases", "class_idle"}:
        changed[name] = group_means(snapshot[name], groups, documents)
    if "cell_corrections" in snapshot:
        changed["cell_corrections"] = group_means(snapshot["cell_corrections"], cells, counts)
    if "first_run" in snapshot:
        changed["first_run"] = np.zeros(1, np.int64)
    return {**snapshot, **changed}
