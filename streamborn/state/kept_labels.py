"""The labels that no source can give again, each with its whole document. Traffic evicts none.

A row is one state of a document, and a new state supersedes the old one. So a reader who knows the
last `sequence` of a checkpoint sees the labels as they stood then, with no lock and no long read.

- A row with no label is an undo, or the answer "none of these". It keeps a source's label from
  coming back in a rebuild.
- A row with the document number 0 is a label that waits for its document.
- Once an id has a row, all its later changes get one too, also those from a source.
- A row's `place` counts the documents that the job had read from its source by then.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn.documents.document import NO_MESSAGE, Document, Given, Mark, has_mark
from streamborn.plugins import Label
from streamborn.state.ledger_rows import (
    BY_TEACHER,
    COLUMNS,
    DOCUMENT,
    LABEL,
    OPTIONAL,
    Entry,
    columns_of,
    entries_of,
    pack_content,
    to_blob,
    to_label,
    to_text,
    unpack_content,
)
from streamborn.state.transaction import Transaction

_PAGE = 4096  # rows
_MOST_NAMES = 50
_MOST_TWINS = 100
_SELECT = f"""SELECT sequence, superseded_by, is_withdrawn, given_by, given_at, marks, {COLUMNS}
    FROM labels """


class Change(NamedTuple):
    """A document's new state, and the sequences of the rows that it supersedes."""

    entry: Entry
    supersedes: Sequence[int] = ()


class Row(NamedTuple):
    """One state in the history of an id."""

    entry: Entry
    superseded_by: int | None
    is_withdrawn: bool

    def stands_at(self, sequence: int) -> bool:
        is_superseded = self.superseded_by is not None and self.superseded_by <= sequence
        return self.entry.sequence <= sequence and not is_superseded


class EarlierAnswer(NamedTuple):
    """A teacher's label, and whether a person has given another in its place."""

    label: Label | None
    is_overruled: bool


