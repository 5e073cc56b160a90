"""How sure a model must be to answer, if its answers are to have a given precision."""

import math
from typing import Any

import numpy as np

from streamborn.plugins import Prediction

_WINDOW = 2000  # labelled predictions
_UPDATE_EVERY = 25


class Threshold:
    """The lowest probability above which the recent predictions have met the target."""

    def __init__(self, target: float, state: Any = None) -> None:
        self._target = target
        self.restore(state)

    def restore(self, state: Any) -> None:
        # Each is a probability, negated if the prediction was wrong.
        self._window: list[float] = list(state["window"]) if state else []
        self._fresh: list[float] = list(state["fresh"]) if state else []
        self.value = self._lowest_that_meets_target()

    def state(self) -> Any:
        return {"window": self._window, "fresh": list(self._fresh)}

    def applied(self, prediction: Prediction) -> Prediction:
        if prediction.reason is None and prediction.probability < self.value:
            return prediction._replace(reason="unsure")
        return prediction

    def observe(self, prediction: Prediction, label: str) -> None:
        if prediction.reason not in (None, "unsure"):
            return
        self._fresh.append(prediction.probability * (1 if prediction.label == label else -1))
        if len(self._fresh) >= _UPDATE_EVERY:
            self._window, self._fresh = (self._window + self._fresh)[-_WINDOW:], []
            self.value = self._lowest_that_meets_target()

    def _lowest_that_meets_target(self) -> float:
        window = np.array(self._window)
        window = window[np.argsort(-abs(window))]
        probabilities, answered = abs(window), np.arange(1, len(window) + 1)
        meets = np.cumsum(window > 0) >= self._target * answered
        meets &= answered >= min(1 / (1 - self._target), _WINDOW / 2)  # fewer would prove nothing
        meets[:-1] &= probabilities[:-1] > probabilities[1:]  # no threshold splits a tie
        return float(probabilities[meets][-1]) if meets.any() else math.inf
