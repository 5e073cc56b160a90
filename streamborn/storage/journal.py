"""The requests that a job has answered over HTTP since its last checkpoint.

HTTP cannot be read again, so this file stands in for it after a kill. It has a name on its first
line. A checkpoint that holds that name holds all of the file, which is then deleted.
"""

import json
import os
import secrets
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from streamborn.storage.atomic import write_atomically

POSITION_KEY = "http.journal"


class Call(NamedTuple):
    """One request, as it came."""

    kind: str
    origin: str
    body: bytes


class Journal:
    """Each call is a line of JSON with its body's length and checksum, and then that body."""

    def __init__(self, folder: Path) -> None:
        self._path, self.name = folder / "journal", ""
        self._descriptor: int | None = None
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            self.name = file.readline(100).decode(errors="replace").strip()

    def is_ahead_of(self, positions: dict[str, object]) -> bool:
        return self.name not in ("", positions.get(POSITION_KEY))

    def calls(self) -> Iterator[Call]:
        """What follows a torn write was never acknowledged."""
        with self._path.open("rb") as file, suppress(ValueError, TypeError):
            file.readline()
            while True:
                kind, origin, length, checksum = json.loads(file.readline(1000))
                if zlib.crc32(body := file.read(length)) != checksum:
                    return
                yield Call(kind, origin, body)

    def append(self, calls: Sequence[Call], sync: bool) -> None:
        """A write outlives its process. With `sync`, it also outlives the machine's power."""
        if self._descriptor is None:
            write_atomically(self._path, f"{(name := secrets.token_hex(8))}\n".encode())
            flags = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor, self.name = os.open(self._path, flags), name
        heads = (json.dumps([*each[:2], len(each.body), zlib.crc32(each.body)]) for each in calls)
        data = b"".join(b"%s\n%s" % (h.encode(), c.body) for h, c in zip(heads, calls, strict=True))
        length = os.fstat(self._descriptor).st_size
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
            if sync:
                os.fsync(self._descriptor)
        except OSError:
            os.ftruncate(self._descriptor, length)  # or it would hide the calls after it
            raise

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def delete(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)
        self.name = ""
