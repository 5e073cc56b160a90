"""What a journal holds, and how its bytes are cut into blocks that can be told from damage."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from streamborn.documents.document import Document, Given, Kind
from streamborn.plugins import Label, Message
from streamborn.state.ledger_rows import unpack_label

_HEAD = struct.Struct(">II")  # a block's length and CRC-32


class SavedRecord(Struct, frozen=True, array_like=True, gc=False):
    """A document, a label or an undo that came over HTTP and was accepted."""

    id: str | int
    text: str
    label: Label | None
    vector: bytes | None
    columns: tuple[str, ...]
    kept: dict[str, Any] | None = None
    values: dict[str, Any] | None = None
    given: Given | None = None

    @staticmethod
    def of(document: Document) -> "SavedRecord":
        d = document
        return SavedRecord(d.id, d.text, d.label, d.vector, d.columns, d.kept, d.values, d.given)

    def document(self) -> Document:
        message = Message(None, str(self.id))
        more = (self.vector, self.columns, self.kept, self.values, self.given)
        return Document(self.id, self.text, self.label, True, message, *more)


class Received(Struct, frozen=True, tag="received", omit_defaults=True):
    """Records that came over HTTP. No source can give them again, so they are here whole."""

    kind: Kind
    records: list[SavedRecord]
    continues: bool = False  # the batch of the step before


class Run(Struct, frozen=True, array_like=True):
    """Consecutive messages of one file or partition."""

    part: str
    count: int
    checksum: int  # of the first and the last, since a rotation gives a file's name to another


class Read(Struct, frozen=True, tag="read"):
    """A batch from a source, which can give it again."""

    kind: Kind
    runs: list[Run]


class Expiry(Struct, frozen=True, tag="expiry"):
    """The ledger has dropped what was too much, and what came before this time."""

    before: float


Step = Received | Read | Expiry


class Damage(NamedTuple):
    """Bytes that were once written whole, and can no longer be read."""

    offset: int
    length: int


def block_of(step: Step) -> bytes:
    content = msgspec.json.encode(step)
    return _HEAD.pack(len(content), zlib.crc32(content)) + content


def steps_in(data: bytes, offset: int) -> Iterator[Step | Damage]:
    """Yield every whole step. A torn last write was never acknowledged, and is no damage."""
    while offset + _HEAD.size <= len(data):
        start = offset + _HEAD.size
        length, checksum = _HEAD.unpack_from(data, offset)
        is_whole = _is_block(data, offset)
        stop = start + length if is_whole else _next_block(data, offset + 1)
        if is_whole or (start < stop and zlib.crc32(data[start:stop]) == checksum):
            yield from _decoded(data[start:stop])  # at most its length is damaged
        elif stop < len(data) or (length and start + length <= len(data) and data[-1]):
            yield Damage(offset, stop - offset)
        offset = stop


def _is_block(data: bytes, offset: int) -> bool:
    start = offset + _HEAD.size
    length, checksum = _HEAD.unpack_from(data, offset)
    fits = 0 < length <= len(data) - start
    return bool(fits and zlib.crc32(memoryview(data)[start : start + length]) == checksum)


def _next_block(data: bytes, first: int) -> int:
    offsets = range(first, len(data) - _HEAD.size)
    return next((offset for offset in offsets if _is_block(data, offset)), len(data))


def _decoded(content: bytes) -> list[Step]:
    if content.startswith(b"{"):
        return [msgspec.json.decode(content, type=Step)]
    return [_from_format_1(*entry) for entry in msgspec.msgpack.decode(content)]


def _from_format_1(step: str, rows: list[Any]) -> Received:
    """That had lists of steps in MessagePack. A label with a text was a `keep` and a `label`."""
    kind = {
        "predict": Kind.QUESTION,
        "keep": Kind.DOCUMENT,
        "label": Kind.POSTED_LABEL,
        "unlabel": Kind.UNDO,
    }[step]
    if kind is Kind.POSTED_LABEL:
        records = [
            SavedRecord(id_, "", unpack_label(label), None, ()) for id_, _, label, _, _ in rows
        ]
    else:
        records = [
            SavedRecord(id_, text, None, vector, tuple(columns))
            for id_, text, _, vector, columns in rows
        ]
    return Received(kind, records)
