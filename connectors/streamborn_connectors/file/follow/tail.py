"""One open file that is still being written."""

import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from streamborn.plugins import Mail, Message
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import NotAtRest, Unfinished, reading
from streamborn_connectors.file.formats.content import (
    BUFFER_BYTES,
    GZIP_MAGIC,
    SAMPLE_BYTES,
    content_of,
    is_converted,
)
from streamborn_connectors.file.formats.lines import BATCH_BYTES, Consumed, GrowingLines, Lines
from streamborn_connectors.file.formats.records import read_records
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.positions.half_written import resume_in

QUIET_SECONDS = 30.0  # a writer goes on with a rotated file until it is told of the new one

_TRACE_BYTES = 1 << 18
_GUARD_BYTES = 1024
_FILLER = b" \t\r\n,;|]"  # empty rows, and the end of an array
_log = logging.getLogger(__name__)


class FileVersion(NamedTuple):
    """Tells one state of a file from another."""

    identity: tuple[int, int]
    size: int
    modified: int

    @staticmethod
    def of(stat: os.stat_result) -> "FileVersion":
        return FileVersion((stat.st_dev, stat.st_ino), stat.st_size, stat.st_mtime_ns)

    def is_still_at(self, path: Path) -> bool:
        now = FileVersion.of(path.stat())
        return now.identity == self.identity and now.size >= self.size


class Trace(NamedTuple):
    """The last bytes that were read from a file. They show where another content parts from it."""

    start: int = 0
    data: bytes = b""

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class Truncated(Exception):
    """The file no longer holds what was read from it."""


