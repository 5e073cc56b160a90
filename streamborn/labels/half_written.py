"""Takes back what a record did, once its source finds that it was only half written."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.documents.document import Document, Kind
from streamborn.labels.lookup import copies_of
from streamborn.labels.relabeller import Relabeller
from streamborn.state.ledger import Ledger

_log = logging.getLogger(__name__)


class HalfWritten:
    """Undoes such documents and labels, in the model and in the ledger."""

    def __init__(self, classifier: Classifier, ledger: Ledger, relabeller: Relabeller) -> None:
        self._classifier = classifier
        self._ledger = ledger
        self._relabeller = relabeller
        self.read_again: set[str] = set()  # ids whose next document replaces the kept one

    def undo(self, halves: Sequence[Document], kind: Kind) -> None:
        for half in halves:
            if kind is Kind.LATE_LABEL:
                self._undo_half_a_label(half)
            else:
                self._undo_half_a_document(half)

    def _undo_half_a_document(self, half: Document) -> None:
        """One that has had a late label stays, until its finished text or its new class comes."""
        entries = copies_of(self._ledger, half)
        copies = [each for each in entries if each.is_copy_of(half)]
        if any(each.is_kept for each in entries):
            self.read_again.add(str(half.id))
            return
        if copies and copies[-1].label == copies[-1].inline_label == half.label:
            self._relabeller.replace(copies[-1])
        elif not (entries or self._ledger.forgotten([str(half.id)])):
            self._classifier.undo_half_written([half], Kind.DOCUMENT)

    def _undo_half_a_label(self, half: Document) -> None:
        """Half a label may have named another document, or another class."""
        copies = copies_of(self._ledger, half)
        is_its_own = all(each.label == half.label != each.inline_label for each in copies)
        if not is_its_own or any(each.is_kept for each in copies):
            return
        if copies and copies[-1].inline_label:
            self._relabeller.relabel([replace(half, label=copies[-1].inline_label)], [copies])
            return
        for entry in copies:
            self._relabeller.unlabel(entry)
        self._ledger.drop_early_labels([str(half.id)])
        if copies:
            _log.info("That had given %.80r a label, so it waits for one again.", str(half.id))
