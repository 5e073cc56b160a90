"""The probability that a class must reach, for its answers to have a given precision or recall."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamborn.models.evidence import Evidence

_WINDOW = 2000  # labelled predictions
_CLASS_WINDOW = 500
_UPDATE_EVERY = 25
_MOST_DEBT = 5  # documents
# For each document of debt:
_PRECISION_GAIN = 0.1
_RECALL_GAIN = 0.25


class Threshold:
    """The lowest probability above which the recent predictions have met a target precision.

    With no target it only gathers the evidence, for whoever later starts from the model.
    """

    _size = _WINDOW

    def __init__(self, target: float | None, evidence: Mapping[str, Any] | None = None) -> None:
        self.target = target
        self._window = list(evidence["window"]) if evidence else []
        self._fresh = list(evidence["fresh"]) if evidence else []
        self._weights: list[float] = list((evidence or {}).get("weights", ()))  # or else all are 1
        self.value = self._lowest_that_meets_target()

    def evidence(self) -> Evidence:
        weights = {"weights": list(self._weights)} if self._weights else {}
        return {"window": self._window, "fresh": list(self._fresh), **weights}

    def observe(self, probabilities: list[float], weights: Sequence[float] = ()) -> None:
        """Each is negated if its prediction was wrong."""
        if weights or self._weights:
            self._weights = self._weights or [1.0] * (len(self._window) + len(self._fresh))
            self._weights += weights or [1.0] * len(probabilities)
        self._fresh += probabilities
        due = len(self._fresh) - len(self._fresh) % _UPDATE_EVERY
        if due:
            self._window = (self._window + self._fresh[:due])[-self._size :]
            self._fresh = self._fresh[due:]
            del self._weights[: -len(self._window) - len(self._fresh)]
            if self._weights:  # a window that stood for more documents would lag behind
                old = int((np.cumsum(self._weights[::-1]) > self._size).sum())
                old = min(old, len(self._window) - 1)
                del self._window[:old]
                del self._weights[:old]
            self.value = self._lowest_that_meets_target()

    def is_waiting(self) -> bool:
        return self.value == math.inf and len(self._window) < 3 * self._fewest()

    def why_unmet(self) -> str | None:
        if self.value == math.inf and not self.is_waiting():
            return f"no threshold reaches it on the last {len(self._window):,} labelled guesses"
        return None

    def _aim(self, target: float) -> float:
        return target

    def _fewest(self) -> float:
        """Fewer answers would prove nothing."""
        return min(1 / (1 - (self.target or 0)), _WINDOW / 2)

    def _lowest_that_meets_target(self) -> float:
        if self.target is None:
            return 0.0
        window = np.array(self._window)
        weights = np.array(self._weights[: len(window)]) if self._weights else np.ones(len(window))
        order = np.argsort(-abs(window))
        window = window[order]
        weights = weights[order]
        probabilities = abs(window)
        aim = self._aim(self.target)
        meets = np.cumsum(weights * (window > 0)) >= aim * np.cumsum(weights)
        meets &= np.arange(1, len(window) + 1) >= self._fewest()
        meets[:-1] &= probabilities[:-1] > probabilities[1:]  # no threshold splits a tie
        return float(probabilities[meets][-1]) if meets.any() else math.inf


class ClassThreshold(Threshold):
    """A class is guessed seldom, so its window is old, and an improving model would overshoot.

    So the aim moves with the debt: how many more answers should have been right so far.
    """

    def __init__(self, target: float | None, evidence: Mapping[str, Any] | None = None) -> None:
        self._size = _WINDOW if target else _CLASS_WINDOW
        self._debt: float = evidence["debt"] if evidence else 0.0
        self._settled: float = evidence["settled"] if evidence else 0.0  # at the last update
        super().__init__(target, evidence)

    def evidence(self) -> Evidence:
        return super().evidence() | {"debt": self._debt, "settled": self._settled}

    def observe(self, probabilities: list[float], weights: Sequence[float] = ()) -> None:
        if not self.target:
            return super().observe(probabilities)
        for each in probabilities:
            if abs(each) >= self.value:
                self._debt = _bounded(self._debt + self.target - (each > 0))
            if len(self._fresh) + 1 >= _UPDATE_EVERY:
                self._settled = self._debt
            super().observe([each])
        return None

    def _aim(self, target: float) -> float:
        return 1 - _allowance(target, _PRECISION_GAIN * self._settled)


def _bounded(debt: float) -> float:
    return min(max(debt, -_MOST_DEBT), _MOST_DEBT)


def _allowance(target: float, cut: float) -> float:
    """Give the share that may go wrong, after a cut."""
    return (1 - target) * max(1 - cut, 0)


class RecallThreshold:
    """The highest probability that a target share of a class's recent documents have reached.

    Its share moves with a debt too: how many more documents should have been caught so far.
    """

    def __init__(self, target: float | None, evidence: Mapping[str, Any] | None = None) -> None:
        self.target = target
        self._window: list[float] = list(evidence["window"]) if evidence else []
        self._debt: float = evidence["debt"] if evidence else 0.0
        self._seen = int(evidence["seen"]) if evidence else 0
        self.value = self._quantile()

    def evidence(self) -> Evidence:
        return {"window": list(self._window), "debt": self._debt, "seen": self._seen}

    def observe(self, probability: float, was_caught: bool) -> None:
        """Leave out a young class's first quarter, since a model begins by knowing nothing."""
        self._window.append(probability)
        self._seen += 1
        del self._window[: -min(self._seen - self._seen // 4, _CLASS_WINDOW)]
        if self.target:
            self._debt = _bounded(self._debt + self.target - was_caught)
            self.value = self._quantile()

    def why_unmet(self) -> str | None:
        window = self._window
        if self.target and window.count(0) > (1 - self.target) * len(window) + _MOST_DEBT:
            return f"{window.count(0):,} of its last {len(window):,} documents got no probability"
        if self._debt > _MOST_DEBT - 1:
            return "even its lowest threshold misses too many, as when another target takes them"
        return None

    def _quantile(self) -> float | None:
        """A document that got no probability at all is past catching."""
        window = sorted(self._window) if self.target else []
        if not (self.target and window and window[-1]):
            return None
        place = int(_allowance(self.target, _RECALL_GAIN * self._debt) * (len(window) + 1)) - 1
        return window[min(max(place, window.count(0)), len(window) - 1)]
