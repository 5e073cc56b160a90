"""Decides which changes to a document no source could repeat, and adds those to the kept labels."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from streamborn.documents.document import Document, Given, Kind
from streamborn.plugins import Prediction
from streamborn.state.kept_labels import Change, KeptLabels
from streamborn.state.ledger_rows import Entry

_OVER_HTTP = (Kind.QUESTION, Kind.POSTED_LABEL, Kind.UNDO)
_NO_PREDICTION = Prediction(None, 0.0)


class Keeper:
    """It gathers the changes of a batch, and `save` adds them in their order."""

    def __init__(self, labels: KeptLabels, place: Callable[[], int]) -> None:
        """`place` counts the documents that the job has read from its source."""
        self.unrepeatable = set(_OVER_HTTP)  # and the kinds that come through a pipe
        self._labels = labels
        self._place = place
        self._changes: list[Change] = []

    def must_keep(self, kind: Kind, copies: Sequence[Entry]) -> bool:
        """Tell whether a label of this kind for these copies is one that no source can repeat."""
        return kind in self.unrepeatable or any(c.sequence or not c.is_repeatable for c in copies)

    def note(self, new: Entry, given: Given | None, older: Sequence[Entry] = ()) -> None:
        """Hear of a document's new state, which takes the place of the `older` ones."""
        superseded = []
        for each in older:
            if each.sequence:
                superseded.append(each.sequence)
            elif each.label or each.number != new.number:  # it is what the label has replaced
                superseded.append(self._add(replace(each, given=None)))
        self._add(replace(new, given=given or Given(None, time.time())), superseded)

    def note_others(self, copies: Sequence[Entry]) -> None:
        """Keep an id's other labelled copies too, since a rebuild passes over its source's."""
        for each in copies:
            if each.label and not each.sequence:
                self._add(each)

    def note_waiting(self, record: Document, waiting: Entry | None) -> None:
        """Hear of a label for no document, or of an undo of one."""
        entry = Entry(
            0, time.time(), str(record.id), record.label, None, None, _NO_PREDICTION, False, ""
        )
        self.note(entry, record.given, [waiting] if waiting else [])

    def save(self) -> None:
        if self._changes:
            self._labels.add(self._changes, self._place())
            self._changes = []

    def _add(self, entry: Entry, superseded: Sequence[int] = ()) -> int:
        self._changes.append(Change(entry, superseded))
        return self._labels.last_sequence + len(self._changes)