class KeptLabels:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._execute = transaction.database.execute
        self.last_sequence = transaction.value(
            "SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = 'labels'"
        )
        self.expired = 0  # labels that the model has learned, since this was opened
        self.deletions = 0  # how often rows have been deleted since then
        self._waiting: int | None = None  # once they have been counted

    # Reading

    def current(self, ids: Collection[str]) -> list[Entry]:
        return [
            row.entry for row in self._rows_of(ids, "superseded_by IS NULL AND +number > 0 AND ")
        ]

    def waiting(self, ids: Collection[str]) -> list[Entry]:
        return [
            row.entry for row in self._rows_of(ids, "superseded_by IS NULL AND +number = 0 AND ")
        ]

    def histories(self, ids: Collection[str]) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in self._rows_of(ids, ""):
            found.setdefault(row.entry.id, []).append(row)
        return found

    def earlier_answer(self, document: Document) -> EarlierAnswer | None:
        """Find what a teacher has said of the same content, unless that was taken back."""
        content = pack_content(document.text, document.vector, document.columns, document.values)
        query = f"""SELECT id, label FROM labels WHERE {BY_TEACHER} AND length(text) = length(?1)
            AND substr(text, 1, 256) = substr(?1, 1, 256) AND text = ?1
            ORDER BY superseded_by IS NULL, sequence DESC LIMIT {_MOST_TWINS}"""
        said = {to_text(id_): to_label(label) for id_, label in self._execute(query, [content])}
        twins = [each for each in self.current(said) if each.label and each.is_copy_of(document)]
        if not twins:
            return None
        return EarlierAnswer(twins[-1].label, any(each.label != said[each.id] for each in twins))

    def at(self, sequences: Sequence[int]) -> list[Entry]:
        query = f"{_SELECT} WHERE sequence IN ({','.join(map(str, sequences))})"
        return [row.entry for row in map(_row_of, self._execute(query))]

    def current_between(self, first: int, last: int, most: int = -1) -> list[Entry]:
        """Give the documents' present states that lie between two sequences, the newest first."""
        query = f"""{_SELECT} WHERE sequence BETWEEN ? AND ? AND superseded_by IS NULL
            AND +number > 0 ORDER BY sequence DESC LIMIT ?"""
        return [row.entry for row in map(_row_of, self._execute(query, [first, last, most]))]

    def ids_changed(self, after: int, up_to: int) -> Iterator[list[str]]:
        """Yield, a page at a time, the ids that have got a row between two sequences."""
        query = "SELECT DISTINCT id FROM labels WHERE sequence > ? AND sequence <= ?"
        ids = [to_text(id_) for (id_,) in self._execute(query, [after, up_to])]
        for start in range(0, len(ids), _PAGE):
            yield ids[start : start + _PAGE]

    def to_learn(self, after: int, up_to: int, since: float) -> Iterator[tuple[int, Document]]:
        """Yield, each with its place, the labelled documents that stood at the sequence `up_to`.

        Those up to the sequence `after` are left out, and so are those that came before `since`.
        """
        query = """SELECT place, id, label, text FROM labels
            WHERE sequence > :first AND sequence <= min(:first + :page, :last)
            AND (superseded_by IS NULL OR superseded_by > :last)
            AND learned_at IS NOT NULL AND time >= :since ORDER BY sequence"""
        for first in range(after, up_to, _PAGE):
            parameters = {"first": first, "page": _PAGE, "last": up_to, "since": since}
            for place, id_, label, content in self._execute(query, parameters).fetchall():
                text, vector, columns, values = unpack_content(content)
                more = (vector, columns, None, values)
                yield place, Document(to_text(id_), text, to_label(label), True, NO_MESSAGE, *more)

    def documents_without_ids(self, up_to: int) -> Iterator[Document]:
        query = f"""SELECT {COLUMNS} FROM labels
            WHERE NOT has_id AND sequence > ?1 AND sequence <= min(?1 + {_PAGE}, ?2)"""
        for first in range(0, up_to, _PAGE):
            yield from map(Entry.document, entries_of(self._execute(query, [first, up_to])))

    def count(self, first_number: int = 1, last_number: float = float("inf")) -> int:
        """Count the current labels of the documents with these numbers; 0 if they wait."""
        query = """SELECT count(*) FROM labels INDEXED BY current_labels
            WHERE superseded_by IS NULL AND label IS NOT NULL AND number BETWEEN ? AND ?"""
        return self._transaction.value(query, first_number, last_number)

    def count_waiting(self) -> int:
        if self._waiting is None:
            self._waiting = self.count(first_number=0, last_number=0)
        return self._waiting

    def count_older(self, before: float) -> int:
        """Count the labels that the model has learned, of documents that came before a time."""
        return self._count_learned(self._transaction.last_expired("labels", 0, before))

    def _count_learned(self, last_number: int) -> int:
        query = """SELECT count(learned_at) FROM labels
            WHERE number BETWEEN 1 AND ? AND superseded_by IS NULL"""
        return self._transaction.value(query, last_number)

    def has_names(self) -> bool:
        query = "SELECT EXISTS (SELECT 1 FROM labels WHERE given_by IS NOT NULL)"
        return bool(self._transaction.value(query))

    def names(self) -> list[str]:
        query = "SELECT DISTINCT given_by FROM labels WHERE given_by IS NOT NULL"
        return [to_text(name) for (name,) in self._execute(query)]

    def counts_by_name(self) -> dict[str, int]:
        """Count the current labels of those who have given the most."""
        query = f"""SELECT given_by, count(*) FROM labels
            WHERE given_by IS NOT NULL AND superseded_by IS NULL AND label IS NOT NULL
            GROUP BY 1 ORDER BY 2 DESC LIMIT {_MOST_NAMES}"""
        return {to_text(name): count for name, count in self._execute(query)}

    def _rows_of(self, ids: Collection[str], condition: str) -> list[Row]:
        if not self.last_sequence:  # as in most jobs
            return []
        rows = self._transaction.rows_with_ids(f"{_SELECT} WHERE {condition}", ids)
        return list(map(_row_of, sorted(rows)))

    # Changing

    def add(self, changes: Sequence[Change], place: int) -> None:
        sequences = list(range(self.last_sequence + 1, self.last_sequence + 1 + len(changes)))
        self.last_sequence = sequences[-1]
        entries = [each.entry for each in changes]
        givens = [each.given or Given() for each in entries]
        columns: list[Sequence[Any]] = [
            sequences,
            [each.by or "" for each in givens],
            [each.time or "" for each in givens],
            [each.marks for each in givens],
            [place] * len(changes),
            *columns_of(entries),
        ]
        row = f"?, NULL, 0, {LABEL}, {OPTIONAL}, ?, ?, {DOCUMENT}"
        self._transaction.insert("labels", row, columns)
        pairs = zip(sequences, changes, strict=True)
        superseded = [(new, old) for new, change in pairs for old in change.supersedes]
        statement = "UPDATE labels SET superseded_by = ? WHERE sequence = ?"
        has_waited = f"{statement} AND number = 0 AND label IS NOT NULL"
        if self._waiting is not None:
            self._waiting += len([each for each in entries if each.label and not each.number])
            self._waiting -= self._transaction.change(has_waited, superseded)
        self._transaction.change(statement, superseded)
        undone = [c.supersedes for c in changes if has_mark(c.entry.given, Mark.RESTORED)]
        statement = "UPDATE labels SET is_withdrawn = 1 WHERE sequence = ?"
        self._transaction.change(statement, [(old,) for each in undone for old in each])

    def forget(self, id_: str) -> None:
        self._transaction.change("DELETE FROM labels WHERE id = ?", [(to_blob(id_),)])
        self._waiting = None
        self.deletions += 1

    def withdraw(self, by: str | None, since: float | None) -> list[str]:
        """Mark what someone has given, or what was given since a time, and list its ids."""
        condition = """NOT is_withdrawn AND given_at >= :since
            AND (:by IS NULL OR given_by = CAST(:by AS BLOB))"""
        parameters = {"by": by and to_blob(by), "since": since or 0}
        rows = self._execute(
            f"SELECT id FROM labels WHERE {condition} ORDER BY sequence", parameters
        )
        ids = list(dict.fromkeys(to_text(id_) for (id_,) in rows))
        if ids:
            statement = f"UPDATE labels SET is_withdrawn = 1 WHERE {condition}"
            self._transaction.change(statement, [parameters])
        return ids

    def has_withdrawn(self) -> bool:
        query = "SELECT EXISTS (SELECT 1 FROM labels WHERE is_withdrawn)"
        return bool(self._transaction.value(query))

    def withdraw_after(self, sequence: int) -> None:
        statement = "UPDATE labels SET is_withdrawn = 1 WHERE sequence > ?"
        self._transaction.change(statement, [(sequence,)])

    def expire(self, before: float) -> bool:
        """Drop those whose document came before a time. Return whether there were any."""
        if not self.last_sequence:
            return False
        transaction = self._transaction
        cut = transaction.last_expired("labels", 0, before)
        if cut:
            self.expired += self._count_learned(cut)
            transaction.change("DELETE FROM labels WHERE number BETWEEN 1 AND ?", [(cut,)])
            self.deletions += 1
        oldest = "SELECT time FROM labels WHERE number = 0 ORDER BY sequence LIMIT 1"
        has_old_waiting = any(time < before for (time,) in self._execute(oldest))
        if has_old_waiting:
            transaction.change("DELETE FROM labels WHERE number = 0 AND time < ?", [(before,)])
            self._waiting = None
        return cut > 0 or has_old_waiting


def _row_of(row: Sequence[Any]) -> Row:
    sequence, superseded_by, is_withdrawn, by, given_at, marks, *columns = row
    [entry] = entries_of([columns])
    given = Given(by and to_text(by), given_at, marks)
    return Row(replace(entry, given=given, sequence=sequence), superseded_by, bool(is_withdrawn))
