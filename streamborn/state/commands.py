"""Commands that change a job's model: files left for whoever holds its state folder's lock.

A command's file is named by the time when it was given, and goes from `.waiting` through `.running`
to `.reply`. While it waits it can be withdrawn. Renaming it settles any race between the two.
"""

import json
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from streamborn.plugins import ClassEdit
from streamborn.state.atomic import write_atomically
from streamborn.state.checkpoint import Positions, Tally
from streamborn.state.permissions import OWNER_ONLY


class Forget(Struct, frozen=True, tag="forget"):
    """Erase the documents with these ids."""

    ids: list[str]
    drop_versions: bool = False  # also those that cannot hold the documents
    lists_unknown: bool = False  # so that those are never learned, and a rebuild leaves them out


class EditClasses(Struct, frozen=True, tag="edit_classes"):
    """Make the `old` classes the `new` one or, with None, retire them."""

    old: list[str]
    new: str | None
    is_rename: bool = False

    def edit(self) -> ClassEdit:
        return ClassEdit(tuple(self.old), self.new, self.is_rename)


class TakeBack(Struct, frozen=True, tag="take_back"):
    """Take back the kept labels that someone has given, or that were given since a time."""

    by: str | None
    since: float | None


class TakeCheckpoint(Struct, frozen=True, tag="take_checkpoint"):
    """Save all that has come so far, for another process to read."""


class Reach(Struct, frozen=True):
    """How far a rebuild has followed its job."""

    positions: Positions = {}
    tally: Tally = Tally()  # the job's own, at those positions
    last_label: int = 0
    found: Tally = Tally()  # what the sources have given the rebuild


class TakeUp(Struct, frozen=True, tag="take_up"):
    """Teach the rebuilt model what has come since, and answer with it."""

    generation: int  # of the checkpoint that the rebuild began from
    reach: Reach
    settings: dict[str, Any]  # of the model
    has_left_start: bool
    accuracy: float | None
    keep_versions: int
    may_drop_refused: bool  # the kept labels that the model does not take


Command = Forget | EditClasses | TakeBack | TakeCheckpoint | TakeUp


class Reply(Struct):
    """What came of a command."""

    failure: str | None = None  # why an edit was refused, or deleted text may still be on the disk
    notes: list[str] = []
    not_kept: list[str] = []  # the ids that the job knows nothing of
    needs_rebuild: bool = False  # since the model may still hold what was forgotten
    has_unkept: bool = False  # whether the model has learned more than the ledger keeps
    count: int = 0  # of the documents whose labels were taken back
    version: int | None = None  # that a rebuilt model has become


class CommandFile:
    """One command on its way to the job, and its reply on the way back."""

    def __init__(self, path: Path) -> None:
        self._waiting = path.with_suffix(".waiting")
        self._running = path.with_suffix(".running")
        self._reply = path.with_suffix(".reply")

    @staticmethod
    def leave(folder: Path, command: Command, nanoseconds: int | None = None) -> "CommandFile":
        name = f"command-{nanoseconds or time.time_ns():020}-{secrets.token_hex(4)}"
        file = CommandFile(folder / name)
        _write(file._waiting, command)
        return file

    def peek(self) -> Command | None:
        try:
            return _read(self._waiting)
        except FileNotFoundError:
            return None

    def claim(self) -> Command | None:
        """Give None if it has been withdrawn. One that a kill has interrupted is claimed again."""
        with suppress(FileNotFoundError):
            self._waiting.rename(self._running)
        if not self._running.exists():
            return None
        return _read(self._running)

    def answer(self, reply: Reply) -> None:
        _write(self._reply, reply)
        self._running.unlink()

    def take_reply(self) -> Reply | None:
        if not self._reply.exists():
            return None
        reply = msgspec.convert(json.loads(self._reply.read_bytes()), Reply)
        self._reply.unlink()
        return reply

    def withdraw(self) -> bool:
        """Return whether that was in time."""
        try:
            self._waiting.unlink()
        except FileNotFoundError:
            return False
        return True

    def abandon(self) -> None:
        """Drop it, even if it was begun. Only for a caller that knows that nobody runs it."""
        self._running.unlink(missing_ok=True)


def pending_commands(folder: Path) -> list[CommandFile]:
    """List them in the order in which they were given."""
    paths = [path for path in folder.glob("command-*") if path.suffix != ".reply"]
    return list(map(CommandFile, sorted(paths)))


def migrate_old_commands(folder: Path) -> None:
    """Take over the files in which an earlier release left its commands."""
    for path in folder.glob("forget-*.request"):
        ids, drop_versions, *edits = json.loads(path.read_bytes())
        command: Command = Forget(ids, drop_versions)
        if edits and edits[0]:
            verb, old, new = edits[0]
            command = EditClasses(old, new, is_rename=verb == "rename")
        CommandFile.leave(folder, command, path.stat().st_mtime_ns)
        path.unlink()


def _read(path: Path) -> Command:
    command: Command = msgspec.convert(json.loads(path.read_bytes()), Command)
    return command


def _write(path: Path, content: Struct) -> None:
    """Unlike msgspec, `json` can write every string that a command line may hold."""
    write_atomically(path, json.dumps(msgspec.to_builtins(content)).encode(), mode=OWNER_ONLY)
