"""The open transaction in which a ledger's changes gather, until a checkpoint commits them."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from streamborn.state.ledger_rows import BLOB, to_blobs

_MOST_PARAMETERS = 900
_EDGE_BYTES = 64 << 10  # of the oldest rows, which is 16 pages
_LEAST_ON_A_PAGE = 400  # bytes of a long text; the rest may lie on pages of its own


class Transaction:
    """It begins with the first change."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._since_mark: list[tuple[str, list[Any]]] | None = None

    def value(self, query: str, *parameters: object) -> int:
        return int(self.database.execute(query, parameters).fetchone()[0])

    def rows_with_ids(self, select: str, ids: Iterable[str]) -> list[Any]:
        """The query ends in WHERE or AND."""
        execute = self.database.execute
        return [row for condition, some in among(ids) for row in execute(select + condition, some)]

    def begin(self) -> None:
        if not self.database.in_transaction:
            self.database.execute("BEGIN")

    def change(self, statement: str, rows: list[Any]) -> int:
        """Run a statement once for each row, and count the rows that it has changed."""
        if not rows:
            return 0
        self.begin()
        if self._since_mark is not None:
            self._since_mark.append((statement, rows))
        return self.database.executemany(statement, rows).rowcount

    def insert(self, table: str, row: str, columns: Sequence[Sequence[Any]]) -> None:
        """Many rows a statement are faster than one, and OR FAIL needs no journal of its own."""
        values = list(chain.from_iterable(zip(*columns, strict=True)))
        size = _MOST_PARAMETERS // len(columns) * len(columns)
        for at in range(0, len(values), size):
            some = values[at : at + size]
            rows = ",".join([f"({row})"] * (len(some) // len(columns)))
            self.change(f"INSERT OR FAIL INTO {table} VALUES {rows}", [some])

    def mark(self) -> None:
        """Note how it stands now, for a checkpoint that will be committed later."""
        self.begin()
        self.database.execute("SAVEPOINT mark")
        self._since_mark = []

    @contextmanager
    def as_marked(self) -> Iterator[None]:
        """SQLite cannot commit the start of a transaction, so undo the rest and then redo it."""
        changes = self._since_mark or []
        self._since_mark = None
        self.database.execute("ROLLBACK TO mark")
        yield
        for statement, rows in changes:
            self.change(statement, rows)

    def last_expired(self, table: str, up_to: int, before: float) -> int:
        """Give the last number of the oldest rows, which lie `up_to` a number or came `before`."""
        last = 0
        query = f"SELECT number, time FROM {table} WHERE number > 0 ORDER BY number"
        for number, time in self.database.execute(query):
            if number > up_to and time >= before:
                break
            last = number
        return last

    def rewrite_oldest_rows(self, table: str) -> None:
        """Clear the pages next to the texts that have expired.

        SQLite zeroes a row that is deleted, but not the copy that it leaves when it moves a row to
        a neighbouring page. Emptying those pages frees them, and a freed page is zeroed.
        """
        rows = []
        size = 0
        for length, *row in self.database.execute(
            f"SELECT length(text), * FROM {table} ORDER BY 2"
        ):
            rows.append(row)
            size += min(length, _LEAST_ON_A_PAGE) + 32
            if size > _EDGE_BYTES:
                break
        if rows:
            last = [(rows[-1][0],)]
            self.change(f"UPDATE {table} SET text = x'' WHERE rowid <= ?", last)
            self.change(f"DELETE FROM {table} WHERE rowid <= ?", last)
            self.change(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)


def among(ids: Iterable[str]) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield conditions, each with its parameters, that together match these ids."""
    blobs = to_blobs(list(ids))
    for at in range(0, len(blobs), _MOST_PARAMETERS):
        some = blobs[at : at + _MOST_PARAMETERS]
        yield f"id IN ({','.join([BLOB] * len(some))})", some
