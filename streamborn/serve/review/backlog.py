"""Which of a ledger's documents need a person. It holds one byte for each."""

from collections.abc import Callable, Collection
from enum import IntEnum

import numpy as np

from streamborn.documents.answers import Answers, is_audited
from streamborn.documents.document import Document
from streamborn.kernels.arrays import Array
from streamborn.state import ledger_pages
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_pages import SCANNED, Waiting
from streamborn.state.ledger_rows import Entry

_CHANGES_AT_ONCE = 500


class Need(IntEnum):
    """What a document needs."""

    NOTHING = 0
    ANSWER = 1
    AUDIT = 2
    HAS_TWIN = 3  # a person has answered for the same content


class ReviewBacklog:
    """It follows the ledger's new documents and kept labels. Other changes show at a `drop`."""

    def __init__(self, ledger: Ledger, answers: Answers, on_new: Callable[[Waiting], None]) -> None:
        """It tells `on_new` of each document that comes to need an answer."""
        self._ledger = ledger
        self._answers = answers
        self._on_new = on_new
        self._needs = bytearray()
        self._first = 0  # the number of the first of those
        self._last_sequence = 0
        self._answered: dict[int, int] = {}  # by content, the sequence of its answer
        self._twins_checked_at = (0, 0)

    def __len__(self) -> int:
        count = self._needs.count(Need.ANSWER) + self._needs.count(Need.AUDIT)
        return min(count, self._ledger.waiting_documents)

    def is_far_behind(self) -> bool:
        """Tell whether it takes several pages to catch up. Any thread may ask."""
        documents = self._ledger.last_number - self._first - len(self._needs)
        changes = self._ledger.kept_labels.last_sequence - self._last_sequence
        return documents > SCANNED or changes > _CHANGES_AT_ONCE

    def catch_up(self) -> bool:
        """Take in a page of what is new in the ledger. Return whether that was all."""
        ledger = self._ledger
        first = ledger.first_number()
        if first > self._first:
            del self._needs[: first - self._first]
            self._first = first
        start = self._first + len(self._needs)
        last = min(start + SCANNED - 1, ledger.last_number)
        self._needs += bytes(max(last - start + 1, 0))
        for each in ledger_pages.waiting(ledger, start, last):
            self._add(each)
        if last < ledger.last_number:
            return False

        labels = ledger.kept_labels
        sequence = min(self._last_sequence + _CHANGES_AT_ONCE, labels.last_sequence)
        for entry in reversed(labels.current_between(self._last_sequence + 1, sequence)):
            self._note_change(entry)
        self._last_sequence = sequence
        return sequence == labels.last_sequence

    def _add(self, document: Waiting) -> None:
        """With thresholds, only what they left unanswered and the audit need a person."""
        if is_audited(document.id, self._answers.audited_share):
            self._set(document.number, Need.AUDIT)
        elif document.reason or not self._answers.may_abstain:
            self._set(document.number, Need.ANSWER)
            self._on_new(document)

    def _note_change(self, entry: Entry) -> None:
        is_from_the_page = entry.given is not None and entry.given.marks != 0
        if entry.answer() is not None:
            self.drop(entry.number)
            if is_from_the_page:
                self._answered[content_key(entry)] = entry.sequence
            return
        sent = entry.prediction
        self._add(Waiting(entry.number, entry.id, sent.probability, sent.reason))
        if is_from_the_page and content_key(entry) in self._answered:
            del self._answered[content_key(entry)]
            self._release_twins()

    def check_twins_again(self) -> bool:
        """The answer that one was set aside for may be gone. Return whether any waits again."""
        labels = self._ledger.kept_labels
        if self._twins_checked_at == (labels.last_sequence, labels.deletions):
            return False
        self._twins_checked_at = (labels.last_sequence, labels.deletions)
        has_twins = Need.HAS_TWIN in self._needs
        self._release_twins()
        return has_twins

    def _release_twins(self) -> None:
        self._needs = self._needs.replace(bytes([Need.HAS_TWIN]), bytes([Need.ANSWER]))

    def numbers(self, need: Need, excluded: Collection[int]) -> Array:
        is_wanted = np.frombuffer(bytes(self._needs), np.uint8) == need
        is_wanted[[n - self._first for n in excluded if self._has(n)]] = False
        return np.flatnonzero(is_wanted) + self._first

    def need_of(self, number: int) -> Need:
        return Need(self._needs[number - self._first]) if self._has(number) else Need.NOTHING

    def drop(self, number: int) -> None:
        self._set(number, Need.NOTHING)

    def set_aside(self, number: int) -> None:
        self._set(number, Need.HAS_TWIN)

    def twin_of(self, document: Entry | Document) -> Entry | None:
        """Find the document with the same content that was answered on the page, if any."""
        sequence = self._answered.get(content_key(document))
        twins = self._ledger.kept_labels.current_between(sequence, sequence) if sequence else []
        return next(iter(twins), None)

    def _has(self, number: int) -> bool:
        return 0 <= number - self._first < len(self._needs)

    def _set(self, number: int, need: Need) -> None:
        if self._has(number):
            self._needs[number - self._first] = need


def content_key(document: Entry | Document) -> int:
    """It holds for one run of the program."""
    return hash((document.text.strip(), document.columns, document.vector))
