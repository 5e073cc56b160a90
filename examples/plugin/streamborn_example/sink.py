import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from streamborn.plugins import Codec, Message, Sink, Writer


class SqliteSink(Sink):
    """Writes each record, as its codec spells it, to the table `outbox`."""

    path: Path

    def open(self, position: Any) -> Writer:
        database = sqlite3.connect(self.path)
        database.execute("CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY, record)")
        if position is not None and position["path"] == str(self.path):
            # The job will write these again. Removing them is what makes it exactly once.
            database.execute("DELETE FROM outbox WHERE number > ?", [position["number"]])
        return _OutboxWriter(self.path, database, self.codec)

    def local_files(self) -> list[Path]:
        return [self.path]


class _OutboxWriter(Writer):
    def __init__(self, path: Path, database: sqlite3.Connection, codec: Codec) -> None:
        self._path, self._database, self._codec = path, database, codec

    def write(self, messages: Sequence[Message]) -> None:
        rows = [(self._codec.encode(message.payload).decode(),) for message in messages]
        self._database.executemany("INSERT INTO outbox (record) VALUES (?)", rows)

    def flush(self) -> Any:
        self._database.commit()
        [last] = self._database.execute("SELECT ifnull(max(number), 0) FROM outbox").fetchone()
        return {"path": str(self._path), "number": last}

    def close(self) -> None:
        self._database.close()
