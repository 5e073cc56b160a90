"""A stream of lines that knows exactly how much of it has been consumed."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from streamborn.plugins import StreambornError

HEAD_BYTES = 4096
BUFFER_BYTES = 1 << 18
BATCH_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"


class Unfinished(StreambornError):
    """The file ends too soon. If it is still being written, that may pass."""


@dataclass
class Consumed:
    """The beginning of a stream's content, after decompression."""

    length: int = 0
    lines: int = 0  # line breaks
    head: bytes = b""  # at least the first HEAD_BYTES of it
    sha: Any = field(default_factory=hashlib.sha256)

    def add(self, data: bytes, lines: int) -> None:
        if self.length < HEAD_BYTES:
            self.head += data[:HEAD_BYTES]
        self.length += len(data)
        self.lines += lines
        self.sha.update(data)

    def add_from(self, stream: Any, until: int) -> None:
        while data := stream.read(min(BUFFER_BYTES, until - self.length)):
            self.add(data, data.count(b"\n"))

    def copy(self) -> "Consumed":
        return Consumed(self.length, self.lines, self.head, self.sha.copy())


class Lines:
    """A line is taken, and then either consumed or given back."""

    def __init__(self, stream: Any, name: str, max_record_bytes: int, stop: int = 2**62) -> None:
        self.name, self.max_record_bytes = name, max_record_bytes
        self.consumed = Consumed()
        self._stream = decompressed(stream)
        self._given_back: list[bytes] = []
        self._stop = self._left = stop  # what lies past it is not read

    def take(self) -> bytes:
        """Return the next line with its line break, or just enough to show that it is too long."""
        if self._given_back:
            return self._given_back.pop()
        line = self._stream.readline(min(self.max_record_bytes + len(b"\r\n"), self._left))
        self._left -= len(line)
        return line

    def peek(self) -> bytes:
        self.give_back([line := self.take()])
        return line

    def give_back(self, lines: list[bytes]) -> None:
        self._given_back += reversed(lines)

    def consume(self, line: bytes) -> None:
        self.consumed.add(line, line.endswith(b"\n"))

    def origin(self) -> str:
        """Name the next line that will be consumed."""
        return f"{self.name}:{self.consumed.lines + 1}"

    def jump(self, consumed: Consumed) -> None:
        self._stream.seek(consumed.length)
        self._given_back.clear()
        self.consumed, self._left = consumed, self._stop - consumed.length


class GrowingLines(Lines):
    """Its end is only as far as the writer has got, so it ends neither a line nor a record."""

    def take(self) -> bytes:
        line = super().take()
        if not line.endswith(b"\n") and len(line) < self.max_record_bytes + len(b"\r\n"):
            raise Unfinished("the data ends too soon")
        return line


def decompressed(stream: Any) -> io.BufferedReader:
    """Go by the content, since a download often keeps the name and drops the compression."""
    if stream.peek(2)[:2] != GZIP_MAGIC:
        return cast(io.BufferedReader, stream)
    unzipped: Any = gzip.GzipFile(fileobj=stream)
    return io.BufferedReader(unzipped, BUFFER_BYTES)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in errors that come from reading it."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        kind = Unfinished if isinstance(error, EOFError) else StreambornError
        raise kind(f"{name} is a damaged or unfinished gzip file: {error}") from None
    except OSError as error:
        raise StreambornError(f"cannot read {name}: {error.strerror or error}") from None
