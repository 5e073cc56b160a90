"""Reads files to their end."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from streamborn.plugins import Message, Reader
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.content import BUFFER_BYTES
from streamborn_connectors.file.formats.lines import BATCH_BYTES, Consumed, Lines
from streamborn_connectors.file.formats.records import read_records
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.positions.half_written import resume_in
from streamborn_connectors.file.positions.ranges import Range, Ranges
from streamborn_connectors.file.positions.recognition import unread

Sized = tuple[list[Message], int]  # with their length in the file


class BatchingReader(Reader):
    """Fills each batch from a generator, which may ask how many more messages are `wanted`."""

    def __init__(self, messages: Generator[Sized]) -> None:
        self._messages = messages
        self._wanted = 1

    def wanted(self) -> int:
        return self._wanted

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        batch: list[Message] = []
        size = 0
        self._wanted = limit
        for messages, length in self._messages:
            batch += messages
            size = size + length
            self._wanted = limit - len(batch)
            if not self._wanted or (batch and size >= BATCH_BYTES):
                break
        return batch or None

    def close(self) -> None:
        self._messages.close()


class FileReader(BatchingReader):
    """Reads what is unread in some files."""

    def __init__(self, files: list[Path], ranges: Ranges) -> None:
        self._files = files
        self._ranges = ranges
        self._bytes_before: dict[Path, int] = {}
        self._total_bytes = self._finished_bytes = 0
        for path in files:
            self._bytes_before[path] = self._total_bytes
            self._total_bytes += path.stat().st_size
        self._open: tuple[BinaryIO, Lines] | None = None
        self._half_written: list[Message] = []
        super().__init__(self._read_files())

    def half_written(self) -> list[Message]:
        found = self._half_written
        self._half_written = []
        return found

    def position(self) -> Any:
        if self._open:
            self._remember(self._open[1], whole=False)
        return self._ranges.position()

    def progress(self) -> float:
        done = self._finished_bytes + (self._open[0].tell() if self._open else 0)
        return min(1.0, done / max(self._total_bytes, 1))

    def _read_files(self) -> Generator[Sized]:
        for path, known in unread(self._files, self._ranges):
            name = shown(path)
            self._finished_bytes = self._bytes_before[path]
            with reading(name), path.open("rb", BUFFER_BYTES) as file:
                resume = resume_in(file, name, self._ranges.dialect, known)
                half_written = resume.half_written
                if half_written:  # that is taken back between two batches
                    yield [], BATCH_BYTES
                lines = Lines(file, name, self._ranges.dialect)
                for each in sized_records(lines, resume.after, self):
                    # Only now, since a header alone would match every file of its kind.
                    self._open = file, lines
                    self._half_written += half_written
                    half_written = ()
                    yield each
                if self._open:
                    self._remember(lines, whole=True)
                self._open = None
        self._finished_bytes = self._total_bytes

    def _remember(self, lines: Lines, whole: bool) -> None:
        self._ranges.remember(lines.name, Range.of(lines.consumed), whole)


def sized_records(lines: Lines, resume: Consumed | None, reader: BatchingReader) -> Iterator[Sized]:
    before = resume.length if resume else 0
    for messages in read_records(lines, resume, reader.wanted):
        yield messages, lines.consumed.length - before
        before = lines.consumed.length
