"""What a job has taken in over HTTP since its last checkpoint.

HTTP cannot be read again, so this file stands in for it after a kill. Its first line is a name. A
checkpoint holds that name and a length, as it holds a source's position.
"""

import logging
import os
import secrets
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import msgpack

from streamborn.storage.atomic import sync, write_atomically
from streamborn.storage.permissions import OWNER_ONLY

POSITION_KEY = "http.journal"
_HEAD = struct.Struct(">II")  # a block's length and CRC-32
_NAME_BYTES = 17
_log = logging.getLogger(__name__)


class Journal:
    """Each block is a list of entries, in MessagePack."""

    def __init__(self, folder: Path) -> None:
        self._path, self._name, self._length = folder / "journal", "", 0
        self._descriptor: int | None = None
        self._unwritten = b""
        self.failure: str | None = None  # why the last write failed
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            self._name = file.read(_NAME_BYTES).decode(errors="replace").strip()
            self._length = file.seek(0, os.SEEK_END)

    def position(self) -> dict[str, Any]:
        """For a checkpoint, which will hold whatever could not be written too."""
        return {POSITION_KEY: [self._name, self._length]} if self._name else {}

    def is_ahead_of(self, positions: Mapping[str, Any]) -> bool:
        return self._length > self._start(positions)

    def entries_after(self, positions: Mapping[str, Any]) -> Iterator[Any]:
        """What follows a torn write was never acknowledged."""
        with self._path.open("rb") as file, suppress(struct.error):
            file.seek(self._start(positions))
            while True:
                length, checksum = _HEAD.unpack(file.read(_HEAD.size))
                if not length or zlib.crc32(block := file.read(length)) != checksum:
                    return
                yield from msgpack.decode(block)

    def append(self, entries: Sequence[Any], durably: bool) -> None:
        """A write outlives its process. Done `durably`, it also outlives a power cut.

        If it fails, `failure` says why, and the entries go with the next ones, which may depend
        on them.
        """
        block = msgpack.encode(entries)
        self._unwritten += _HEAD.pack(len(block), zlib.crc32(block)) + block
        try:
            self._write(durably)
        except OSError as error:
            self._note_failure(f"cannot write the journal: {error.strerror}")
        else:
            self._note_failure(None)

    def try_again(self) -> None:
        """After a failure, find out whether the disk takes writes again."""
        if self.failure:
            with suppress(OSError):
                self._write(durably=True)
                self._note_failure(None)

    def _note_failure(self, failure: str | None) -> None:
        if failure and not self.failure:
            _log.error("No label is accepted for now: %s.", failure)
        elif self.failure and not failure:
            _log.info("Labels are accepted again.")
        self.failure = failure

    def _write(self, durably: bool) -> None:
        if not self._name:
            self._begin(b"")
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY | getattr(os, "O_BINARY", 0))
        os.lseek(self._descriptor, self._length, os.SEEK_SET)
        data = self._unwritten
        while data:
            data = data[os.write(self._descriptor, data) :]
        if durably:
            sync(self._descriptor)
        self._length, self._unwritten = self._length + len(self._unwritten), b""

    def has_unwritten(self) -> bool:
        return bool(self._unwritten)

    def drop_saved(self, positions: Mapping[str, Any]) -> None:
        """Keep only what came while the checkpoint with these positions was being written."""
        self.close()
        if self.is_ahead_of(positions):
            with self._path.open("rb") as file:
                start = file.seek(self._start(positions))
                rest = file.read(self._length - start)
            self._begin(rest)
        elif self._name:
            self._path.unlink()
            self._name, self._length = "", 0

    def forget_unwritten(self) -> None:
        self._unwritten = b""

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _begin(self, blocks: bytes) -> None:
        name = secrets.token_hex(8)
        write_atomically(self._path, f"{name}\n".encode() + blocks, mode=OWNER_ONLY)
        self._name, self._length = name, _NAME_BYTES + len(blocks)

    def _start(self, positions: Mapping[str, Any]) -> int:
        name, length = positions.get(POSITION_KEY, ("", 0))
        return int(length) if name and name == self._name else _NAME_BYTES
