"""The `file` sink."""

import gzip
import hashlib
import io
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamborn.plugins import Codec, Message, Sink, StreambornError, Writer
from streamborn_connectors.codecs import CsvCodec
from streamborn_connectors.encoding import LineEncoder
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.records import TABLE_SUFFIXES, suffix_of

_TAIL_BYTES = 4096
_log = logging.getLogger(__name__)


class FileSink(Sink):
    """Appends to a file, exactly once: on resuming, it cuts what the last checkpoint lacks."""

    path: Path

    def open(self, position: Any) -> Writer:
        codec, suffix = self.codec, suffix_of(self.path.name)
        if "codec" not in self.model_fields_set and suffix in TABLE_SUFFIXES:
            codec = CsvCodec(delimiter="\t" if suffix == ".tsv" else ",")
        return _FileWriter(self.path.expanduser(), codec, position)

    def local_files(self) -> list[Path]:
        return [self.path.expanduser()]


class _FileWriter(Writer):
    def __init__(self, path: Path, codec: Codec, position: Any) -> None:
        self._name, self._gzipped = shown(path), path.suffix.lower() == ".gz"
        with self._writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._is_regular = path.is_file() or not path.exists()  # not a device or a pipe
            self._file = io.FileIO(path, "a+" if self._is_regular else "a")
            length = self._resume(path, position) if self._is_regular else 0
            self._lacks_line_break = not self._gzipped and length and self._tail(length)[-1] != 10
        self._encoder = LineEncoder(codec, has_header=length > 0)

    def _resume(self, path: Path, position: Any) -> int:
        """Cut the file back to `position` if it is still the same file. Return its length."""
        _sync_folder(path.parent)
        length = self._file.seek(0, os.SEEK_END)
        if not position or (position["path"] != self._name and not position["length"]):
            return length
        kept: int = position["length"]
        if kept <= length and self._position(kept)["tail_sha256"] == position["tail_sha256"]:
            return self._file.truncate(kept)
        _log.info("%s is not as the last checkpoint left it; appending to it.", self._name)
        return length

    def write(self, messages: Sequence[Message]) -> None:
        data = self._encoder.encode(messages)
        if self._lacks_line_break:
            data, self._lacks_line_break = b"\n" + data, False
        if self._gzipped:  # whole members, so that the file is valid wherever it is cut back to
            data = gzip.compress(data, compresslevel=6, mtime=0)
        with self._writing():
            while data:
                data = data[self._file.write(data) :]

    def flush(self) -> Any:
        if not self._is_regular:
            return None
        with self._writing():
            os.fsync(self._file.fileno())
            return self._position(self._file.seek(0, os.SEEK_END))

    def close(self) -> None:
        self._file.close()

    def _position(self, length: int) -> dict[str, Any]:
        tail = hashlib.sha256(self._tail(length)).hexdigest()
        return {"path": self._name, "length": length, "tail_sha256": tail}

    def _tail(self, length: int) -> bytes:
        return self._file.read(length - self._file.seek(max(0, length - _TAIL_BYTES)))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StreambornError(f"cannot write {self._name}: {error.strerror}") from None


def _sync_folder(folder: Path) -> None:
    """Make a new file's name as durable as its content will be."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
