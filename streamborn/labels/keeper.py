"""Decides which changes to a document no source could repeat, and adds those to the kept labels."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from streamborn.documents.document import Document, Given, Kind, Mark, has_mark, is_by_teacher
from streamborn.labels.join import Known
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
        return kind in self.unrepeatable or any(c.is_kept or not c.is_repeatable for c in copies)

    def note(self, new: Entry, given: Given | None, older: Sequence[Entry] = ()) -> None:
        """Hear of a document's new state, which takes the place of the `older` ones."""
        superseded = []
        for each in older:
            if each.is_kept:
                superseded.append(each.sequence)
            elif each.label or each.number != new.number:  # it is what the label has replaced
                superseded.append(self._add(replace(each, given=None)))
        given = given or Given(None, time.time())
        if any(has_mark(each.given, Mark.ASKED) for each in older if each.number == new.number):
            given = replace(given, marks=given.marks | Mark.ASKED.value)
        self._add(replace(new, given=given), superseded)

    def note_new(
        self,
        record: Document,
        entry: Entry,
        known: Known,
        replaced: Sequence[Entry],
        is_unrepeatable: bool,
    ) -> None:
        """Hear that a record has become a new entry, in place of the `replaced` copies."""
        waiting = known.waiting
        copies = [each for each in known.copies if entry.has_id or each.is_copy_of(record)]
        is_kept = waiting or any(each.is_kept for each in [*copies, *replaced])
        if not (is_kept or (is_unrepeatable and entry.label)):
            return
        given = record.given
        older = list(replaced)
        if waiting:
            older.append(waiting)
        if waiting and record.label not in (None, entry.label):  # its own label was outranked
            older.append(replace(entry, label=record.label, learned_at=None))
        if not given and waiting and waiting.label == entry.label:
            given = waiting.given
        elif not given and replaced and replaced[-1].label == entry.label:
            last_given = replaced[-1].given  # only the text is new
            given = None if is_by_teacher(last_given) else last_given
        self._note_others([each for each in copies if each not in replaced])
        self.note(entry, given, older)

    def note_label(
        self, label: Document, copies: Sequence[Entry], known: Known, learned_at: Mapping[int, Any]
    ) -> None:
        """Hear that copies were given a label. Those that it has changed are in `learned_at`."""
        changed = [each for each in copies if each.number in learned_at or confirms(label, each)]
        if changed:
            self._note_others([each for each in known.of_newest() if each not in changed])
        for each in changed:
            at = learned_at.get(each.number, each.learned_at)
            self.note(replace(each, label=label.label, learned_at=at), label.given, [each])

    def _note_others(self, copies: Sequence[Entry]) -> None:
        """Keep an id's other labelled copies too, since a rebuild passes over its source's."""
        for each in copies:
            if each.label and not each.is_kept:
                self._add(each)

    def note_waiting(self, record: Document, known: Known) -> None:
        """Hear of a label for no document, or of an undo of one."""
        entry = Entry(
            0,
            time.time(),
            str(record.id),
            record.label,
            None,
            None,
            _NO_PREDICTION,
            False,
            True,
            "",
        )
        older = known.waiting or replace(entry, label=known.early_label)
        self.note(entry, record.given, [older])

    def save(self) -> None:
        if self._changes:
            self._labels.add(self._changes, self._place())
            self._changes = []

    def _add(self, entry: Entry, superseded: Sequence[int] = ()) -> int:
        self._changes.append(Change(entry, superseded))
        return self._labels.last_sequence + len(self._changes)


def confirms(label: Document, copy: Entry) -> bool:
    """Someone else's label must stand, should the first one's be taken back."""
    if has_mark(label.given, Mark.RESTORED):
        return True
    if is_by_teacher(copy.given):
        return not is_by_teacher(label.given)
    if has_mark(label.given, Mark.CHECKED) and not has_mark(copy.given, Mark.CHECKED):
        return True
    earlier_by = copy.given.by if copy.given else None
    return label.given is not None and label.given.by != earlier_by
