"""The `file` sink."""

import gzip
import hashlib
import io
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from streamborn.plugins import (
    Codec,
    LocalPath,
    Message,
    Sink,
    StreambornError,
    Writer,
    check_writable,
)
from streamborn_connectors.codecs.framing import RecordEncoder
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.catalog import format_named
from streamborn_connectors.file.paths import shown

_TAIL_BYTES = 4096
_log = logging.getLogger(__name__)


class FileSink(Sink):
    """Appends to a file, exactly once: on resuming, it cuts what the last checkpoint lacks."""

    path: LocalPath

    def open(self, position: Any) -> Writer:
        named = None if "codec" in self.model_fields_set else format_named(self.path.name).codec
        return _FileWriter(self.path.expanduser(), named or self.codec, position)

    def check(self) -> bool:
        check_writable(self.path.expanduser(), as_folder=False)
        return True

    def local_files(self) -> list[Path]:
        return [self.path.expanduser()]


class _FileWriter(Writer):
    """An open file, which it opens anew after a rotation."""

    def __init__(self, path: Path, codec: Codec, position: Any) -> None:
        self._path = path.absolute()
        self._codec = codec
        self._name = shown(path)
        self._gzipped = path.suffix.lower() == ".gz"
        self._open(position)

    def _open(self, position: Any) -> None:
        path = self._path
        codec = self._codec
        with self._writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._is_regular = path.is_file() or not path.exists()  # not a device or a pipe
            self._file = io.FileIO(path, "a+" if self._is_regular else "a")
            length = self._resume(position) if self._is_regular else 0
            has_lines = length and not self._gzipped and codec.framing == "lines"
            self._lacks_line_break = has_lines and self._tail(length)[-1:] != b"\n"
            self._encoder = RecordEncoder(
                codec, _first_line(path, self._gzipped) if length else b""
            )
            if self._is_regular:
                _sync_folder(path.parent)

    def _resume(self, position: Any) -> int:
        """Cut the file back to `position` if it is still the same file. Return its length."""
        length = self._file.seek(0, os.SEEK_END)
        kept: int = position["length"] if position else length
        if position and (kept > length or self._position(kept) != position):
            _log.info("%s is not the file of the last checkpoint; appending to it.", self._name)
        elif kept < length:
            _log.info("Cutting %s back to the last checkpoint.", self._name)
            return self._file.seek(self._file.truncate(kept))
        return length

    def write(self, messages: Sequence[Message]) -> None:
        if self._is_regular and self._was_rotated():
            self.flush()
            self.close()
            self._open(None)
        data = self._encoder.encode(messages)
        if self._lacks_line_break:
            data = b"\n" + data
            self._lacks_line_break = False
        if self._gzipped:  # whole members, so that the file is valid wherever it is cut back to
            data = gzip.compress(data, compresslevel=6, mtime=0)
        with self._writing():
            while data:
                data = data[self._file.write(data) :]

    def _was_rotated(self) -> bool:
        ours = os.fstat(self._file.fileno())
        with self._writing(), suppress(FileNotFoundError):
            is_truncated = ours.st_size < self._file.tell()
            return is_truncated or not os.path.samestat(ours, self._path.stat())
        return True

    def flush(self) -> Any:
        if not self._is_regular:
            return None
        with self._writing():
            os.fsync(self._file.fileno())
            return self._position(self._file.seek(0, os.SEEK_END))

    def close(self) -> None:
        self._file.close()

    def _position(self, length: int) -> dict[str, Any]:
        if length == 0:  # no content to know the file by
            return {"length": 0, "path": self._name, "inode": os.fstat(self._file.fileno()).st_ino}
        return {"length": length, "tail_sha256": hashlib.sha256(self._tail(length)).hexdigest()}

    def _tail(self, length: int) -> bytes:
        return self._file.read(length - self._file.seek(max(0, length - _TAIL_BYTES)))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StreambornError(f"cannot write {self._name}: {error.strerror}") from None


def _first_line(path: Path, is_gzipped: bool) -> bytes:
    with reading(shown(path)), (gzip.open if is_gzipped else open)(path, "rb") as file:
        return bytes(file.readline(_TAIL_BYTES))


def _sync_folder(folder: Path) -> None:
    """Make a new file's name durable. The core has its like, which a connector may not import."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