class Tail:
    """Stays with its file, also once that has been renamed or deleted."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.name = shown(path)
        self.is_rotated = False
        self.is_drained = False
        self.is_finished = False  # if so, the end of the file also ends a record
        # Both up to the last record.
        self.consumed = Consumed()
        self.trace = Trace()
        self.active_at = time.monotonic()
        self.read_version: FileVersion | None = None  # of the file when it was last read through
        self.half_written: tuple[Message, ...] = ()  # what was read before of its first record
        self._dialect = dialect
        self._file = path.open("rb", buffering=0)
        self._records: Iterator[tuple[list[Message], Consumed]] = iter(())
        self._wanted = 1  # records, for the batch that is being filled
        self._is_converted: bool | None = None
        self._may_have_read_half = True  # in an earlier run, or of a mail whose writer paused
        self._warned_at: int | None = None

    def version(self) -> FileVersion:
        return FileVersion.of(os.fstat(self._file.fileno()))

    def has_changed(self) -> bool:
        return self.read_version not in (None, self.version())

    def is_converted(self) -> bool:
        if self._is_converted is None or not self.consumed.length:
            self._is_converted = is_converted(self._bytes_at(0, SAMPLE_BYTES), self._dialect)
        return self._is_converted

    def is_deleted(self) -> bool:
        return not os.fstat(self._file.fileno()).st_nlink

    def has_unread_bytes(self) -> bool:
        unread = self.version().size - self.consumed.length
        rest = self._bytes_at(self.consumed.length, min(max(unread, 0), _GUARD_BYTES))
        return not self.is_converted() and bool(rest.strip(_FILLER))

    def skip(self, consumed: Consumed) -> None:
        self.consumed, self.trace = consumed, self._traced_to(consumed.length)

    def skip_lines_shared_with(self, trace: Trace) -> bool:
        """Go on from the line where this file parts from the trace, if the trace shows that."""
        shared = self._shared_with(trace)
        if self._dialect.is_binary or (trace.start and len(shared) < _GUARD_BYTES):
            return False
        length = shared.rfind(b"\n") + 1
        if length == 0:
            return not trace.start
        consumed = Consumed()
        self._file.seek(0)
        consumed.add_from(self._file, until=trace.start + length)
        self.skip(consumed)
        return True

    def is_beginning_of(self, trace: Trace) -> bool:
        shared = len(self._shared_with(trace))
        return shared > 0 and trace.start + shared == self.version().size

    def note_rotation(self) -> None:
        self.is_rotated = True
        self.active_at = time.monotonic()

    def read(self, limit: int) -> list[Message]:
        """Return the next records that are complete."""
        batch, consumed = self._take(limit)
        if not batch and time.monotonic() - self.active_at >= QUIET_SECONDS:
            self._note_quiet()
        if not batch and (version := self.version()) != self.read_version:
            self._check_intact()
            self._records = self._read_through(version)
            batch, consumed = self._take(limit)
        trace = self._traced_to(consumed.length)
        self._check_intact()  # last, since a file can be truncated and grow again during a read
        if batch:
            self.consumed = consumed
            self.trace = trace
            self.active_at = time.monotonic()
        return batch

    def close(self) -> None:
        self._records = iter(())
        self._file.close()

    def _note_quiet(self) -> None:
        if self.read_version != self.version():
            return
        if self.is_rotated and not self.is_finished:
            self.is_finished = True
            self.read_version = None
        elif self._warned_at != self.consumed.length and self.has_unread_bytes():
            self._warned_at = self.consumed.length
            line = self.consumed.lines + 1
            _log.warning("Waiting at %s:%d for a line break or a closing quote.", self.name, line)

    def _take(self, limit: int) -> tuple[list[Message], Consumed]:
        batch: list[Message] = []
        consumed = self.consumed
        while len(batch) < limit and consumed.length < self.consumed.length + BATCH_BYTES:
            self._wanted = limit - len(batch)
            records = next(self._records, None)
            if records is None:
                break
            batch += records[0]
            consumed = records[1]
        return batch, consumed

    def _read_through(self, version: FileVersion) -> Iterator[tuple[list[Message], Consumed]]:
        self.is_drained = False
        try:
            with reading(self.name):
                yield from self._unread_records()
        except NotAtRest:
            self.read_version = None
        except Unfinished:
            self.read_version = version
        else:
            self.read_version = version
        self.is_drained = True

    def _unread_records(self) -> Iterator[tuple[list[Message], Consumed]]:
        marks_its_end = self._bytes_at(0, len(GZIP_MAGIC)) == GZIP_MAGIC
        kind = Lines if self.is_finished or marks_its_end else GrowingLines
        self._file.seek(0)
        with open(self._file.fileno(), "rb", BUFFER_BYTES, closefd=False) as file:
            resume = self.consumed.copy() if self.consumed.length else None
            if resume and self.is_converted():  # it leaves no trace to check
                again = Consumed()
                again.add_from(content_of(file, self._dialect), resume.length)
                if again.sha.digest() != resume.sha.digest():
                    raise Truncated
                file.seek(0)
            if self._may_have_read_half:
                resume, self.half_written = resume_in(file, self.name, self._dialect, resume)
            lines = kind(file, self.name, self._dialect)
            for messages in read_records(lines, resume, lambda: self._wanted):
                self._may_have_read_half = isinstance(messages[-1].payload, Mail)
                yield messages, lines.consumed.copy()

    def _check_intact(self) -> None:
        head = self.consumed.head[:_GUARD_BYTES]
        guard = self.trace.data[-_GUARD_BYTES:]
        if guard and (
            self._bytes_at(0, len(head)) != head
            or self._bytes_at(self.trace.end - len(guard), len(guard)) != guard
        ):
            raise Truncated

    def _traced_to(self, end: int) -> Trace:
        if end == self.trace.end or self.is_converted():
            return self.trace
        start = max(0, end - _TRACE_BYTES)
        kept = self.trace.data[start - self.trace.start :]
        return Trace(start, kept + self._bytes_at(start + len(kept), end - start - len(kept)))

    def _shared_with(self, trace: Trace) -> bytes:
        if self._bytes_at(trace.start, 1) != trace.data[:1]:
            return b""
        own = self._bytes_at(trace.start, len(trace.data))
        pairs = enumerate(zip(own, trace.data, strict=False))
        return own[: next((at for at, (ours, theirs) in pairs if ours != theirs), None)]

    def _bytes_at(self, start: int, length: int) -> bytes:
        return os.pread(self._file.fileno(), length, start)
