"""Judges how familiar a document is, by the labelled ones that a model has lately learned.

Each of those was scored before it was learned. A document's *rank* is the share of them that were
less familiar than it, so a twentieth of the known texts have a rank below 0.05.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES
from streamborn.kernels.arrays import Array, Layout, check_layout
from streamborn.kernels.jit import entry_kernel, fixed_types, kernel

# What becomes of an unfamiliar document's probabilities. They keep their order.
AS_THEY_ARE, TOWARDS_EVEN, TOWARDS_ZERO = range(3)

_PREFIX = "familiarity_"
_FEWEST_LABELS = 100
_WINDOW = 1000
_FAMILIAR_RANK = 0.1  # from which on a probability has no ceiling
_COUNT, _AFTER_A_NEW_TEXT = range(2)  # the totals


class Familiarity:
    """It is saved with a model, but is no part of the digest."""

    def __init__(self, name: str) -> None:
        self._window_name = f"{_PREFIX}{name}_window"
        self._totals_name = f"{_PREFIX}{name}_totals"
        self.clear()

    def clear(self) -> None:
        self._window = np.zeros(_WINDOW, np.float32)  # a ring
        self._totals = np.zeros(2, np.int64)

    def has_evidence(self) -> bool:
        return bool(self._totals[_COUNT] >= _FEWEST_LABELS)

    def judge(
        self, tasks: Array, probabilities: Array = NO_PROBABILITIES, flattening: int = AS_THEY_ARE
    ) -> None:
        """Give each task its rank and its honest probabilities, and then take it in as evidence."""
        _judge(tasks, probabilities, flattening, self._window, self._totals, True)

    def add(self, tasks: Array) -> None:
        """Only take them in as evidence."""
        _judge(tasks, NO_PROBABILITIES, AS_THEY_ARE, self._window, self._totals, False)

    def snapshot(self) -> dict[str, Array]:
        if not self._totals[_COUNT]:
            return {}
        return {self._window_name: self._window.copy(), self._totals_name: self._totals.copy()}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        layout: Layout = {
            self._window_name: (np.float32, (_WINDOW,)),
            self._totals_name: (np.int64, (2,)),
        }
        own = {name: arrays[name] for name in layout if name in arrays}
        self.clear()
        if own:
            check_layout(own, layout)
            if not 0 <= own[self._totals_name][_COUNT] < 2**62:
                raise ValueError("its count of familiar documents is out of range")
            self._window = own[self._window_name].copy()
            self._totals = own[self._totals_name].copy()


def split(arrays: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
    """Part a model's arrays into what it has learned, and its evidence."""
    evidence = {name: array for name, array in arrays.items() if name.startswith(_PREFIX)}
    return {name: array for name, array in arrays.items() if name not in evidence}, evidence


def larger_evidence(left: Mapping[str, Array], right: Mapping[str, Array]) -> dict[str, Array]:
    """For the sum of two models, choose the evidence that comes from more documents."""

    def count(evidence: dict[str, Array]) -> int:
        return sum(int(each[_COUNT]) for name, each in evidence.items() if name.endswith("totals"))

    return max(split(left)[1], split(right)[1], key=count)


@fixed_types
@entry_kernel
def _judge(
    tasks: Array, rows: Array, flattening: int, window: Array, totals: Array, ranks: bool
) -> None:
    for d in range(len(tasks)):
        task = tasks[d]
        count = totals[_COUNT]
        task.rank = np.nan
        if ranks and count >= _FEWEST_LABELS and task.n_classes and task.best != NO_CLASS:
            task.rank = _rank(np.float32(task.familiarity), window, count)
        if flattening != AS_THEY_ARE and task.rank < _FAMILIAR_RANK:
            floor = 1.0 / task.n_classes if flattening == TOWARDS_EVEN else 0.0
            ceiling = floor + (1.0 - floor) * math.sqrt(task.rank / _FAMILIAR_RANK)
            if task.probability > ceiling:
                trust = (ceiling - floor) / (task.probability - floor)
                task.probability = floor + trust * (task.probability - floor)
                for k in range(task.n_classes if len(rows) else 0):
                    rows[d, k] = floor + trust * (rows[d, k] - floor)
        # Repeats are part of a feed, but a second pass over it must not pass for new texts.
        if task.is_evidence and (totals[_AFTER_A_NEW_TEXT] or not task.is_repeat):
            window[count % len(window)] = task.familiarity
            totals[_COUNT] = count + 1
            totals[_AFTER_A_NEW_TEXT] = not task.is_repeat


@kernel
def _rank(value: Any, window: Array, count: int) -> float:
    """A young model improves fast, so only the newer half of its evidence counts."""
    size = min(count // 2, len(window))
    end = count % len(window)
    less = _count_less(window[max(end - size, 0) : end], value)
    less += _count_less(window[len(window) - max(size - end, 0) :], value)
    return (less + 1) / (size + 1)


@kernel
def _count_less(values: Array, bound: Any) -> int:
    count = np.int32(0)
    for i in range(len(values)):
        count = np.int32(count + np.int32(values[i] < bound))
    return int(count)
