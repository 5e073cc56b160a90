"""Decides which predictions are answers, and scores each when its label comes."""

from collections.abc import Mapping
from typing import Any

from streamborn.plugins import Prediction
from streamborn.runtime.abstention import Threshold
from streamborn.runtime.drift import DriftWatch
from streamborn.runtime.tally import Tally


class Judge:
    def __init__(self, threshold: Threshold | None = None, drift: DriftWatch | None = None) -> None:
        self.tally, self.threshold, self._drift = Tally(), threshold, drift

    @staticmethod
    def resumed(target_precision: float | None, state: Mapping[str, Any]) -> "Judge":
        threshold = (
            Threshold(target_precision, state.get("threshold")) if target_precision else None
        )
        return Judge(threshold, DriftWatch(state.get("drift", ""), state.get("labels", ())))

    def take_window_from(self, state: Mapping[str, Any]) -> None:
        if self.threshold and state.get("threshold"):
            self.threshold.restore(state["threshold"])

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"threshold": self.threshold.state()} if self.threshold else {}
        if self._drift:
            state |= {"drift": self._drift.state(), "labels": list(self._drift.labels)}
        return state

    def score(self, prediction: Prediction, label: str) -> None:
        self.tally.score(prediction, label)
        if self.threshold:
            self.threshold.observe(prediction, label)
        if self._drift:
            self.tally.drifts += self._drift.observe(prediction.label != label, label)
