"""Standard input, output and error. None of them can resume, so none promises exactly once."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from streamborn.plugins import Codec, Message, Reader, Sink, StreambornError, Writer
from streamborn_connectors.codecs import TEXT_CODECS
from streamborn_connectors.codecs.framing import RecordEncoder
from streamborn_connectors.file.source import StreamSource

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class StdinSource(StreamSource):
    """Reads standard input, and hands over each record as soon as it arrives."""

    def open(self, position: Any) -> Reader:
        return self.read_once(_STDIN, "stdin")


class StdoutSink(Sink):
    """Prints to standard output."""

    def open(self, position: Any) -> Writer:
        return _Printer(_STDOUT, self.codec)

    def check(self) -> bool:
        return True


class StderrSink(Sink):
    """Prints to standard error."""

    def open(self, position: Any) -> Writer:
        return _Printer(_STDERR, self.codec)

    def check(self) -> bool:
        return True


class _Printer(Writer):
    """Writes to a standard stream, with control characters escaped."""

    def __init__(self, descriptor: int, codec: Codec) -> None:
        self._descriptor = descriptor
        self._encoder = RecordEncoder(codec)
        self._is_text = isinstance(codec, TEXT_CODECS)

    def write(self, messages: Sequence[Message]) -> None:
        data = self._encoder.encode(messages)
        # Looked up each time: a progress bar swaps the stream, to print above itself.
        stream = sys.stdout if self._descriptor == _STDOUT else sys.stderr
        try:
            if os.isatty(self._descriptor):
                stream.write(_escaped(data))
            else:
                data = _escaped(data).encode() if self._is_text else data  # a pipe may end in one
                while data:  # under PYTHONUNBUFFERED, a signal can cut a write short
                    data = data[stream.buffer.write(data) :]
            stream.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StreambornError(f"cannot write to {stream.name}: {error.strerror}") from None

    def flush(self) -> None:
        return None


def _escaped(data: bytes) -> str:
    """Spell control characters as JSON does."""
    return _CONTROL_CHARACTER.sub(lambda c: f"\\u{ord(c[0]):04x}", data.decode(errors="replace"))
