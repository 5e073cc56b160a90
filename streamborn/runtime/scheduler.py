"""Which of a job's sources is read next."""

import time
from collections.abc import Iterator, Mapping

from streamborn.runtime.sources import READ_TIMEOUT, Feed
from streamborn.state.ledger import Ledger

_SETTLING_SECONDS = 2.0


class JoinBackpressure:
    """Keeps one backlog from running so far ahead of the other that its records expire unmatched.

    A source waits only while the other is catching up, since some records never find a match.
    """

    def __init__(self, ledger: Ledger, keep: int) -> None:
        self._ledger = ledger
        self._much = keep / 4
        self._waiting_labels = ledger.waiting_labels
        self._since_last_match = 0
        self._labels_are_behind = False

    def after_documents(self, count: int) -> None:
        if self._new_early_labels() < 0:
            self._since_last_match = 0
        else:
            self._since_last_match += count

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
        before = self._waiting_labels
        self._waiting_labels = self._ledger.waiting_labels
        return self._waiting_labels - before


class SourceScheduler:
    """Gives the documents and the labels a turn each."""

    def __init__(self, feeds: Mapping[str, Feed], backpressure: JoinBackpressure | None) -> None:
        self._feeds = feeds
        self._backpressure = backpressure
        self._opened_at = time.monotonic()
        self._caught_up: set[str] = set()

    def turns(self) -> Iterator[tuple[str, float]]:
        """Yield the role of each source that is to be read now, and how long it may wait."""
        documents = self._feeds["source"]
        labels = self._feeds.get("labels")
        backpressure = self._backpressure
        if not (labels and backpressure):
            yield "source", READ_TIMEOUT
            return
        backpressure.after_expiry()
        # Only the first live source waits for records, and only while the other is idle too.
        if documents.is_live and not backpressure.documents_must_wait():
            yield "source", 0 if labels.last_batch else READ_TIMEOUT
            backpressure.after_documents(self._note_read("source"))
        if labels.is_live and not (documents.last_batch and backpressure.labels_must_wait()):
            yield "labels", 0 if documents.is_live else READ_TIMEOUT
            backpressure.after_labels(self._note_read("labels"))

    def is_behind(self) -> bool:
        """Tell whether one of two sources may still have a backlog from before this run."""
        live = {role for role, feed in self._feeds.items() if feed.is_live}
        is_settling = time.monotonic() - self._opened_at < _SETTLING_SECONDS
        return "labels" in self._feeds and bool(live if is_settling else live - self._caught_up)

    def _note_read(self, role: str) -> int:
        count = len(self._feeds[role].last_batch)
        lag = self._feeds[role].reader.lag()
        if lag == 0 or (lag is None and not count):
            self._caught_up.add(role)
        return count
