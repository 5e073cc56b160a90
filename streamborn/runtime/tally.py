"""What has happened to the records so far."""

from collections.abc import Callable
from dataclasses import dataclass

from streamborn.plugins import Prediction
from streamborn.runtime.records import Document


@dataclass
class Tally:
    accepted: int = 0
    rejected: int = 0
    labelled: int = 0
    blank: int = 0  # labelled, but with no text to learn from
    unanswered: int = 0
    scored: int = 0  # both labelled and predicted
    right: int = 0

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
                self.right += prediction.label == document.label


Watcher = Callable[[Tally, float | None], None]
"""Hears of the tally after each batch, and of the fraction done if that is known."""
