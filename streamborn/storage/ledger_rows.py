"""The layout of the ledger's tables, and how an entry becomes a row and comes back."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from streamborn.documents.answers import Ranked, ranked
from streamborn.documents.document import Document
from streamborn.plugins import Prediction

SCHEMA = (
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
COLUMNS = "number, label, inline_label, learned_at, guess, probability, reason, text"
# sqlite3 binds None and bytes several times more slowly than a str. So a missing value is bound as
# "", and the statement makes the NULLs and the blobs.
BLOB, OPTIONAL, LABEL = "CAST(? AS BLOB)", "nullif(?, '')", "CAST(nullif(?, '') AS BLOB)"
DOCUMENT = f"(?, ?, {BLOB}, {LABEL}, {LABEL}, {OPTIONAL}, {LABEL}, ?, {OPTIONAL}, {BLOB})"
# The label of a row whose document came again with another text. A rollback can bring it back.
_REPLACED = b""
# No UTF-8 has this. It parts a text from its columns and vector, and a guess from its ranking.
_MORE = b"\xff"


class Entry(Struct, frozen=True, gc=False):
    """A kept document."""

    number: int  # in order of arrival
    id: str
    label: str | None
    inline_label: str | None  # the one that came inside it
    learned_at: int | None  # how many labels the job had learned before this one
    prediction: Prediction  # as it was sent
    text: str
    vector: bytes | None = None
    columns: tuple[str, ...] = ()

    def document(self) -> Document:
        return Document(self.id, self.text, self.label, vector=self.vector, columns=self.columns)

    def is_copy_of(self, document: Document) -> bool:
        return (self.text, self.vector, self.columns) == (
            document.text,
            document.vector,
            document.columns,
        )


def columns_of(entries: Sequence[Entry], now: float) -> list[Sequence[Any]]:
    """Give the values that `DOCUMENT` binds, column by column."""
    fields = zip(*map(astuple, entries), strict=True)
    numbers, ids, labels, inline_labels, learned_at, predictions, texts, *more = fields
    guesses, probabilities, reasons = zip(*predictions, strict=True)
    label, inline, guess = (to_blobs(_filled(c)) for c in (labels, inline_labels, guesses))
    guess = list(map(pack_guess, predictions)) if type(predictions[0]) is Ranked else guess
    columns = [numbers, [now] * len(ids), to_blobs(ids), label, inline, _filled(learned_at)]
    contents = list(map(pack_content, texts, *more)) if any(map(any, more)) else to_blobs(texts)
    return [*columns, guess, probabilities, _filled(reasons), contents]


def entries_of(rows: Iterable[Any]) -> list[Entry]:
    return [
        Entry(
            number,
            to_text(id_),
            label and to_text(label),
            inline and to_text(inline),
            learned_at,
            unpack_guess(guess, probability, reason),
            *_unpack_content(text),
        )
        for id_, number, label, inline, learned_at, guess, probability, reason, text in rows
        if label != _REPLACED
    ]


def _filled(values: Sequence[Any]) -> Sequence[Any]:
    return ["" if each is None else each for each in values] if None in values else values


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


def pack_content(text: str, vector: bytes | None, columns: tuple[str, ...]) -> Any:
    if not (vector or columns):
        return to_blob(text)
    return to_blob(text) + _MORE + json.dumps(columns).encode() + _MORE + (vector or b"")


def _unpack_content(content: bytes) -> tuple[str, bytes | None, tuple[str, ...]]:
    if _MORE not in content:
        return to_text(content), None, ()
    text, columns, vector = content.split(_MORE, 2)
    return to_text(text), vector or None, tuple(json.loads(columns))


def pack_guess(prediction: Prediction) -> Any:
    guess = to_blob(prediction.label or "")
    if isinstance(prediction, Ranked):
        guess += _MORE + json.dumps([prediction.probabilities, prediction.is_set]).encode()
    return guess or ""


def best_guess(guess: bytes | None) -> str | None:
    return to_text((guess or b"").partition(_MORE)[0]) or None


def unpack_guess(guess: bytes | None, probability: float, reason: Any) -> Prediction:
    label, _, more = (guess or b"").partition(_MORE)
    prediction = Prediction(to_text(label) or None, probability, reason)
    return ranked(prediction, *json.loads(more)) if more else prediction


def to_text(blob: bytes) -> str:
    return blob.decode("utf-8", "surrogatepass")
