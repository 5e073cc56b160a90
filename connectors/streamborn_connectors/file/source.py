"""The `file` source."""

import io
import logging
import threading
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from streamborn.plugins import Message, Reader, SettingsError, Source, Span, Splits, field_key
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.folders import DocumentReader, TextFile, as_documents
from streamborn_connectors.file.follow.follower import Follower
from streamborn_connectors.file.formats.catalog import suffix_of
from streamborn_connectors.file.formats.content import BUFFER_BYTES
from streamborn_connectors.file.formats.decoding import checked_encoding
from streamborn_connectors.file.formats.lines import Lines
from streamborn_connectors.file.formats.pages import PAGE_SUFFIXES
from streamborn_connectors.file.formats.records import read_records
from streamborn_connectors.file.maildir import MaildirReader, is_maildir, mail_files
from streamborn_connectors.file.paths import expand, is_text, shown
from streamborn_connectors.file.pieces import PieceReader, split_files
from streamborn_connectors.file.positions.ranges import Ranges
from streamborn_connectors.file.positions.spans import joined, overlap
from streamborn_connectors.file.reader import FileReader
from streamborn_connectors.file.recognizer import FileRecognizer
from streamborn_connectors.file.repeats import RepeatMarker
from streamborn_connectors.oversize import MaxRecordBytes
from streamborn_connectors.pump import Pipe, PumpedReader

_log = logging.getLogger(__name__)


class StreamSource(Source):
    """A source of anything that a file can hold."""

    encoding: Annotated[str, AfterValidator(checked_encoding)] | None = None
    sheet: str | None = None
    within: str | None = None
    max_record_bytes: MaxRecordBytes
    blank_lines: Literal["skip", "count"] = "skip"
    class_names: bool = False
    _fields: frozenset[str] = frozenset()

    def expecting(self, fields: Sequence[str]) -> Self:
        source = self.model_copy()
        source._fields = frozenset(map(field_key, fields))
        return source

    def dialect(self) -> Dialect:
        codec = self.codec if "codec" in self.model_fields_set else None
        options = self.encoding, self.sheet, self.within, self._fields, self.blank_lines == "count"
        return Dialect(self.max_record_bytes, codec, *options, self.class_names)

    def read_once(self, file: Path | int, name: str) -> Reader:
        """Read something that can be neither rewound nor recognised later, such as a pipe."""
        stop = threading.Event()

        def messages() -> Iterator[Message]:
            with reading(name), Pipe(file, stop) as raw:
                lines = Lines(io.BufferedReader(raw, BUFFER_BYTES), name, self.dialect())
                yield from chain.from_iterable(read_records(lines, wanted=lambda: 256))

        return PumpedReader(messages(), stop)


class FileSource(StreamSource):
    """Reads a file, a folder or a glob, and never the same content twice."""

    path: Path
    follow: bool = False
    copies: Literal["skip", "read"] = "skip"
    rewritten: Literal["stop", "read"] = "stop"
    distinct_ids: str | None = None
    folders: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.follow and (self.rewritten == "read" or self.distinct_ids):
            raise ValueError("rewritten and distinct_ids are for whole files: leave out follow")
        return self

    def open(self, position: Any) -> Reader:
        return self._open(position, waits=True)

    def open_backlog(self, position: Any) -> Reader:
        return self._open(position, waits=False)

    def recognizer(self, spans: Sequence[Span]) -> FileRecognizer:
        return FileRecognizer(joined([each.end for each in spans]), self.dialect())

    def split(self, position: Any, workers: int) -> Splits | None:
        if self.follow or self.distinct_ids or is_maildir(self.path.expanduser()):
            return None
        files = self._files()
        if not all(map(Path.is_file, files)):
            return None
        documents = self._as_documents(files, position)
        if documents:
            return DocumentReader(documents, self.dialect(), position).split(workers)
        return split_files(self._with_records(files), self._ranges(position), workers)

    def open_piece(self, piece: Any) -> Reader:
        if isinstance(piece, dict):
            return DocumentReader(
                [TextFile(*each) for each in piece["documents"]], self.dialect(), None
            )
        return PieceReader(piece, self.dialect())

    @classmethod
    def joined(cls, positions: Sequence[Any]) -> Any:
        return joined(positions)

    @classmethod
    def overlap(cls, ours: Span, theirs: Span) -> str | None:
        return overlap(ours, theirs)

    def local_files(self) -> list[Path]:
        root = self.path.expanduser()
        if is_maildir(root):
            return [Path(each.path) for each in mail_files(root, self.folders)]
        return expand(self.path, is_followed=self.follow)[0]

    def _open(self, position: Any, waits: bool) -> Reader:
        root = self.path.expanduser()
        if is_maildir(root):
            if waits:
                _log.info("Reading %s as a Maildir.", shown(root))
            return MaildirReader(
                root, self.folders, self.dialect(), position, waits and self.follow
            )
        if self.folders:
            raise SettingsError(f"`folders` (--folder) is for a Maildir, and {shown(root)} is none")
        files = self._files()
        if len(files) == 1 and not files[0].is_file():
            return self.read_once(files[0], shown(files[0]))
        if self.follow:
            if waits and not files:
                _log.warning("There is no file at %s yet; waiting for one.", shown(self.path))
            return Follower(self.path, self.dialect(), position, waits)
        documents = self._as_documents(files, position)
        if documents:
            return DocumentReader(documents, self.dialect(), position)
        files = self._with_records(files)
        if self.distinct_ids:
            return RepeatMarker(files, self._ranges(position), self.distinct_ids, self.codec)
        return FileReader(files, self._ranges(position))

    def _ranges(self, position: Any) -> Ranges:
        return Ranges(position, self.dialect(), self.copies == "skip", self.rewritten == "read")

    def _files(self) -> list[Path]:
        files, others = expand(self.path, is_followed=self.follow)
        if others:
            _log.info("Passing over files of other kinds (%d), such as %s.", len(others), others[0])
        return files

    def _with_records(self, files: list[Path]) -> list[Path]:
        """Among a folder's tables or mailboxes, a web page is at most a log."""
        if not self.path.expanduser().is_dir():
            return files
        return [each for each in files if suffix_of(each.name) not in PAGE_SUFFIXES]

    def _as_documents(self, files: list[Path], position: Any) -> list[TextFile] | None:
        folder = self.path.expanduser()
        if not folder.is_dir() and all(suffix_of(each.name) == ".eml" for each in files):
            return [TextFile(str(each.absolute()), shown(each), None) for each in files]
        if not (files and folder.is_dir() and is_text(files[0])):
            return None
        documents = as_documents(folder, files, self.dialect(), position)
        if documents:
            classes = ", with its folder as its label" * (documents[0].label is not None)
            _log.info("Reading each text file in %s as one document%s.", shown(folder), classes)
        return documents
