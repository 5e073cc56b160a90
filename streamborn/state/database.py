"""A state folder's database: how it is opened, its formats, and the row of its checkpoint."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamborn.state.checkpoint import Checkpoint
from streamborn.state.model_file import refuse_newer
from streamborn.state.permissions import OWNER_ONLY, set_mode

FORMAT_VERSION = 4
_BUSY_SECONDS = 30
# The statement at index n brings format n to n + 1. The ledger makes its own tables.
_MIGRATIONS = (
    """CREATE TABLE checkpoint (
        only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
        model_number INTEGER NOT NULL,
        accepted INTEGER NOT NULL,
        learned INTEGER NOT NULL,
        settings TEXT NOT NULL,
        positions TEXT NOT NULL
    )""",
    "ALTER TABLE checkpoint ADD COLUMN judge TEXT NOT NULL DEFAULT '{}'",
    """CREATE TABLE versions (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL,
        accuracy REAL,
        checkpoint TEXT NOT NULL,
        last_document INTEGER NOT NULL DEFAULT 0,
        holds_forgotten INTEGER NOT NULL DEFAULT 0
    )""",
    "ALTER TABLE versions ADD COLUMN last_label INTEGER NOT NULL DEFAULT 0",
)


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.exists():  # SQLite would use the umask. Its log gets this file's mode.
        path.touch(OWNER_ONLY)
        set_mode(path, OWNER_ONLY)
    database = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
    with closing(database):
        database.execute("PRAGMA fullfsync = ON")  # for macOS
        yield database


def upgrade(database: sqlite3.Connection, folder: Path) -> None:
    """The `folder` is for the error, should its format be a newer one."""
    for statement in _MIGRATIONS[_format_version(database, folder) :]:
        database.execute(statement)
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def checkpoint_in(database: sqlite3.Connection, folder: Path) -> Checkpoint:
    row = None
    if _format_version(database, folder):
        row = database.execute("SELECT * FROM checkpoint").fetchone()
    if row is None:
        return Checkpoint()
    tables = [*row[4:], "{}"][:3]  # format 1 has no column for the scorer
    return Checkpoint.from_row([*row[1:4], *map(json.loads, tables)])


def set_checkpoint(database: sqlite3.Connection, checkpoint: Checkpoint) -> None:
    values = checkpoint.to_row()
    row = [*values[:3], *map(json.dumps, values[3:])]
    database.execute("INSERT OR REPLACE INTO checkpoint VALUES (1, ?, ?, ?, ?, ?, ?)", row)


def empty_log(database: sqlite3.Connection, milliseconds: int) -> bool:
    """SQLite's log keeps old pages, with any deleted text. Return whether readers let it go."""
    database.execute(f"PRAGMA busy_timeout = {milliseconds}")
    is_busy, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    database.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")
    return not is_busy


def _format_version(database: sqlite3.Connection, folder: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    refuse_newer(folder, version, FORMAT_VERSION)
    return version
