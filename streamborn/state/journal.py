"""The order of what a job has done since its last checkpoint, for a restart to repeat.

HTTP cannot be read again, so this file holds what came that way, and how far the sources had been
read by then. Its first line is a name. A checkpoint holds that name and a length, as it holds a
source's position.
"""

import logging
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamborn.state.atomic import sync, write_atomically
from streamborn.state.journal_steps import Damage, Expiry, Step, block_of, steps_in
from streamborn.state.permissions import OWNER_ONLY

POSITION_KEY = "http.journal"
_NAME_BYTES = 17
_log = logging.getLogger(__name__)


class Journal:
    """Steps are noted in memory, and are written only once a caller is to be answered."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "journal"
        self._name = ""
        self._length = 0
        self._descriptor: int | None = None
        self._noted: list[Step] = []
        self._unwritten = b""  # after a failure
        self.failure: str | None = None  # why the last write failed
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            self._name = file.read(_NAME_BYTES).decode(errors="replace").removesuffix("\n")
            self._length = file.seek(0, os.SEEK_END)

    def position(self) -> dict[str, Any]:
        """Give its name and its length, up to which a checkpoint taken now makes it needless."""
        return {POSITION_KEY: [self._name, self._length]} if self._name else {}

    def is_ahead_of(self, positions: Mapping[str, Any]) -> bool:
        return self._length > self._start(positions)

    def steps_after(self, positions: Mapping[str, Any]) -> Iterator[Step | Damage]:
        if self._name:
            yield from steps_in(self._path.read_bytes(), self._start(positions))

    def note(self, step: Step) -> None:
        if isinstance(step, Expiry) and self._noted and isinstance(self._noted[-1], Expiry):
            step = Expiry(max(step.before, self._noted[-1].before))
            self._noted.pop()
        self._noted.append(step)

    def write(self, durably: bool) -> None:
        """Write what was noted. That outlives the process and, done `durably`, a power cut.

        If it fails, `failure` says why, and the steps go with the next ones, which may depend on
        them.
        """
        self._unwritten += b"".join(map(block_of, self._noted))
        self._noted = []
        if not self._unwritten:
            return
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
        self._length = self._length + len(self._unwritten)
        self._unwritten = b""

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
            self._name = ""
            self._length = 0

    def forget_unwritten(self) -> None:
        """Hear that a checkpoint holds all that has been noted."""
        self._noted = []
        self._unwritten = b""

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _begin(self, blocks: bytes) -> None:
        name = secrets.token_hex(8)
        write_atomically(self._path, f"{name}\n".encode() + blocks, mode=OWNER_ONLY)
        self._name = name
        self._length = _NAME_BYTES + len(blocks)

    def _start(self, positions: Mapping[str, Any]) -> int:
        name, length = positions.get(POSITION_KEY, ("", 0))
        return int(length) if name and name == self._name else _NAME_BYTES
