"""A file's content: lines that end in LF, however the file packs them.

Ranges and positions count content. So a workbook that is saved again with more rows, like a file
that is compressed, still begins with what was read.
"""

import codecs
import gzip
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from streamborn.plugins import is_mail
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.formats.catalog import format_beginning
from streamborn_connectors.file.formats.decoding import encoding_of, is_wide

BUFFER_BYTES = 1 << 18
SAMPLE_BYTES = 1 << 16  # all that is ever guessed from
GZIP_MAGIC = b"\x1f\x8b"

_FIRST_ROW_ENDS_IN_CR = re.compile(rb'(?:[^"\r\n]++|"[^"]*+")*+\r++[^\n]')


def content_of(stream: Any, dialect: Dialect) -> io.BufferedReader:
    """Go by the bytes, since a download often keeps the name and drops the compression."""
    file = stream
    if sample_of(stream).startswith(GZIP_MAGIC):
        stream = io.BufferedReader(cast(Any, gzip.GzipFile(fileobj=stream)), BUFFER_BYTES)
    sample = sample_of(stream)
    format_ = format_beginning(sample)
    if format_.refusal:
        raise Unreadable(f"is {format_.refusal}")
    rows = format_.rows
    if rows:
        if stream is not file or not stream.seekable():
            raise Unreadable("is Parquet, Avro or a workbook, which cannot come gzipped or piped")
        return _converted(file, lambda file: _batched(rows(file, dialect)))
    if dialect.is_binary or _is_mail(sample):
        return cast(io.BufferedReader, stream)
    encoding = encoding_of(sample, dialect.encoding)
    if is_wide(encoding):
        stream = _converted(stream, lambda wide: _as_utf_8(wide, encoding))
    if _ends_lines_in_cr(sample_of(stream)):
        stream = _converted(
            stream, lambda old: (each.replace(b"\r", b"\n") for each in _chunks(old))
        )
    return cast(io.BufferedReader, stream)


@contextmanager
def opened(path: Path, dialect: Dialect) -> Iterator[io.BufferedReader]:
    with path.open("rb", BUFFER_BYTES) as file:
        yield content_of(file, dialect)


def is_converted(sample: bytes, dialect: Dialect) -> bool:
    """If not, a place in the content is the same place in the file."""
    is_recoded = is_wide(encoding_of(sample, dialect.encoding)) or _ends_lines_in_cr(sample)
    is_packed = sample.startswith(GZIP_MAGIC) or bool(format_beginning(sample).rows)
    return is_packed or (is_recoded and not (dialect.is_binary or _is_mail(sample)))


def sample_of(stream: Any) -> bytes:
    return cast(bytes, stream.peek(1)[:SAMPLE_BYTES])


def _is_mail(sample: bytes) -> bool:
    """Each mail has an encoding of its own, so their file has none."""
    return (sample.startswith(b"From ") and b"\n" in sample) or is_mail(sample)


def _ends_lines_in_cr(sample: bytes) -> bool:
    if b"\n" not in sample:
        return b"\r" in sample.rstrip(b"\r")
    return not sample.startswith(b"{") and bool(_FIRST_ROW_ENDS_IN_CR.match(sample))


def _chunks(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read1(BUFFER_BYTES), b"")


def _as_utf_8(stream: Any, encoding: str) -> Iterator[bytes]:
    """Half a surrogate pair stays as wrong as it is, to be rejected with its line."""
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    mark = codecs.BOM_UTF8
    for chunk in _chunks(stream):
        try:
            yield mark + decoder.decode(chunk).removeprefix("\ufeff" if mark else "").encode(
                errors="surrogatepass"
            )
        except UnicodeError:
            raise Unreadable(f"is not {encoding} text throughout; set `encoding`") from None
        mark = b""


def _batched(lines: Iterator[bytes]) -> Iterator[bytes]:
    batch = bytearray(codecs.BOM_UTF8)
    for line in lines:
        batch += line
        if len(batch) >= SAMPLE_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def _converted(stream: Any, convert: Callable[[Any], Iterator[bytes]]) -> io.BufferedReader:
    return io.BufferedReader(_Conversion(stream, convert), BUFFER_BYTES)


class _Conversion(io.RawIOBase):
    """It seeks by converting all over again."""

    def __init__(self, stream: Any, convert: Callable[[Any], Iterator[bytes]]) -> None:
        self._stream = stream
        self._convert = convert
        self._start()

    def _start(self) -> None:
        self._chunks = filter(None, self._convert(self._stream))
        self._unread = memoryview(b"")
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset < self._at:
            self._stream.seek(0)
            self._start()
        while offset > self._at and self._take(offset - self._at):
            pass
        return self._at

    def _take(self, most: int) -> memoryview:
        unread = self._unread or memoryview(next(self._chunks, b""))
        data = unread[:most]
        self._unread = unread[most:]
        self._at += len(data)
        return data
