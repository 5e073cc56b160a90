"""From the arrays that kernels work on to a snapshot, and back."""

import math
import sys
from typing import NamedTuple

import numpy as np

from streamborn._jit import Array, entry_kernel
from streamborn.born import counts as layout
from streamborn.born.correction import INITIAL_TAU
from streamborn.born.counts import Counts, cache_cell, cache_class, cache_word
from streamborn.born.decay import most_doublings
from streamborn.born.snapshot import Snapshot, class_counts
from streamborn.text.vocabulary import Vocabulary


class Settings(NamedTuple):
    a: float
    b: float
    h: float
    half_life: float | None
    max_features: int | None


def pack(vocabulary: Vocabulary, counts: Counts, hybrid: bool, has_clock: bool) -> dict[str, Array]:
    words, cells, classes, totals = counts[:4]
    words = words[: vocabulary.size[0]]
    live_words, live_classes = words["n_cells"] > 0, classes["documents"] > 0
    spellings, spelling_lengths = vocabulary.export(live_words)
    places = _places(words["run"], words["n_cells"])
    renumbered = (np.cumsum(live_classes) - 1).astype(np.uint32)
    snapshot = {
        "spellings": spellings,
        "spelling_lengths": spelling_lengths,
        "word_documents": words["documents"][live_words],
        "word_cells": words["n_cells"][live_words].astype(np.uint32),
        "cell_classes": renumbered[cells["k"][places]],
        "cell_counts": cells["count"][places],
        "class_documents": classes["documents"][live_classes],
    }
    if hybrid:
        snapshot |= {
            "word_accumulators": words["accumulator"][live_words],
            "cell_corrections": cells["correction"][places],
            "class_biases": classes["bias"][live_classes],
            "class_accumulators": classes["accumulator"][live_classes],
            "tau": totals["tau"].copy(),
            "tau_accumulator": totals["accumulator"].copy(),
        }
    if has_clock:
        snapshot |= {name: totals[name].copy() for name in ("doublings", "since_tick")}
        snapshot["class_idle"] = classes["idle"][live_classes]
    return snapshot


def unpack(snapshot: Snapshot, settings: Settings) -> tuple[Vocabulary, Counts]:
    sizes = snapshot["word_cells"].astype(np.int32)
    rooms = 1 << np.frexp(sizes - 1)[1]  # the next power of two
    # Kernels may read word 0 in place of an unknown word, so there is always one.
    words = np.zeros(max(len(sizes), 1), layout.WORD)
    cells = np.zeros(1 + rooms.sum(), layout.CELL)
    classes = np.zeros(len(snapshot["class_documents"]), layout.CLASS)
    totals = np.zeros(1, layout.TOTALS)

    used = words[: len(sizes)]
    used["run"], used["n_cells"] = 1 + np.cumsum(rooms) - rooms, sizes
    used["documents"] = snapshot["word_documents"]
    places = _places(used["run"], sizes)
    cells["k"][places] = snapshot["cell_classes"]
    cells["count"][places] = snapshot["cell_counts"]
    classes["documents"], classes["count"] = snapshot["class_documents"], class_counts(snapshot)
    a, b, h, half_life, cap = settings
    totals["documents"], totals["n_classes"] = classes["documents"].sum(), len(classes)
    totals["n_words"], totals["n_cells"], totals["tau"] = len(sizes), len(cells), INITIAL_TAU
    totals["most_words"] = cap or sys.maxsize
    if "doublings" in snapshot:
        for name in ("doublings", "since_tick"):
            totals[name] = snapshot[name]
        classes["idle"] = snapshot["class_idle"]
    if "tau" in snapshot:
        used["accumulator"] = snapshot["word_accumulators"]
        cells["correction"][places] = snapshot["cell_corrections"]
        classes["bias"] = snapshot["class_biases"]
        classes["accumulator"] = snapshot["class_accumulators"]
        totals["tau"], totals["accumulator"] = snapshot["tau"], snapshot["tau_accumulator"]

    decay = 1 / (half_life or math.inf), most_doublings(half_life)
    counts = Counts(words, cells, classes, totals, np.zeros(32, np.int64), a, b, h, *decay)
    _fill_caches(counts)
    return Vocabulary.of(snapshot["spellings"], snapshot["spelling_lengths"]), counts


def _places(runs: Array, sizes: Array) -> Array:
    """List the positions in the pool of every word's cells."""
    places: Array = np.repeat(runs - (np.cumsum(sizes, dtype=np.int32) - sizes), sizes)
    places += np.arange(len(places), dtype=np.int32)
    return places


@entry_kernel
def _fill_caches(counts: Counts) -> None:
    for j in range(len(counts.words)):
        cache_word(counts, j)
        for at in range(counts.words[j].run, counts.words[j].run + counts.words[j].n_cells):
            cache_cell(counts, at)
    for k in range(len(counts.classes)):
        cache_class(counts, k)
