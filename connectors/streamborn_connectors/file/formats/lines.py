"""A stream of lines that knows exactly how much of it has been consumed."""

import hashlib
import os
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamborn.plugins import BLANK_LINE, Message
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import NotAtRest, Unfinished
from streamborn_connectors.file.formats.catalog import format_beginning
from streamborn_connectors.file.formats.content import (
    BUFFER_BYTES,
    content_of,
    sample_of,
)

HEAD_BYTES = 4096
BATCH_BYTES = 1 << 20
_LONG_BLANK_RUN = 100_000  # bytes; past this, blank lines are not even counted


@dataclass
class Consumed:
    """The beginning of a file's content."""

    length: int = 0
    lines: int = 0  # line breaks
    head: bytes = b""  # at least the first HEAD_BYTES of it
    sha: Any = field(default_factory=hashlib.sha256)
    header: Any = None  # that holds at its end, if it is a table and that is known

    def add(self, data: bytes, lines: int | None = None) -> None:
        """The caller may have counted its line breaks already."""
        if self.length < HEAD_BYTES:
            self.head += data[:HEAD_BYTES]
        self.length += len(data)
        self.lines += _count_lines(data) if lines is None else lines
        self.sha.update(data)

    def add_from(self, stream: Any, until: int) -> None:
        while data := stream.read(min(BUFFER_BYTES, until - self.length)):
            self.add(data)

    def copy(self) -> "Consumed":
        return Consumed(self.length, self.lines, self.head, self.sha.copy(), self.header)


def _count_lines(data: bytes) -> int:
    """Where lines are long, `replace` is twice as fast as `count`."""
    if data[:8].isspace():
        return data.count(b"\n")
    return len(data) - len(data.replace(b"\n", b""))


class Origin(NamedTuple):
    """Where in a file a record begins."""

    name: str
    number: int

    def __str__(self) -> str:
        return f"{self.name}:{self.number}"

    def message(self, payload: Any, error: str | None = None) -> Message:
        return Message(payload, str(self), None, error, (), self.name, self.number)


class Lines:
    """A line is taken, and then either consumed or given back."""

    def __init__(self, stream: Any, name: str, dialect: Dialect, stop: int = 2**62) -> None:
        self.name = name
        self.dialect = dialect
        self.max_record_bytes = dialect.max_record_bytes
        self.consumed = Consumed()
        self.format = format_beginning(sample_of(stream))
        self.holds_rows = bool(self.format.rows)
        self._blank_run = (0, 0)
        self._stream = content_of(stream, dialect)
        self.fix_row = self.format.row_fixer(stream, dialect) if self.format.row_fixer else None
        self._given_back: list[bytes] = []
        self._stop = self._left = stop  # what lies past it is not read

    def take(self) -> bytes:
        """Return the next line with its line break, or just enough to show that it is too long."""
        if self._given_back:
            return self._given_back.pop()
        most = min(self.max_record_bytes + len(b"\r\n"), self._left)
        line = self._stream.readline(most)
        self._left -= len(line)
        if len(line) < most and not line.endswith(b"\n"):
            self._left = 0  # what a writer adds from now on is the rest of this line, and no record
        return line

    def take_several(self, most: int) -> tuple[bytes, list[bytes]]:
        """Take whole lines that are already buffered, and together not too long; else just one.

        Give them together, and also each without its line break.
        """
        if most > 1 and not self._given_back:
            buffered = self._stream.peek(1)[: min(self.max_record_bytes, self._left)]
            rows = buffered.split(b"\n", most)
            length = len(buffered) - len(rows.pop())
            if length:
                return self.take_piece(length), rows
        line = self.take()
        return line, line.removesuffix(b"\n").split(b"\n")

    def take_piece(self, most: int) -> bytes:
        """Take what there is, up to so many bytes, wherever its lines end."""
        if self._given_back:
            piece = self._given_back.pop()
            self.give_back([piece[most:]] if piece[most:] else [])
            return piece[:most]
        piece = self._stream.read1(min(most, self._left))
        self._left -= len(piece)
        return piece

    def sample(self) -> bytes:
        """Look ahead, while nothing is taken."""
        return sample_of(self._stream) if self._left else b""

    def pass_over(self, length: int) -> None:
        self.consume(self.take_piece(length))

    def consume_bytes(self, length: int, keep: int) -> bytes:
        """Consume so many bytes, or all that are left, and return the first `keep` of them."""
        end = self.consumed.length + length
        kept = bytearray()
        while piece := self.take_piece(min(end - self.consumed.length, BUFFER_BYTES)):
            self.consume(piece)
            kept += piece[: keep - len(kept)]
        return bytes(kept)

    def blank_line(self, origin: Origin) -> list[Message]:
        """Give the message that stands for one, if they are counted."""
        is_counted = self.dialect.counts_blank_lines and not self.holds_rows
        return [origin.message(b"", BLANK_LINE)] if is_counted else []

    def skip_blank_lines(self, start: int, delimiter: bytes = b"") -> None:
        """Blank lines from `start` on were just consumed. Pass the rest of a long run in bulk."""
        first, end = self._blank_run
        first = first if end == start else start
        if self.consumed.length - first > _LONG_BLANK_RUN:
            while not self._given_back and (data := self._stream.peek(1)[: self._left]):
                rest = b"" if data.isspace() else data.lstrip(b"\n\r \t" + delimiter)  # far slower
                length = data.rfind(b"\n", 0, len(data) - len(rest)) + 1
                if not length:
                    break
                self.pass_over(length)
        self._blank_run = first, self.consumed.length

    def note_end(self) -> None:
        """Hear that the content has ended in the middle of a record."""

    def wait_for_rest(self, seconds: float) -> None:
        """Hear that the content has ended in a record that only a pause can show to be whole."""

    def give_back(self, lines: list[bytes]) -> None:
        self._given_back += reversed(lines)

    def consume(self, data: bytes, lines: int | None = None) -> None:
        self.consumed.add(data, lines)

    def origin(self) -> Origin:
        """Name the next line that will be consumed."""
        return Origin(self.name, self.consumed.lines + 1)

    def jump(self, consumed: Consumed) -> None:
        self._stream.seek(consumed.length)
        self._given_back.clear()
        self.consumed = consumed
        self._left = self._stop - consumed.length


class GrowingLines(Lines):
    """Its end is only as far as the writer has got, so it ends neither a line nor a record."""

    def __init__(self, stream: Any, name: str, dialect: Dialect) -> None:
        super().__init__(stream, name, dialect)
        self._descriptor = stream.fileno()

    def take(self) -> bytes:
        line = super().take()
        if not line.endswith(b"\n") and len(line) < self.max_record_bytes + len(b"\r\n"):
            self.note_end()
        return line

    def note_end(self) -> None:
        raise Unfinished("the data ends too soon")

    def wait_for_rest(self, seconds: float) -> None:
        if abs(time.time() - os.fstat(self._descriptor).st_mtime) < seconds:
            raise NotAtRest("the last record may go on")
