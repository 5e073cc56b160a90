"""How long a ledger keeps documents and early labels, and their expiry after that."""

import logging
import time
from typing import NamedTuple

from streamborn.answers.stats import RunStats
from streamborn.state.ledger import Ledger

_DAY = 86_400

_log = logging.getLogger(__name__)


class Retention(NamedTuple):
    """Which documents a ledger keeps."""

    keeps_new: bool
    dedupe: bool
    documents: int
    days: float
    has_deadline: bool = False  # whether the user has set the days, which then hold for all
    prefers_answers: bool = False  # from the review page, to the labels of a later copy

    def oldest_time(self) -> float:
        return time.time() - self.days * _DAY

    def deadline(self) -> float:
        """Give the time before which even a kept label's document must not have come."""
        return self.oldest_time() if self.has_deadline else 0


class Expiry:
    def __init__(self, ledger: Ledger, retention: Retention, stats: RunStats) -> None:
        self._ledger = ledger
        self._retention = retention
        self._stats = stats

    def expire(self, before: float) -> bool:
        """Drop what came before this time, or is past the limit. Return whether there was any."""
        stats = self._stats
        retention = self._retention
        expired = self._ledger.expire(retention.documents, before, retention.has_deadline)
        has_dropped, documents, labels = expired
        limits = f"keep_documents is {retention.documents:,} and keep_days {retention.days:g}"
        if documents and not stats.expired_documents:
            _log.warning("Documents have begun to expire with no label: %s.", limits)
        if labels and not stats.expired_labels:
            _log.warning("Labels have begun to expire with no document: %s.", limits)
        stats.expired_documents += documents
        stats.expired_labels += labels
        stats.waiting_documents = self._ledger.waiting_documents
        stats.waiting_labels = (
            self._ledger.waiting_labels + self._ledger.kept_labels.count_waiting()
        )
        return has_dropped
