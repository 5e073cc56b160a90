"""The documents that a job keeps, the labels that came before theirs, and the forgotten ids.

Its changes gather in one transaction, which the next checkpoint commits.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from streamborn.plugins import Prediction
from streamborn.storage import ledger_history

_SCHEMA = (
    # The text is last, so that reading the other columns never has to pass over it.
    """CREATE TABLE IF NOT EXISTS documents (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, id BLOB NOT NULL,
        label BLOB, inline_label BLOB, learned_at INTEGER,
        guess BLOB, probability REAL NOT NULL, reason TEXT, text BLOB NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS documents_by_id ON documents (id)",
    """CREATE TABLE IF NOT EXISTS early_labels (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, id BLOB NOT NULL UNIQUE, label BLOB NOT NULL
    )""",
    "CREATE TABLE IF NOT EXISTS forgotten (id BLOB PRIMARY KEY, is_unlearned INTEGER NOT NULL)",
)
_MOST_PARAMETERS = 900
# The label of a row whose document came again with another text. A rollback can bring it back.
_REPLACED = b""


@dataclass(slots=True)
class Entry:
    """A kept document."""

    number: int  # in order of arrival
    id: str
    label: str | None
    inline_label: str | None  # the one that came inside it
    learned_at: int | None  # how many labels the job had learned before this one
    prediction: Prediction  # as it was sent
    text: str


