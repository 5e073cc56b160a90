import sqlite3
from pathlib import Path
from typing import Any

from streamborn.plugins import Message, Reader, SettingsError, Source


class SqliteSource(Source):
    """Reads the table `inbox (number INTEGER PRIMARY KEY AUTOINCREMENT, message BLOB)`."""

    path: Path

    def open(self, position: Any) -> Reader:
        if not self.path.is_file():
            raise SettingsError(f"there is no database at {self.path}")
        # The job file may name another database by now, and the position is of no use in that.
        is_ours = position is not None and position["path"] == str(self.path)
        return _InboxReader(self.path, position["number"] if is_ours else 0)

    def local_files(self) -> list[Path]:
        return [self.path]


class _InboxReader(Reader):
    def __init__(self, path: Path, number: int) -> None:
        self._path, self._number, self._database = path, number, sqlite3.connect(path)

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        query = (
            "SELECT number, CAST(message AS BLOB) FROM inbox WHERE number > ? ORDER BY 1 LIMIT ?"
        )
        if not (rows := self._database.execute(query, [self._number, limit]).fetchall()):
            return None  # a live source would wait up to `timeout` here, and return []
        self._number = rows[-1][0]
        return [Message(message, f"{self._path}:{number}") for number, message in rows]

    def position(self) -> Any:
        return {"path": str(self._path), "number": self._number}

    def close(self) -> None:
        self._database.close()
