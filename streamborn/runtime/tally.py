"""What has happened to the records so far."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from streamborn.plugins import Prediction
from streamborn.runtime.records import Document

RECENT = 1000  # labelled documents


@dataclass
class Tally:
    accepted: int = 0
    rejected: int = 0
    labelled: int = 0
    blank: int = 0  # labelled, but with no text to learn from
    unanswered: int = 0
    scored: int = 0  # both labelled and predicted
    right: int = 0
    _recent: deque[bool] = field(default_factory=lambda: deque(maxlen=RECENT))

    @property
    def read(self) -> int:
        return self.accepted + self.rejected

    def count(self, document: Document, prediction: Prediction | None) -> None:
        self.accepted += 1
        if document.label is not None:
            self.labelled += 1
            self.blank += not document.text or document.text.isspace()
        if prediction:
            self.unanswered += prediction.reason is not None
            if document.label is not None:
                self.scored += 1
                self.right += (is_right := prediction.label == document.label)
                self._recent.append(is_right)

    def recent_accuracy(self) -> float | None:
        return self._recent.count(True) / len(self._recent) if self._recent else None


Watcher = Callable[[Tally, float | None], None]
"""Hears of the tally after each batch, and of the fraction done if that is known."""