class Ledger:
    """The tables of kept documents, early labels and forgotten ids."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        for statement in _SCHEMA:
            database.execute(statement)
        newest = self._value("SELECT ifnull(max(number), 0) FROM documents")
        self.last_number = max(newest, ledger_history.last_marked_document(database))
        self.waiting_documents = self._value("SELECT count(*) FROM documents WHERE label IS NULL")
        self.waiting_labels = self._value("SELECT count(*) FROM early_labels")

    def entries(self, ids: Collection[str]) -> dict[str, list[Entry]]:
        """An id has several if it came with a label several times, in a job without `dedupe`."""
        found = defaultdict(list)
        columns = "number, label, inline_label, learned_at, guess, probability, reason, text"
        for id_, number, label, inline, at, guess, p, reason, text in self._rows(
            "documents", columns, ids
        ):
            if label == _REPLACED:
                continue
            prediction = Prediction(guess and _text(guess), p, reason)
            labels = label and _text(label), inline and _text(inline)
            found[id_].append(Entry(number, id_, *labels, at, prediction, _text(text)))
        return found

    def id_of(self, text: str) -> str | None:
        """Find a document by its text, which takes a pass over them all."""
        row = self._database.execute(
            "SELECT id FROM documents WHERE text = ?", [_blob(text)]
        ).fetchone()
        return _text(row[0]) if row else None

    def early_labels(self, ids: Collection[str]) -> dict[str, str]:
        rows = self._rows("early_labels", "label", ids if self.waiting_labels else ())
        return {id_: _text(label) for id_, label in rows}

    def forgotten(self, ids: Collection[str]) -> dict[str, bool]:
        """Also say of each whether its document was found, and so taken out of the model."""
        is_empty = not self._value("SELECT EXISTS (SELECT 1 FROM forgotten)")
        return dict(self._rows("forgotten", "is_unlearned", () if is_empty else ids))

    def all_forgotten(self) -> frozenset[str]:
        return frozenset(
            _text(id_) for (id_,) in self._database.execute("SELECT id FROM forgotten")
        )

    def clear(self) -> None:
        """Drop all but the forgotten ids."""
        self.waiting_documents = self.waiting_labels = 0
        for table in ("documents", "early_labels"):
            self._change(f"DELETE FROM {table}", [()])

    def add(self, entries: Collection[Entry], now: float) -> None:
        rows = [
            (
                each.number,
                now,
                _blob(each.id),
                *_labels(each),
                each.prediction.label and _blob(each.prediction.label),
                *each.prediction[1:],
                _blob(each.text),
            )
            for each in entries
        ]
        self._change("INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.waiting_documents += sum(each.label is None for each in entries)

    def update(self, entries: Collection[Entry], were_waiting: int) -> None:
        statement = (
            "UPDATE documents SET label = ?, inline_label = ?, learned_at = ? WHERE number = ?"
        )
        self._change(statement, [(*_labels(each), each.number) for each in entries])
        self.waiting_documents -= were_waiting

    def replace(self, entry: Entry) -> None:
        self._change("UPDATE documents SET label = ? WHERE number = ?", [(_REPLACED, entry.number)])
        if entry.label is None:
            self.waiting_documents -= 1

    def add_early_labels(self, labels: dict[str, str], now: float) -> None:
        self.drop_early_labels(labels)
        rows = [(now, _blob(id_), _blob(label)) for id_, label in labels.items()]
        self.waiting_labels += self._change("INSERT INTO early_labels VALUES (NULL, ?, ?, ?)", rows)

    def drop_early_labels(self, ids: Iterable[str]) -> None:
        rows = [(_blob(id_),) for id_ in ids]
        self.waiting_labels -= self._change("DELETE FROM early_labels WHERE id = ?", rows)

    def forget(self, id_: str, is_unlearned: bool) -> None:
        self.drop_early_labels([id_])
        row = [(_blob(id_),)]
        self.waiting_documents -= self._change(
            "DELETE FROM documents WHERE id = ? AND label IS NULL", row
        )
        self._change("DELETE FROM documents WHERE id = ?", row)
        self._change("INSERT OR REPLACE INTO forgotten VALUES (?, ?)", [(*row[0], is_unlearned)])
        if is_unlearned:
            self.note_unlearning(id_)

    def note_unlearning(self, id_: str | None) -> None:
        """Note that the kept versions may still hold a document."""
        self._begin()
        ledger_history.note_unlearning(self._database, None if id_ is None else _blob(id_))

    def expire(self, most: int, before: float) -> tuple[int, int]:
        """Drop the oldest rows. Return how many documents, and how many labels, waited in vain."""
        documents = labels = 0
        if cut := self._last_expired("documents", self.last_number - most, before):
            waiting = "SELECT count(*) FROM documents WHERE number <= ? AND label IS NULL"
            documents = self._value(waiting, cut)
            self._change("DELETE FROM documents WHERE number <= ?", [(cut,)])
        if (excess := self.waiting_labels - most) > 0:
            oldest = "SELECT number FROM early_labels ORDER BY number LIMIT ?"
            labels = self._change(
                f"DELETE FROM early_labels WHERE number IN ({oldest})", [(excess,)]
            )
        if cut := self._last_expired("early_labels", 0, before):
            labels += self._change("DELETE FROM early_labels WHERE number <= ?", [(cut,)])
        self.waiting_documents -= documents
        self.waiting_labels -= labels
        return documents, labels

    def _last_expired(self, table: str, up_to: int, before: float) -> int:
        last = 0
        for number, time in self._database.execute(f"SELECT number, time FROM {table} ORDER BY 1"):
            if number > up_to and time >= before:
                break
            last = number
        return last

    def _rows(self, table: str, columns: str, ids: Iterable[str]) -> Iterable[tuple[Any, ...]]:
        blobs = map(_blob, ids)
        while some := list(islice(blobs, _MOST_PARAMETERS)):
            query = f"SELECT id, {columns} FROM {table} WHERE id IN ({','.join('?' * len(some))})"
            for id_, *others in self._database.execute(query, some):
                yield _text(id_), *others

    def _value(self, query: str, *parameters: object) -> int:
        return int(self._database.execute(query, parameters).fetchone()[0])

    def _change(self, statement: str, rows: list[Any]) -> int:
        if not rows:
            return 0
        self._begin()
        return self._database.executemany(statement, rows).rowcount

    def _begin(self) -> None:
        if not self._database.in_transaction:
            self._database.execute("BEGIN")


def _labels(entry: Entry) -> tuple[Any, ...]:
    label, inline = entry.label, entry.inline_label
    return label and _blob(label), inline and _blob(inline), entry.learned_at


def _blob(text: str) -> bytes:
    """SQLite's own text cannot hold every string of Python's."""
    return text.encode(errors="surrogatepass")


def _text(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")
