"""The state folder: numbered model files, and a database that says which of them is current."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from streamborn._errors import SettingsError, StreambornError
from streamborn.storage.atomic import sync_folder
from streamborn.storage.model_file import ModelFile, read_model

FORMAT_VERSION = 1
KEPT_MODELS = 2

_DATABASE = "state.db"
_MODEL_NAME = re.compile(r"model-(\d+)\.safetensors")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE checkpoint (
        only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
        model_number INTEGER NOT NULL,
        accepted INTEGER NOT NULL,
        learned INTEGER NOT NULL,
        settings TEXT NOT NULL,
        positions TEXT NOT NULL
    );
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class Checkpoint(NamedTuple):
    model_number: int  # 0 before the first model file
    accepted: int  # records that were not rejected, over the job's whole life
    learned: int
    settings: dict[str, Any]  # those that a later run must compare with its own
    positions: dict[str, Any]  # by role and plugin, such as "source.file"


class StateFolder:
    """Anyone may read. Only the process inside `locked` may write."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        sync_folder(self.path.resolve().parent)
        try:
            lock = filelock.FileLock(self.path / "lock").acquire(timeout=0)
        except filelock.Timeout:
            raise StreambornError(
                f"another process is using the state folder {self.path}"
            ) from None
        with lock:
            # A first run that was killed leaves model 1 at most, and that has learned nothing.
            if not self.last().model_number and any(number > 1 for number in self._models()):
                raise StreambornError(
                    f"{self.path} has model files, but its {_DATABASE} is missing or empty. "
                    "Restore it, or give the newest of them to a new job as learning.start_from."
                )
            yield

    def last(self) -> Checkpoint:
        row = None
        if (self.path / _DATABASE).exists():
            with self._database() as database:
                if self._format_version(database):
                    columns = ", ".join(Checkpoint._fields)
                    row = database.execute(f"SELECT {columns} FROM checkpoint").fetchone()
        if row is None:
            return Checkpoint(0, 0, 0, {}, {})
        return Checkpoint(row[0], row[1], row[2], json.loads(row[3]), json.loads(row[4]))

    def commit(self, checkpoint: Checkpoint) -> None:
        """Make a checkpoint current, in one transaction."""
        row = [*checkpoint[:3], json.dumps(checkpoint.settings), json.dumps(checkpoint.positions)]
        with self._database() as database:
            database.execute("PRAGMA synchronous = EXTRA")
            if not self._format_version(database):
                database.executescript(_SCHEMA)
            database.execute("INSERT OR REPLACE INTO checkpoint VALUES (1, ?, ?, ?, ?, ?)", row)

    def model_path(self, number: int) -> Path:
        return self.path / f"model-{number:06}.safetensors"

    def current_model(self) -> ModelFile:
        while number := self.last().model_number:
            try:
                return read_model(self.model_path(number))
            except FileNotFoundError:
                if self.last().model_number == number:  # else a running job has just moved on
                    raise
        raise SettingsError(f"{self.path} is not a state folder with a checkpoint in it")

    def prune(self, current: int) -> None:
        """Delete old model files, and whatever a crash left half done."""
        for number, path in self._models().items():
            if not current - KEPT_MODELS < number <= current:
                path.unlink()
        for path in self.path.glob(".model-*.tmp"):
            path.unlink()

    def _models(self) -> dict[int, Path]:
        names = (_MODEL_NAME.fullmatch(path.name) for path in self.path.iterdir())
        return {int(name[1]): self.path / name[0] for name in names if name}

    def _format_version(self, database: sqlite3.Connection) -> int:
        version: int = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise StreambornError(
                f"{self.path} has format version {version}, and this streamborn reads up to "
                f"version {FORMAT_VERSION}. Upgrade streamborn."
            )
        return version

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        path = self.path / _DATABASE
        try:
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
                yield database
        except sqlite3.Error as error:
            raise StreambornError(f"cannot use {path}: {error}") from None


def read_model_or_state(path: Path) -> ModelFile:
    return StateFolder(path).current_model() if path.is_dir() else read_model(path)
