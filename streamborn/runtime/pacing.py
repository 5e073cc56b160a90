"""Keeps one backlog from running so far ahead of the other that its records expire unmatched."""

from streamborn.storage.ledger import Ledger


class Pacing:
    """A source waits only while the other is catching up, since some records never find a match."""

    def __init__(self, ledger: Ledger, keep: int) -> None:
        self._ledger, self._much = ledger, keep / 4
        self._waiting_labels, self._since_last_match = ledger.waiting_labels, 0
        self._labels_are_behind = False

    def after_documents(self, count: int) -> None:
        self._since_last_match = (
            0 if self._new_early_labels() < 0 else self._since_last_match + count
        )

    def after_labels(self, count: int) -> None:
        self._labels_are_behind = self._new_early_labels() < count / 2

    def after_expiry(self) -> None:
        self._new_early_labels()

    def documents_must_wait(self) -> bool:
        return self._labels_are_behind and self._ledger.waiting_documents >= self._much

    def labels_must_wait(self) -> bool:
        """Ask only while documents are coming."""
        is_ahead = self._ledger.waiting_labels >= self._much and not self._labels_are_behind
        return is_ahead and self._since_last_match < self._much

    def _new_early_labels(self) -> int:
        before, self._waiting_labels = self._waiting_labels, self._ledger.waiting_labels
        return self._waiting_labels - before
