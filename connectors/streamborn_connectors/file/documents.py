"""A folder of text files, in which each file is a document and each subfolder a class."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.plugins import Message, SettingsError, Span, Splits
from streamborn_connectors.codecs import TextCodec
from streamborn_connectors.file.content import BUFFER_BYTES, opened
from streamborn_connectors.file.decoding import Decoder
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.layout import OneALine, Table
from streamborn_connectors.file.lines import Lines
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.ranges import rewritten
from streamborn_connectors.file.reader import BatchingReader, Sized
from streamborn_connectors.file.records import look_at
from streamborn_connectors.oversize import too_long

_log = logging.getLogger(__name__)


class TextFile(NamedTuple):
    path: str
    name: str
    label: str | None


def as_documents(folder: Path, files: list[Path], dialect: Dialect) -> list[TextFile] | None:
    """List a folder's text files as documents, unless they hold records, as a CSV in .txt does."""
    nested = [each for each in files if each.parent != folder]
    first = (nested or files)[0]
    with reading(shown(first)), first.open("rb", BUFFER_BYTES) as file:
        layout = look_at(Lines(file, shown(first), dialect))[0] if first.stat().st_size else None
    is_prose = isinstance(layout, OneALine) and isinstance(layout.codec, TextCodec)
    is_table_by_chance = isinstance(layout, Table) and nested and not layout.is_sure
    if dialect.codec or not (layout is None or is_prose or is_table_by_chance):
        return None
    if deeper := [each for each in nested if each.parent.parent != folder]:
        raise SettingsError(
            f"{shown(deeper[0])} is more than one folder deep, so its class is unclear. Name the "
            "folder whose subfolders are the classes."
        )
    documents = [
        TextFile(
            str(each.absolute()), shown(each), shown(Path(each.parent.name)) if nested else None
        )
        for each in nested or files
    ]
    # A model that learns from its mistakes does badly on one class after another.
    return sorted(documents, key=lambda each: _digest(each.label, Path(each.name).name.encode()))


class DocumentReader(BatchingReader):
    """Its position lists each file that was read, with a hash of its class and content."""

    def __init__(self, documents: list[TextFile], dialect: Dialect, position: Any) -> None:
        self._documents, self._dialect, self._start = documents, dialect, position or {"ranges": []}
        self._known: dict[str, str] = dict(self._start.get("documents", {}))
        self._done = 0
        super().__init__(self._read())

    def position(self) -> Any:
        return self._start | {"documents": dict(self._known)}

    def progress(self) -> float:
        return self._done / len(self._documents)

    def split(self, workers: int) -> Splits:
        unread = [document for document, _ in self._unread()]
        size = max(1, math.ceil(len(unread) / workers))
        pieces = [{"documents": unread[at : at + size]} for at in range(0, len(unread), size)]
        return Splits(Span(self._start, self.position()), pieces)

    def _read(self) -> Generator[Sized]:
        for document, data in self._unread():
            yield self._message(document, data), len(data)

    def _unread(self) -> Iterator[tuple[TextFile, bytes]]:
        names = {each.name for each in self._documents}
        elsewhere = Counter(digest for name, digest in self._known.items() if name not in names)
        skipped = 0
        for document in self._documents:
            self._done += 1
            with reading(document.name), opened(Path(document.path), self._dialect) as content:
                data = content.read(self._dialect.max_record_bytes + 1)
            digest, before = _digest(document.label, data), self._known.get(document.name)
            if before not in (None, digest):
                raise rewritten(document.name)
            self._known[document.name] = digest
            if before or elsewhere[digest] > 0:  # such as in a folder that has been renamed
                elsewhere[digest] -= not before
                skipped += 1
            else:
                yield document, data
        if skipped:
            _log.info("Skipping %s text files: already read.", f"{skipped:,}")

    def _message(self, document: TextFile, data: bytes) -> Message:
        if len(data) > self._dialect.max_record_bytes:
            return too_long(data, document.name, self._dialect.max_record_bytes)
        try:
            text = Decoder(None, data, self._dialect.encoding).text(data).removeprefix("\ufeff")
        except ValueError as error:
            return Message(data, document.name, error=str(error))
        return Message({"text": text, "label": document.label}, document.name)


def _digest(label: str | None, data: bytes) -> str:
    return hashlib.sha256(f"{label}/".encode() + data).hexdigest()[:24]
