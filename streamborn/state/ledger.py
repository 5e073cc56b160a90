"""The documents that a job keeps, the labels that came before theirs, and the forgotten ids.

Its changes gather in one transaction, which the next checkpoint commits.
"""

import sqlite3
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn.documents.document import Document
from streamborn.documents.labels import edited_label, edited_prediction
from streamborn.plugins import ClassEdit, Label, Prediction
from streamborn.state import ledger_history
from streamborn.state.ledger_rows import (
    BLOB,
    COLUMNS,
    DOCUMENT,
    LABEL,
    OPTIONAL,
    SCHEMA,
    Entry,
    best_guess,
    columns_of,
    entries_of,
    label_blobs,
    pack_content,
    pack_guess,
    pack_label,
    to_blob,
    to_blobs,
    to_label,
    to_text,
    unpack_guess,
)

_EDITED_COLUMNS = (
    ("documents", "label", "label"),
    ("documents", "inline_label", "label"),
    ("documents", "guess", "guess"),
    ("early_labels", "label", "label"),
)
_MOST_PARAMETERS = 900
_ROWS_AT_ONCE = 64
_BATCHES_IN_MEMORY = 4
_EDGE_BYTES = 64 << 10  # of the oldest rows, which is 16 pages
_LEAST_ON_A_PAGE = 400  # bytes of a long text; the rest may lie on pages of its own


class Expired(NamedTuple):
    """What has left the ledger."""

    has_dropped: bool
    unlabelled_documents: int
    early_labels: int


