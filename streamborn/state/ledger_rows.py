"""The layout of the ledger's tables, and how an entry becomes a row and comes back."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from streamborn.documents.document import (
    NO_MESSAGE,
    TEACHER,
    Document,
    Given,
    Mark,
    coarse,
    has_mark,
)
from streamborn.documents.labels import RESERVED_CHARACTER, tags_of
from streamborn.plugins import Label, Message, Prediction

BY_TEACHER = f"given_by = x'{TEACHER.encode().hex()}'"
SCHEMA = (
    """CREATE TABLE IF NOT EXISTS documents (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, id BLOB NOT NULL,
        label BLOB, inline_label BLOB, learned_at INTEGER,
        guess BLOB, probability REAL NOT NULL, reason TEXT, text BLOB NOT NULL,
        is_repeatable INTEGER NOT NULL, has_id INTEGER NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS documents_by_id ON documents (id)",
    """CREATE TABLE IF NOT EXISTS early_labels (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, id BLOB NOT NULL UNIQUE, label BLOB NOT NULL
    )""",
    "CREATE TABLE IF NOT EXISTS forgotten (id BLOB PRIMARY KEY, is_unlearned INTEGER NOT NULL)",
    # A row for each label that a kept document has had. `state/kept_labels.py` explains them.
    """CREATE TABLE IF NOT EXISTS labels (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT, superseded_by INTEGER,
        is_withdrawn INTEGER NOT NULL, given_by BLOB, given_at REAL, marks INTEGER NOT NULL,
        place INTEGER NOT NULL,
        number INTEGER NOT NULL, time REAL NOT NULL, id BLOB NOT NULL,
        label BLOB, inline_label BLOB, learned_at INTEGER,
        guess BLOB, probability REAL NOT NULL, reason TEXT, text BLOB NOT NULL,
        is_repeatable INTEGER NOT NULL, has_id INTEGER NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS labels_by_id ON labels (id)",
    "CREATE INDEX IF NOT EXISTS labels_by_document ON labels (number)",
    """CREATE INDEX IF NOT EXISTS current_labels ON labels (number, superseded_by, label)
        WHERE superseded_by IS NULL AND label IS NOT NULL""",
    f"""CREATE INDEX IF NOT EXISTS teachers_labels ON labels (length(text), substr(text, 1, 256))
        WHERE {BY_TEACHER}""",
    # What the model has lost since the checkpoint before the last, for `recover` to repeat.
    """CREATE TABLE IF NOT EXISTS taken_back (
        turn INTEGER PRIMARY KEY, taken_at INTEGER NOT NULL,
        number INTEGER NOT NULL, label BLOB NOT NULL, learned_at INTEGER NOT NULL
    )""",
)
COLUMNS = (
    "id, number, time, label, inline_label, learned_at, guess, probability, reason, is_repeatable, "
    "has_id, text"
)
# sqlite3 binds None and bytes several times more slowly than a str. So a missing value is bound as
# "", and the statement makes the NULLs and the blobs.
BLOB = "CAST(? AS BLOB)"
OPTIONAL = "nullif(?, '')"
LABEL = "CAST(nullif(?, '') AS BLOB)"
DOCUMENT = f"?, ?, {BLOB}, {LABEL}, {LABEL}, {OPTIONAL}, {LABEL}, ?, {OPTIONAL}, {BLOB}, ?, ?"
# The label of a row whose document came again with another text. A rollback can bring it back.
_REPLACED = b""
# No UTF-8 has this. It parts a text from its columns and vector, and a guess from its ranking.
_MORE = b"\xff"

Content = tuple[str, bytes | None, tuple[str, ...], dict[str, Any] | None]
"""A document's text and vector, and its columns as features and as values."""


class Entry(Struct, frozen=True, gc=False):
    """A kept document."""

    number: int  # in order of arrival; 0 for a kept label that waits for its document
    time: float  # of its arrival
    id: str
    label: Label | None
    inline_label: Label | None  # the one that came inside it
    learned_at: int | None  # how many labels the job had learned before this one
    prediction: Prediction  # as it was sent
    is_repeatable: bool  # whether a source can give the document again
    has_id: bool  # or else its id is its origin, which another document may have had or may get
    text: str
    vector: bytes | None = None
    columns: tuple[str, ...] = ()
    values: dict[str, Any] | None = None
    given: Given | None = None  # if its label is a kept one
    sequence: int = 0  # of its row among the kept labels, if it has one

    @property
    def is_kept(self) -> bool:
        return self.sequence > 0

    def answer(self) -> tuple[str, ...] | None:
        """Give its classes, which are none for "none of these", or None while it waits."""
        if self.label is None and not has_mark(self.given, Mark.NONE_OF_THESE):
            return None
        return tags_of(self.label)

    def document(self, label: Label | None = None, message: Message = NO_MESSAGE) -> Document:
        """Give its content, with its label or with a new one and the message that brought that."""
        label = label or self.label
        more = (self.vector, self.columns, None, self.values)
        return Document(self.id, self.text, label, True, message, *more)

    def is_copy_of(self, document: Document) -> bool:
        """Format 3 of the state folder kept only the coarse features of numbers."""
        has_its_columns = self.columns in (document.columns, coarse(document.columns))
        return has_its_columns and self.text == document.text and self.vector == document.vector


def columns_of(entries: Sequence[Entry]) -> list[Sequence[Any]]:
    """Give the values that `DOCUMENT` binds, column by column."""
    fields = list(zip(*map(astuple, entries), strict=True))
    numbers, times, ids, labels, inline_labels, learned_at, predictions = fields[:7]
    are_repeatable, have_ids, texts, *more = fields[7:13]
    guesses, probabilities, reasons, rankings, _ = zip(*map(astuple, predictions), strict=True)
    has_rankings = rankings.count(None) < len(rankings)
    has_more = any(map(any, more))
    return [
        numbers,
        times,
        to_blobs(ids),
        label_blobs(labels),
        label_blobs(inline_labels),
        _filled(learned_at),
        list(map(pack_guess, predictions)) if has_rankings else label_blobs(guesses),
        probabilities,
        _filled(reasons),
        list(map(pack_content, texts, *more)) if has_more else to_blobs(texts),
        list(map(int, are_repeatable)),
        list(map(int, have_ids)),
    ]


def entries_of(rows: Iterable[Any]) -> list[Entry]:
    """Each row has the `COLUMNS`."""
    return [
        Entry(
            number,
            time,
            to_text(id_),
            to_label(label),
            to_label(inline),
            at,
            unpack_guess(guess, p, reason),
            bool(repeats),
            bool(has_id),
            *unpack_content(text),
        )
        for id_, number, time, label, inline, at, guess, p, reason, repeats, has_id, text in rows
        if label != _REPLACED
    ]


def _filled(values: Sequence[Any]) -> Sequence[Any]:
    return ["" if each is None else each for each in values] if None in values else values


def label_blobs(labels: Sequence[Label | None]) -> Sequence[Any]:
    if tuple in map(type, labels):
        labels = list(map(pack_label, labels))
    return to_blobs(_filled(labels))


def pack_label(label: Label | None) -> str:
    return RESERVED_CHARACTER.join(label) if isinstance(label, tuple) else label or ""


def unpack_label(packed: str) -> Label | None:
    if RESERVED_CHARACTER in packed:
        return tuple(packed.split(RESERVED_CHARACTER))
    return packed or None


def to_label(blob: bytes | None) -> Label | None:
    return unpack_label(to_text(blob)) if blob else None


def to_blobs(texts: Sequence[str]) -> Sequence[Any]:
    """Leave the encoding to sqlite3, which is faster, unless a text has half a surrogate pair."""
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        return [each and to_blob(each) for each in texts]
    return texts


def to_blob(text: str) -> Any:
    """SQLite's own text cannot hold every string of Python's."""
    return bytearray(text, "utf-8", "surrogatepass")


def pack_content(
    text: str, vector: bytes | None, columns: tuple[str, ...], values: dict[str, Any] | None
) -> Any:
    if not (vector or columns):
        return to_blob(text)
    table: list[Any] = list(columns)
    if values:
        table.append(values)
    return to_blob(text) + _MORE + json.dumps(table, default=str).encode() + _MORE + (vector or b"")


def unpack_content(content: bytes) -> Content:
    if _MORE not in content:
        return to_text(content), None, (), None
    text, table, vector = content.split(_MORE, 2)
    columns = json.loads(table)
    values = None
    if columns and isinstance(columns[-1], dict):
        values = columns.pop()
    return to_text(text), vector or None, tuple(columns), values


def pack_guess(prediction: Prediction) -> Any:
    guess = to_blob(pack_label(prediction.label))
    if prediction.probabilities is not None:
        guess += _MORE + json.dumps([prediction.probabilities]).encode()
    return guess or ""


def best_guess(guess: bytes | None) -> Label | None:
    return to_label((guess or b"").partition(_MORE)[0])


def unpack_guess(guess: bytes | None, probability: float, reason: Any) -> Prediction:
    label, _, ranking = (guess or b"").partition(_MORE)
    probabilities = json.loads(ranking)[0] if ranking else None
    return Prediction(to_label(label), probability, reason, probabilities)


def to_text(blob: bytes) -> str:
    return blob.decode("utf-8", "surrogatepass")
