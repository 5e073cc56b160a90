"""The documents that a job keeps, the labels that came before theirs, and the forgotten ids.

Its changes gather in one transaction, which the next checkpoint commits.
"""

import sqlite3
from array import array
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn.documents.document import CONTENT_ID, Document
from streamborn.plugins import ClassEdit, Label, Prediction
from streamborn.state import ledger_edits, ledger_history
from streamborn.state.kept_labels import KeptLabels
from streamborn.state.ledger_rows import (
    BLOB,
    BY_TEACHER,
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
    pack_guess,
    pack_label,
    to_blob,
    to_blobs,
    to_label,
    to_text,
)
from streamborn.state.transaction import Transaction, among

_BATCHES_IN_MEMORY = 4
_PAGE = 2000  # documents
_IS_CURRENT = "superseded_by IS NULL AND label IS NOT NULL"
IS_NOT_KEPT = "NOT EXISTS (SELECT 1 FROM labels WHERE labels.number = documents.number)"
_IS_THE_TEACHERS = f"""EXISTS (SELECT 1 FROM labels
    WHERE labels.number = documents.number AND superseded_by IS NULL AND {BY_TEACHER})"""
_LABELLED = f"""
    SELECT number AS key, label, learned_at FROM documents WHERE length(label) AND {IS_NOT_KEPT}
    UNION ALL SELECT -sequence, label, learned_at FROM labels WHERE {_IS_CURRENT} AND number > 0"""


class Expired(NamedTuple):
    """What has left the ledger."""

    has_dropped: bool
    unlabelled_documents: int
    early_labels: int