class Ledger:
    """The tables of kept documents, early labels and forgotten ids."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        for statement in SCHEMA:
            database.execute(statement)
        newest = self._value("SELECT ifnull(max(number), 0) FROM documents")
        # A label often comes soon after its document. Then the row is written once, and never read.
        self._recent: dict[str, Entry] = {}
        self._batches: deque[tuple[float, list[str]]] = deque()  # when each came, and its ids
        self._since_mark: list[tuple[str, list[Any]]] | None = None
        self._has_expired = False  # since the last commit
        self.last_number = max(newest, ledger_history.last_marked_document(database))
        self.waiting_documents = self._value("SELECT count(*) FROM documents WHERE label IS NULL")
        self.waiting_labels = self._value("SELECT count(*) FROM early_labels")

    def entries(self, ids: Collection[str]) -> dict[str, list[Entry]]:
        """An id has several if it came with a label several times, in a job without `dedupe`."""
        found: dict[str, list[Entry]] = {}
        for entry in entries_of(self._rows("documents", COLUMNS, ids)):
            found.setdefault(entry.id, []).append(entry)
        for id_ in self._recent.keys() & ids:
            found.setdefault(id_, []).append(self._recent[id_])
        return found

    def entries_to_label(self, ids: Collection[str]) -> dict[str, list[Entry]]:
        """As `entries`, but where the newest waits for a label, older ones may be left out."""
        recent = filter(None, map(self._recent.get, ids))
        found = {each.id: [each] for each in recent if each.label is None}
        return found | self.entries([each for each in ids if each not in found])

    def waiting(self, after: int, most: int) -> list[tuple[str, float, str | None]]:
        """List the newest documents that have no label, each with its probability and reason."""
        self.write_out()
        rows = self._database.execute(
            "SELECT id, probability, reason FROM documents WHERE number > ? AND label IS NULL "
            "ORDER BY number DESC LIMIT ?",
            [after, most],
        )
        return [(to_text(id_), probability, reason) for id_, probability, reason in rows][::-1]

    def labelled(self, most: int, after: int | None = None) -> list[Entry]:
        """Give the labelled documents that follow a number, or else the newest."""
        self.write_out()
        query = f"SELECT id, {COLUMNS} FROM documents WHERE number > ? AND length(label) ORDER BY "
        query += f"number {'DESC' if after is None else ''} LIMIT ?"
        return entries_of(self._database.execute(query, [after or 0, most]))

    def learned_since(self, learned: int) -> list[Entry]:
        query = f"SELECT id, {COLUMNS} FROM documents WHERE learned_at >= ? ORDER BY learned_at"
        return entries_of(self._database.execute(query, [learned]))

    def without_own_labels(self) -> Iterator[tuple[int, str, Prediction, Label | None, int]]:
        """Yield the number, id, best guess, label and `learned_at` of those that brought none."""
        query = """SELECT number, id, guess, reason, label, ifnull(learned_at, 0) FROM documents
            WHERE inline_label IS NULL AND label IS NOT x'' ORDER BY number"""
        for number, id_, guess, reason, label, learned_at in self._database.execute(query):
            prediction = Prediction(best_guess(guess), 0, reason)
            yield number, to_text(id_), prediction, to_label(label), learned_at

    def labelled_late(self, after: int, most: int) -> list[Entry]:
        """Give the newest documents that follow a number, and whose label came apart from them."""
        query = f"""SELECT id, {COLUMNS} FROM documents
            WHERE number > ? AND length(label) AND inline_label IS NULL
            ORDER BY number DESC LIMIT ?"""
        return entries_of(self._database.execute(query, [after, most]))

    def count_labelled(self) -> int:
        """Documents that were replaced by another text count too."""
        self.write_out()
        return self._value("SELECT count(*) FROM documents") - self.waiting_documents

    def label_counts(self) -> dict[Label | None, int]:
        self.write_out()
        query = "SELECT label, count(*) FROM documents WHERE length(label) GROUP BY label"
        return {to_label(label): count for label, count in self._database.execute(query)}

    def id_of(self, document: Document) -> str | None:
        """Find a document by its content, which takes a pass over them all."""
        self.write_out()
        row = self._database.execute(
            "SELECT id FROM documents WHERE text = ?",
            [pack_content(document.text, document.vector, document.columns)],
        ).fetchone()
        return to_text(row[0]) if row else None

    def early_labels(self, ids: Collection[str]) -> dict[str, Label | None]:
        rows = self._rows("early_labels", "label", ids if self.waiting_labels else ())
        return {to_text(id_): to_label(label) for id_, label in rows}

    def forgotten(self, ids: Collection[str]) -> dict[str, bool]:
        """Also say of each whether its document was found, and so taken out of the model."""
        is_empty = not self._value("SELECT EXISTS (SELECT 1 FROM forgotten)")
        rows = self._rows("forgotten", "is_unlearned", () if is_empty else ids)
        return {to_text(id_): is_unlearned for id_, is_unlearned in rows}

    def all_forgotten(self) -> frozenset[str]:
        return frozenset(
            to_text(id_) for (id_,) in self._database.execute("SELECT id FROM forgotten")
        )

    def clear(self) -> None:
        """Drop all but the forgotten ids, for a rebuild. The new model never learns those."""
        self._change("UPDATE forgotten SET is_unlearned = 1", [()])
        self.waiting_documents = self.waiting_labels = 0
        for table in ("documents", "early_labels"):
            self._change(f"DELETE FROM {table}", [()])

    def add(self, entries: list[Entry], now: float) -> None:
        ids = [each.id for each in entries]
        self.write_out(keep=_BATCHES_IN_MEMORY if self._recent.keys().isdisjoint(ids) else 0)
        if ids:
            self._recent.update(zip(ids, entries, strict=True))
            self._batches.append((now, ids))
            self.waiting_documents += [each.label for each in entries].count(None)

    def write_out(self, keep: int = 0) -> None:
        """Insert all but so many of the newest batches."""
        while len(self._batches) > keep:
            now, ids = self._batches.popleft()
            entries = list(map(self._recent.pop, ids))
            self._insert("documents", DOCUMENT, columns_of(entries, now))

    def prepare_commit(self) -> bool:
        """Return whether documents have expired since the last commit."""
        self.write_out()
        has_expired = self._has_expired
        if has_expired:
            self._rewrite_oldest_rows()
        self._has_expired = False
        return has_expired

    def _rewrite_oldest_rows(self) -> None:
        """Clear the pages next to the rows that have expired.

        SQLite zeroes a row that is deleted, but not the copy that it leaves when it moves a row to
        a neighbouring page. Emptying those pages frees them, and a freed page is zeroed.
        """
        rows = []
        size = 0
        for row in self._database.execute("SELECT * FROM documents ORDER BY number"):
            rows.append(row)
            size += min(len(row[-1]), _LEAST_ON_A_PAGE) + 32
            if size > _EDGE_BYTES:
                break
        if rows:
            last = [(rows[-1][0],)]
            self._change("UPDATE documents SET text = x'' WHERE number <= ?", last)
            self._change("DELETE FROM documents WHERE number <= ?", last)
            self._change(f"INSERT INTO documents VALUES ({','.join('?' * len(rows[0]))})", rows)

    def mark(self) -> None:
        """Note how it stands now, for a checkpoint that will be committed later."""
        self.write_out()
        self._begin()
        self._database.execute("SAVEPOINT mark")
        self._since_mark = []

    @contextmanager
    def as_marked(self) -> Iterator[None]:
        """SQLite cannot commit the start of a transaction, so undo the rest and then redo it."""
        changes = self._since_mark or []
        self._since_mark = None
        batches = self._batches
        self._batches = deque()
        has_expired = self._has_expired  # perhaps after the mark, and so for the next commit too
        self._database.execute("ROLLBACK TO mark")
        yield
        self._batches = batches
        self._has_expired = has_expired
        for statement, rows in changes:
            self._change(statement, rows)

    def relabel(self, changes: Sequence[tuple[Entry, Any, int | None]]) -> None:
        """Give each entry a label, and the count of labels that had been learned before it."""
        rows = []
        for entry, label, at in changes:
            if self._recent.get(entry.id) is entry:
                self._recent[entry.id] = replace(entry, label=label, learned_at=at)
            else:
                rows.append((to_blob(pack_label(label)), "" if at is None else at, entry.number))
            if entry.label is None:
                self.waiting_documents -= 1
        statement = f"UPDATE documents SET label = ?, learned_at = {OPTIONAL} WHERE number = ?"
        self._change(statement, rows)

    def unlabel(self, entry: Entry) -> None:
        self.write_out()
        statement = "UPDATE documents SET label = NULL, learned_at = NULL WHERE number = ?"
        self.waiting_documents += self._change(statement, [(entry.number,)])

    def predict_again(self, entry: Entry, prediction: Prediction) -> None:
        self.write_out()
        statement = (
            f"UPDATE documents SET guess = {LABEL}, probability = ?, reason = ? WHERE number = ?"
        )
        self._change(
            statement,
            [(pack_guess(prediction), prediction.probability, prediction.reason, entry.number)],
        )

    def note_inline_label(self, entry: Entry, label: Label) -> None:
        self.write_out()
        statement = "UPDATE documents SET inline_label = ? WHERE number = ?"
        self._change(statement, [(to_blob(pack_label(label)), entry.number)])

    def replace(self, entry: Entry) -> None:
        self.write_out()
        self.relabel([(entry, "", None)])

    def edit_classes(self, edit: ClassEdit) -> None:
        """A document whose every class is retired keeps its label, and counts as never learned."""

        def label(blob: bytes | None) -> Any:
            old = to_label(blob)
            return blob and to_blob(pack_label(edited_label(old, edit) or old))

        def guess(blob: bytes | None) -> Any:
            return pack_guess(edited_prediction(unpack_guess(blob, 0, None), edit)) or None

        def is_retired(blob: bytes | None) -> bool:
            return bool(blob and not edited_label(to_label(blob), edit))

        self.write_out()
        for function in (label, guess, is_retired):
            self._database.create_function(f"edit_{function.__name__}", 1, lru_cache(function))
        for table, column, kind in _EDITED_COLUMNS:
            new = f"edit_{kind}({column})"
            self._change(f"UPDATE {table} SET {column} = {new} WHERE {column} != {new}", [()])
        self._change("UPDATE documents SET learned_at = NULL WHERE edit_is_retired(label)", [()])

    def add_early_labels(self, labels: dict[str, Label], now: float) -> None:
        self.drop_early_labels(labels)
        columns = [[now] * len(labels), to_blobs([*labels]), label_blobs([*labels.values()])]
        self._insert("early_labels", f"(NULL, ?, {BLOB}, {BLOB})", columns)
        self.waiting_labels += len(labels)

    def drop_early_labels(self, ids: Iterable[str]) -> None:
        for condition, some in _among(ids if self.waiting_labels else ()):
            self.waiting_labels -= self._change(
                f"DELETE FROM early_labels WHERE {condition}", [some]
            )

    def forget(self, id_: str, is_unlearned: bool) -> None:
        self.write_out()
        self.drop_early_labels([id_])
        row = [(to_blob(id_),)]
        self.waiting_documents -= self._change(
            "DELETE FROM documents WHERE id = ? AND label IS NULL", row
        )
        self._change("DELETE FROM documents WHERE id = ?", row)
        self._change("INSERT OR REPLACE INTO forgotten VALUES (?, ?)", [(*row[0], is_unlearned)])

    def note_unlearning(self, id_: str | None) -> None:
        """Mark the versions that may hold a document. Call this before its rows are deleted."""
        self._begin()
        ledger_history.note_unlearning(self._database, None if id_ is None else to_blob(id_))

    def expire(self, most: int, before: float) -> Expired:
        """Drop the oldest rows."""
        documents = labels = 0
        first = next(iter(self._recent.values()), None)
        if first and (first.number <= self.last_number - most or self._batches[0][0] < before):
            self.write_out()
        cut = self._last_expired("documents", self.last_number - most, before)
        has_dropped_documents = cut > 0
        if has_dropped_documents:
            waiting = "SELECT count(*) FROM documents WHERE number <= ? AND label IS NULL"
            documents = self._value(waiting, cut)
            self._change("DELETE FROM documents WHERE number <= ?", [(cut,)])
            self._has_expired = True
        excess = self.waiting_labels - most
        if excess > 0:
            oldest = "SELECT number FROM early_labels ORDER BY number LIMIT ?"
            labels = self._change(
                f"DELETE FROM early_labels WHERE number IN ({oldest})", [(excess,)]
            )
        cut = self._last_expired("early_labels", 0, before)
        if cut:
            labels += self._change("DELETE FROM early_labels WHERE number <= ?", [(cut,)])
        self.waiting_documents -= documents
        self.waiting_labels -= labels
        return Expired(has_dropped_documents or labels > 0, documents, labels)

    def _last_expired(self, table: str, up_to: int, before: float) -> int:
        last = 0
        for number, time in self._database.execute(f"SELECT number, time FROM {table} ORDER BY 1"):
            if number > up_to and time >= before:
                break
            last = number
        return last

    def _rows(self, table: str, columns: str, ids: Iterable[str]) -> list[tuple[Any, ...]]:
        query = f"SELECT id, {columns} FROM {table} WHERE "
        execute = self._database.execute
        return [row for condition, some in _among(ids) for row in execute(query + condition, some)]

    def _insert(self, table: str, row: str, columns: Sequence[Sequence[Any]]) -> None:
        """Many rows a statement are faster than one, and OR FAIL needs no journal of its own."""
        values = list(chain.from_iterable(zip(*columns, strict=True)))
        size = _ROWS_AT_ONCE * len(columns)
        for at in range(0, len(values), size):
            some = values[at : at + size]
            rows = ",".join([row] * (len(some) // len(columns)))
            self._change(f"INSERT OR FAIL INTO {table} VALUES {rows}", [some])

    def _value(self, query: str, *parameters: object) -> int:
        return int(self._database.execute(query, parameters).fetchone()[0])

    def _change(self, statement: str, rows: list[Any]) -> int:
        if not rows:
            return 0
        self._begin()
        if self._since_mark is not None:
            self._since_mark.append((statement, rows))
        return self._database.executemany(statement, rows).rowcount

    def _begin(self) -> None:
        if not self._database.in_transaction:
            self._database.execute("BEGIN")


def _among(ids: Iterable[str]) -> Iterator[tuple[str, Sequence[Any]]]:
    blobs = to_blobs(list(ids))
    for at in range(0, len(blobs), _MOST_PARAMETERS):
        some = blobs[at : at + _MOST_PARAMETERS]
        yield f"id IN ({','.join([BLOB] * len(some))})", some
