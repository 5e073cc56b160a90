"""The `file` source."""

import io
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from streamborn.plugins import Message, Reader, Source, Span, Splits
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.follow import Follower
from streamborn_connectors.file.lines import Lines, reading
from streamborn_connectors.file.paths import expand, shown
from streamborn_connectors.file.pieces import PieceReader, split_files
from streamborn_connectors.file.ranges import Ranges
from streamborn_connectors.file.reader import FileReader
from streamborn_connectors.file.records import read_records
from streamborn_connectors.file.spans import joined, overlap
from streamborn_connectors.oversize import MaxRecordBytes
from streamborn_connectors.pump import PumpedReader

_log = logging.getLogger(__name__)


class StreamSource(Source):
    """A source of JSON Lines or CSV, perhaps gzipped."""

    max_record_bytes: MaxRecordBytes

    def dialect(self) -> Dialect:
        codec = self.codec if "codec" in self.model_fields_set else None
        return Dialect(codec, self.max_record_bytes)

    def read_once(self, file: Path | int, name: str) -> Reader:
        """Read something that can be neither rewound nor recognised later, such as a pipe."""

        def messages() -> Iterator[Message]:
            with reading(name), io.FileIO(file, closefd=isinstance(file, Path)) as raw:
                lines = Lines(io.BufferedReader(raw), name, self.max_record_bytes)
                yield from read_records(lines, self.dialect().codec)

        return PumpedReader(messages())


class FileSource(StreamSource):
    """Reads a file, a folder or a glob, and never the same content twice."""

    path: Path
    follow: bool = False

    def open(self, position: Any) -> Reader:
        return self._open(position, waits=True)

    def open_backlog(self, position: Any) -> Reader:
        return self._open(position, waits=False)

    def _open(self, position: Any, waits: bool) -> Reader:
        files = self._files()
        if len(files) == 1 and not files[0].is_file():
            return self.read_once(files[0], shown(files[0]))
        if self.follow:
            if waits and not files:
                _log.warning("There is no file at %s yet; waiting for one.", shown(self.path))
            return Follower(self.path, self.dialect(), position, waits)
        return FileReader(files, self.dialect(), Ranges(position))

    def _files(self) -> list[Path]:
        files, others = expand(self.path, may_be_empty=self.follow)
        if others:
            _log.info("Passing over files of other kinds (%d), such as %s.", len(others), others[0])
        return files

    def split(self, position: Any, workers: int) -> Splits | None:
        if self.follow or not all(map(Path.is_file, files := self._files())):
            return None
        return split_files(files, self.dialect(), position, workers)

    def open_piece(self, piece: Any) -> Reader:
        return PieceReader(piece, self.dialect())

    @classmethod
    def joined(cls, positions: Sequence[Any]) -> Any:
        return joined(positions)

    @classmethod
    def overlap(cls, ours: Span, theirs: Span) -> str | None:
        return overlap(ours, theirs)

    def local_files(self) -> list[Path]:
        return expand(self.path, may_be_empty=self.follow)[0]
