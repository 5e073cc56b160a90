"""A folder of text files, in which each file is a document and each subfolder a class."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.plugins import (
    Message,
    SettingsError,
    SourceError,
    Span,
    Splits,
    read_mail,
)
from streamborn_connectors.codecs import MailCodec, TextCodec
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.catalog import suffix_of
from streamborn_connectors.file.formats.content import BUFFER_BYTES, content_of
from streamborn_connectors.file.formats.decoding import Decoder, announce, encoding_of
from streamborn_connectors.file.formats.layout import Mails, OneALine, Table, mails_in
from streamborn_connectors.file.formats.lines import Lines
from streamborn_connectors.file.formats.mbox import has_several_mails, mails
from streamborn_connectors.file.formats.pages import PAGE_SUFFIXES, text_of_page
from streamborn_connectors.file.formats.records import look_at
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.positions.ranges import rewritten
from streamborn_connectors.file.reader import BatchingReader, Sized
from streamborn_connectors.oversize import too_long

HASH_LENGTH = 24
_SAMPLED_FILES = 15
MOST_FILES = 300_000  # a model file's header holds 100 MB
_log = logging.getLogger(__name__)


class TextFile(NamedTuple):
    """A file that is one document."""

    path: str
    name: str
    label: str | None


def as_documents(
    folder: Path, files: list[Path], dialect: Dialect, position: Any
) -> list[TextFile] | None:
    """List a folder's text files as documents, unless they hold records, as a CSV in .txt does."""
    nested = [each for each in files if each.parent != folder]
    if (position or {}).get("documents", {}).keys().isdisjoint(map(shown, files)):
        sample = (nested or files)[:: 1 + len(nested or files) // _SAMPLED_FILES]
        with_records = sum(_holds_records(each, dialect, bool(nested)) for each in sample)
        is_of_lines = dialect.codec and not isinstance(dialect.codec, MailCodec)
        if is_of_lines or with_records > len(sample) / 2:
            return None
    if len(files) > MOST_FILES:
        raise SettingsError(
            f"{shown(folder)} has more than {MOST_FILES:,} text files, which is more than a model "
            "can list; put them into one file of JSON Lines"
        )
    deeper = [each for each in nested if each.parent.parent != folder]
    if deeper:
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
    return sorted(
        documents, key=lambda each: hash_of(f"{each.label}/{Path(each.name).name}".encode())
    )


def _holds_records(path: Path, dialect: Dialect, is_in_a_class: bool) -> bool:
    with reading(shown(path)), path.open("rb", BUFFER_BYTES) as file:
        lines = Lines(file, shown(path), dialect)
        if suffix_of(path.name) in PAGE_SUFFIXES:
            return False
        layout = look_at(lines)[0]
        if isinstance(layout, Mails):
            return layout.is_mbox and len(list(islice(mails(lines, is_mbox=True), 2))) > 1
        if not lines.sample():
            return False
    if isinstance(layout, Table):
        return layout.is_sure or not is_in_a_class
    return not (isinstance(layout, OneALine) and isinstance(layout.codec, TextCodec))


class DocumentReader(BatchingReader):
    """Its position lists each file that was read, with the hash of its content and its class."""

    def __init__(self, documents: list[TextFile], dialect: Dialect, position: Any) -> None:
        self._documents = documents
        self._dialect = dialect
        self._start = position or {"ranges": []}
        self._known: dict[str, str] = dict(self._start.get("documents", {}))
        self._done = 0
        self._said = {"utf-8", dialect.encoding}  # each other encoding is announced once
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
            yield [self._message(document, data)], len(data)

    def _unread(self) -> Iterator[tuple[TextFile, bytes]]:
        names = {each.name for each in self._documents}
        elsewhere = Counter(digest for name, digest in self._known.items() if name not in names)
        gone = {
            (Path(name).name, digest[:HASH_LENGTH]): name
            for name, digest in self._known.items()
            if name not in names and not Path(name).exists()
        }
        skipped = 0
        for document in self._documents:
            self._done += 1
            data = content_in(Path(document.path), document.name, self._dialect)
            hashed = hash_of(data)
            before = self._known.get(document.name)
            digest = hashed + (document.label or "")
            if before not in (None, digest):
                raise rewritten(document.name)
            was = None if before else gone.get((Path(document.name).name, hashed))
            if was and self._known[was] != digest and not elsewhere[digest]:
                raise SourceError(
                    f"{document.name} was read as {was}, and would count in two classes"
                )
            self._known[document.name] = digest
            if before or elsewhere[digest] > 0:  # such as in a folder that has been renamed
                elsewhere[digest] -= not before
                skipped += 1
            else:
                yield document, data
        if skipped:
            _log.info("Skipping %s text files: already read.", f"{skipped:,}")

    def _message(self, document: TextFile, data: bytes) -> Message:
        name = document.name
        if mails_in(name, data.lstrip(), self._dialect):
            if has_several_mails(data):
                _log.warning("%s looks like an mbox, but is read as one mail.", name)
            mail = read_mail(data)
            mail["label"] = document.label
            return Message(mail, name)
        if len(data) > self._dialect.max_record_bytes:
            return too_long(Message(data, name), self._dialect.max_record_bytes)
        try:
            return Message({"text": self._text(name, data), "label": document.label}, name)
        except ValueError as error:
            return Message(data, name, error=str(error))

    def _text(self, name: str, data: bytes) -> str:
        encoding = encoding_of(data, self._dialect.encoding)
        if encoding not in self._said:
            self._said.add(encoding)
            announce(name, encoding)
        text = Decoder(encoding).text(data).removeprefix("\ufeff")
        return text_of_page(text) if suffix_of(name) in PAGE_SUFFIXES else text


def content_in(path: Path, name: str, dialect: Dialect) -> bytes:
    with reading(name), path.open("rb", BUFFER_BYTES) as file:
        return bytes(content_of(file, dialect).read(dialect.max_record_bytes + 1))


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:HASH_LENGTH]