class Ledger:
    """The newest documents, early labels and forgotten ids, and the `kept_labels` of any age.

    A document with a kept label is in both while it is new. Whoever changes one changes the other.
    """

    def __init__(self, database: sqlite3.Connection, last_turn: int = 0) -> None:
        database.executescript(f"BEGIN; {'; '.join(SCHEMA)}; COMMIT")
        self._database = database
        self._transaction = Transaction(database)
        self._change = self._transaction.change
        self._value = self._transaction.value
        self.kept_labels = KeptLabels(self._transaction)
        # A label often comes soon after its document. Then the row is written once, and never read.
        self._recent: dict[str, Entry] = {}
        self._batches: deque[list[str]] = deque()  # the ids of each
        self._has_expired = False  # since the last commit
        self.last_number = max(
            self._value("SELECT ifnull(max(number), 0) FROM documents"),
            self._value("SELECT ifnull(max(number), 0) FROM labels"),
            ledger_history.last_marked_document(database),
        )
        self.needs_vacuum = False
        self.last_turn = last_turn  # counts what was taken back
        self._count_waiting()

    def _count_waiting(self) -> None:
        self.waiting_documents = self._value("SELECT count(*) FROM documents WHERE label IS NULL")
        self.waiting_labels = self._value("SELECT count(*) FROM early_labels")
        self._labelled: int | None = None  # among the newest documents, once they are counted

    def _note_labelled(self, count: int) -> None:
        if self._labelled is not None:
            self._labelled += count

    # Reading

    def entries(self, ids: Collection[str]) -> dict[str, list[Entry]]:
        """An id has several if it came with a label several times, in a job without `dedupe`."""
        found = self.newest_entries(ids)
        for kept in self.kept_labels.current(ids):
            others = [each for each in found.get(kept.id, ()) if each.number != kept.number]
            found[kept.id] = sorted([*others, kept], key=attrgetter("number"))
        return found

    def newest_entries(self, ids: Collection[str]) -> dict[str, list[Entry]]:
        """As `entries`, but with no regard to the kept labels."""
        found: dict[str, list[Entry]] = {}
        for entry in entries_of(self._rows("documents", COLUMNS, ids)):
            found.setdefault(entry.id, []).append(entry)
        for id_ in self._recent.keys() & ids:
            found.setdefault(id_, []).append(self._recent[id_])
        return found

    def entries_to_label(self, ids: Collection[str]) -> dict[str, list[Entry]]:
        """As `entries`, but where the newest waits for a label, older ones may be left out."""
        if self.kept_labels.last_sequence:
            return self.entries(ids)
        recent = filter(None, map(self._recent.get, ids))
        found = {each.id: [each] for each in recent if each.label is None}
        return found | self.entries([each for each in ids if each not in found])

    def select(self, query: str, *parameters: object) -> list[Any]:
        """Run a query that needs all the documents to be in their table."""
        self.write_out()
        return self._database.execute(query, parameters).fetchall()

    def first_number(self) -> int:
        query = "SELECT ifnull(min(number), ?) FROM documents"
        return int(self.select(query, self.last_number + 1)[0][0])

    def labelled(self, learned_since: int | None = None) -> Iterator[list[Entry]]:
        """Yield pages of all labelled documents, in the order in which they were learned.

        The ledger may change between two pages.
        """
        self.write_out()
        query = f"SELECT key FROM ({_LABELLED}) WHERE ?1 IS NULL OR learned_at >= ?1 "
        rows = self._database.execute(query + "ORDER BY learned_at, abs(key)", [learned_since])
        keys = array("q", (key for (key,) in rows))
        for start in range(0, len(keys), _PAGE):
            page = keys[start : start + _PAGE]
            numbers = ",".join(str(key) for key in page if key > 0)
            query = f"SELECT {COLUMNS} FROM documents WHERE length(label) AND number IN ({numbers})"
            found = {each.number: each for each in entries_of(self._database.execute(query))}
            kept = self.kept_labels.at([-key for key in page if key < 0])
            found |= {-each.sequence: each for each in kept}
            yield [found[key] for key in page if key in found]

    def unlabelled(self) -> Iterator[list[Entry]]:
        """Yield pages of the documents that wait for a label. The ledger may change in between."""
        self.write_out()
        query = f"""SELECT {COLUMNS} FROM documents WHERE number > ? AND label IS NULL
            ORDER BY number LIMIT {_PAGE}"""
        page = entries_of(self._database.execute(query, [0]))
        while page:
            yield page
            page = entries_of(self._database.execute(query, [page[-1].number]))

    def without_own_labels(self) -> Iterator[tuple[int, str, Prediction, Label | None, int]]:
        """Yield the number, id, best guess, label and `learned_at` of those that brought none.

        A teacher's label counts as none here, and in `labelled_late`.
        """
        query = f"""SELECT number, id, guess, reason,
            CASE WHEN label IS NOT NULL AND NOT {_IS_THE_TEACHERS} THEN label END,
            ifnull(learned_at, 0) FROM documents
            WHERE inline_label IS NULL AND label IS NOT x'' ORDER BY number"""
        for number, id_, guess, reason, label, learned_at in self._database.execute(query):
            prediction = Prediction(best_guess(guess), 0, reason)
            yield number, to_text(id_), prediction, to_label(label), learned_at

    def labelled_late(self, after: int, most: int) -> list[Entry]:
        """Give the newest documents that follow a number, and whose label came apart from them."""
        query = f"""SELECT {COLUMNS} FROM documents
            WHERE number > ? AND length(label) AND inline_label IS NULL AND NOT {_IS_THE_TEACHERS}
            ORDER BY number DESC LIMIT ?"""
        return entries_of(self._database.execute(query, [after, most]))

    def count_labelled(self) -> int:
        older = self.kept_labels.count(last_number=self.first_number() - 1)
        if self._labelled is None:
            self._labelled = self._value("SELECT count(*) FROM documents WHERE length(label)")
        return older + self._labelled

    def label_counts(self) -> Counter[Label | None]:
        self.write_out()
        rows = self._database.execute(f"SELECT label, count(*) FROM ({_LABELLED}) GROUP BY label")
        return Counter({to_label(label): count for label, count in rows})

    def id_of(self, document: Document) -> str | None:
        """Find a document by its content, which takes a pass over them all."""
        self.write_out()
        text = to_blob(document.text)
        for table in ("documents", "labels"):
            query = f"SELECT {COLUMNS} FROM {table} WHERE ?1 = x'' OR substr(text, 1, ?2) = ?1"
            for row in self._database.execute(query, [text, len(text)]):
                if any(each.is_copy_of(document) for each in entries_of([row])):
                    return to_text(row[0])
        return None

    def early_labels(self, ids: Collection[str]) -> dict[str, Label | None]:
        """Give those that a source has sent. The others are among the kept labels."""
        rows = self._rows("early_labels", "id, label", ids if self.waiting_labels else ())
        return {to_text(id_): to_label(label) for id_, label in rows}

    def forgotten(self, ids: Collection[str]) -> dict[str, bool]:
        """Also say of each whether its document was found, and so taken out of the model."""
        is_empty = not self._value("SELECT EXISTS (SELECT 1 FROM forgotten)")
        rows = self._rows("forgotten", "id, is_unlearned", () if is_empty else ids)
        return {to_text(id_): is_unlearned for id_, is_unlearned in rows}

    def lists_contents(self) -> bool:
        """Tell whether a document with no id has been forgotten."""
        query = "SELECT EXISTS (SELECT 1 FROM forgotten WHERE id BETWEEN ? AND ?)"
        return bool(self._value(query, to_blob(CONTENT_ID), to_blob(f"{CONTENT_ID}~")))

    def taken_back_since(self, turn: int) -> list[tuple[int, Entry]]:
        """List what was taken back, each after the count of labels that were learned by then."""
        found = []
        query = "SELECT taken_at, number, label, learned_at FROM taken_back WHERE turn > ?"
        for taken_at, number, label, learned_at in self._database.execute(query, [turn]).fetchall():
            copies = f"""SELECT {COLUMNS} FROM documents WHERE number = ?1
                UNION ALL SELECT {COLUMNS} FROM labels WHERE number = ?1"""
            row = self._database.execute(copies, [number]).fetchone()
            if row:  # or else it has expired
                [entry] = entries_of([(*row[:3], label, *row[4:])])
                found.append((taken_at, replace(entry, learned_at=learned_at)))
        return found

    # Changing

    def add(self, entries: list[Entry]) -> None:
        ids = [each.id for each in entries]
        self.write_out(keep=_BATCHES_IN_MEMORY if self._recent.keys().isdisjoint(ids) else 0)
        if ids:
            self._recent.update(zip(ids, entries, strict=True))
            self._batches.append(ids)
            waiting = [each.label for each in entries].count(None)
            self.waiting_documents += waiting
            self._note_labelled(len(entries) - waiting)

    def write_out(self, keep: int = 0) -> None:
        """Insert all but so many of the newest batches."""
        while len(self._batches) > keep:
            entries = list(map(self._recent.pop, self._batches.popleft()))
            self._transaction.insert("documents", DOCUMENT, columns_of(entries))

    def relabel(self, changes: Sequence[tuple[Entry, Any, int | None]]) -> None:
        """Give each entry a label, and the count of labels that had been learned before it."""
        waiting = self.waiting_documents
        first_labels = []
        corrections = []
        for entry, label, at in changes:
            recent = self._recent.get(entry.id)
            if recent and recent.number == entry.number:
                self._recent[entry.id] = replace(recent, label=label, learned_at=at)
                self.waiting_documents -= entry.label is None
                continue
            row = (to_blob(pack_label(label)), "" if at is None else at, entry.number)
            if entry.label is None:
                first_labels.append(row)
            else:
                corrections.append(row)
        statement = f"UPDATE documents SET label = ?, learned_at = {OPTIONAL} WHERE number = ?"
        self.waiting_documents -= self._change(statement, first_labels)
        self._change(statement, corrections)
        self._note_labelled(waiting - self.waiting_documents)

    def unlabel(self, entry: Entry) -> None:
        self.write_out()
        statement = "UPDATE documents SET label = NULL, learned_at = NULL WHERE number = ?"
        count = self._change(statement, [(entry.number,)])
        self.waiting_documents += count
        self._note_labelled(-count)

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
        for table in ("documents", "labels"):
            statement = f"UPDATE {table} SET inline_label = ? WHERE number = ?"
            self._change(statement, [(to_blob(pack_label(label)), entry.number)])

    def note_taken_back(self, entry: Entry, learned: int) -> None:
        self.last_turn += 1
        label = to_blob(pack_label(entry.label))
        row = (self.last_turn, learned, entry.number, label, entry.learned_at)
        self._change("INSERT OR REPLACE INTO taken_back VALUES (?, ?, ?, ?, ?)", [row])

    def replace(self, entry: Entry) -> None:
        self.write_out()
        self.relabel([(entry, "", None)])
        self._labelled = None

    def edit_classes(self, edit: ClassEdit) -> None:
        self.write_out()
        ledger_edits.edit_classes(self._transaction, edit)

    def add_early_labels(self, labels: dict[str, Label], now: float) -> None:
        self.drop_early_labels(labels)
        columns = [[now] * len(labels), to_blobs([*labels]), label_blobs([*labels.values()])]
        self._transaction.insert("early_labels", f"NULL, ?, {BLOB}, {BLOB}", columns)
        self.waiting_labels += len(labels)

    def drop_early_labels(self, ids: Iterable[str]) -> None:
        for condition, some in among(ids if self.waiting_labels else ()):
            self.waiting_labels -= self._change(
                f"DELETE FROM early_labels WHERE {condition}", [some]
            )

    def forget(self, id_: str, is_unlearned: bool, names: Collection[str] = ()) -> None:
        """Erase an id and list it. An origin comes round again, so it has other `names`."""
        self.write_out()
        self.drop_early_labels([id_])
        row = [(to_blob(id_),)]
        self.waiting_documents -= self._change(
            "DELETE FROM documents WHERE id = ? AND label IS NULL", row
        )
        self._change("DELETE FROM documents WHERE id = ?", row)
        self._labelled = None
        self.kept_labels.forget(id_)
        listed = [(to_blob(name), is_unlearned) for name in names or [id_]]
        self._change("INSERT OR REPLACE INTO forgotten VALUES (?, ?)", listed)

    def note_unlearning(self, id_: str | None) -> None:
        """Mark the versions that may hold a document. Call this before its rows are deleted."""
        self._transaction.begin()
        ledger_history.note_unlearning(self._database, None if id_ is None else to_blob(id_))

    def expire(self, most: int, before: float, has_deadline: bool) -> Expired:
        """Drop the oldest rows. Kept labels go too, if the time is a deadline for all."""
        documents = labels = 0
        first = next(iter(self._recent.values()), None)
        if first and (first.number <= self.last_number - most or first.time < before):
            self.write_out()
        has_expired = False
        cut = self._transaction.last_expired("documents", self.last_number - most, before)
        if cut:
            waiting = "SELECT count(*) FROM documents WHERE number <= ? AND label IS NULL"
            documents = self._value(waiting, cut)
            self._change("DELETE FROM documents WHERE number <= ?", [(cut,)])
            self._labelled = None
            has_expired = True
        if has_deadline and self.kept_labels.expire(before):
            self.needs_vacuum = True  # their rows lie anywhere in the table
            has_expired = True
        excess = self.waiting_labels - most
        if excess > 0:
            oldest = "SELECT number FROM early_labels ORDER BY number LIMIT ?"
            labels = self._change(
                f"DELETE FROM early_labels WHERE number IN ({oldest})", [(excess,)]
            )
        cut = self._transaction.last_expired("early_labels", 0, before)
        if cut:
            labels += self._change("DELETE FROM early_labels WHERE number <= ?", [(cut,)])
        self.waiting_documents -= documents
        self.waiting_labels -= labels
        self._has_expired |= has_expired
        return Expired(has_expired or labels > 0, documents, labels)

    # After a rebuild

    def note_rebuild(self) -> None:
        """The new model has learned no forgotten document, but the versions before it may have."""
        query = "SELECT id FROM forgotten WHERE NOT is_unlearned"
        for (id_,) in self._database.execute(query).fetchall():
            self.note_unlearning(to_text(id_))
        self._change("UPDATE forgotten SET is_unlearned = 1 WHERE NOT is_unlearned", [()])

    def disown_all_but(self, rebuilt: "Ledger | None") -> None:
        """Count a source's documents as never learned, unless the rebuild has found them again."""
        for page in self.labelled():
            of_sources = [each for each in page if not each.is_kept]
            found = rebuilt.entries([each.id for each in of_sources]) if rebuilt else {}
            self.relabel([(each, each.label, None) for each in of_sources if each.id not in found])

    def adopt(self, rebuilt: "Ledger") -> None:
        """Replace what the sources gave by what they give now. Other open documents stay."""
        self.write_out()
        rebuilt.write_out()
        self._change(f"DELETE FROM documents WHERE label IS NOT NULL AND {IS_NOT_KEPT}", [()])
        outdated = f"DELETE FROM documents WHERE id = ? AND number <= ? AND {IS_NOT_KEPT}"
        old_last = self.last_number
        rows = rebuilt._database.execute("SELECT * FROM documents ORDER BY number")
        for page in iter(lambda: rows.fetchmany(_PAGE), []):
            self._change(outdated, [(id_, old_last) for _, _, id_, *_ in page])
            numbered = [(n, *row[1:]) for n, row in enumerate(page, self.last_number + 1)]
            self._change(f"INSERT INTO documents VALUES ({','.join('?' * len(page[0]))})", numbered)
            self.last_number += len(page)
        self._change("DELETE FROM early_labels", [()])
        early = rebuilt._database.execute("SELECT * FROM early_labels").fetchall()
        self._change("INSERT INTO early_labels VALUES (?, ?, ?, ?)", early)
        self._has_expired = True
        self._count_waiting()

    # Checkpoints

    def prepare_commit(self, needless_turn: int) -> bool:
        """Drop what was taken back up to a turn. Return whether texts have expired meanwhile."""
        self.write_out()
        self._change("DELETE FROM taken_back WHERE turn <= ?", [(needless_turn,)])
        has_expired = self._has_expired
        self._has_expired = False
        if has_expired:
            self._transaction.rewrite_oldest_rows("documents")
        return has_expired

    def mark(self) -> None:
        """Note how it stands now, for a checkpoint that will be committed later."""
        self.write_out()
        self._transaction.mark()

    @contextmanager
    def as_marked(self) -> Iterator[None]:
        batches = self._batches
        self._batches = deque()
        has_expired = self._has_expired  # perhaps after the mark, and so for the next commit too
        with self._transaction.as_marked():
            yield
        self._batches = batches
        self._has_expired = has_expired

    def _rows(self, table: str, columns: str, ids: Iterable[str]) -> list[Any]:
        return self._transaction.rows_with_ids(f"SELECT {columns} FROM {table} WHERE ", ids)
