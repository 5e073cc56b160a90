"""Takes back all the labels that someone has given, or all since a time."""

from itertools import chain

from msgspec.structs import replace

from streamborn.documents.document import Document, Kind
from streamborn.labels.joiner import Joiner
from streamborn.state.kept_labels import Row
from streamborn.state.ledger_rows import Entry

_PAGE = 2000  # ids


def take_back(joiner: Joiner, by: str | None, since: float | None) -> int:
    """Give each document the last label that someone else gave it. Count those that change."""
    labels = joiner.ledger.kept_labels
    ids = labels.withdraw(by, since)
    count = 0
    for start in range(0, len(ids), _PAGE):
        histories = labels.histories(ids[start : start + _PAGE])
        earlier = {
            id_: _standing(rows)
            for id_, rows in histories.items()
            if any(row.is_withdrawn and row.superseded_by is None for row in rows)
        }
        last_sequence = labels.last_sequence
        for row in chain.from_iterable(map(histories.__getitem__, earlier)):
            if row.superseded_by is None and row.is_withdrawn and row.entry.answer() is not None:
                _withdraw(joiner, row.entry)
        labels.withdraw_after(last_sequence)  # these undos are nobody's word
        _restore(joiner, earlier)
        count += len(earlier)
    return count


def _withdraw(joiner: Joiner, entry: Entry) -> None:
    if entry.number:
        joiner.withdraw(entry)
    else:  # it waits for its document
        joiner.process([Document(entry.id, "")], Kind.UNDO)


def _standing(rows: list[Row]) -> list[Entry]:
    """List the earlier states that would still hold, had the withdrawn ones never come."""
    is_outdated: dict[int | None, bool] = {}  # whether that row, or one after it, still counts
    standing = []
    for row in reversed(rows):
        has_successor = is_outdated.get(row.superseded_by, False)
        is_outdated[row.entry.sequence] = has_successor or not row.is_withdrawn
        if row.superseded_by and not (has_successor or row.is_withdrawn):
            standing.append(row.entry)
    return standing[::-1]


def _restore(joiner: Joiner, earlier: dict[str, list[Entry]]) -> None:
    copies = joiner.ledger.entries(earlier)
    labels = []
    texts = []
    for id_, states in earlier.items():
        by_number = {each.number: each for each in copies.get(id_, ())}
        for state in states:
            document = replace(state.document(), given=state.given)
            if state.label and state.number in by_number:
                joiner.restore(document, by_number[state.number])
            elif state.label:
                labels.append(document)
            elif state.answer() == ():
                joiner.process([document], Kind.UNDO)
            elif state.number and state.number not in by_number:
                texts.append(document)  # the label came with an edited text
    joiner.process(labels, Kind.POSTED_LABEL)
    joiner.process(texts, Kind.QUESTION)
