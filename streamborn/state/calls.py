"""The calls to a teacher in the last day, which a kill must not make the job forget.

A call is noted before it is made, so that it counts for the budget, and its reply as soon as that
comes. Once a checkpoint has the reply among the kept labels, only the time of the call stays here.
"""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Collection
from pathlib import Path

from streamborn._errors import StreambornError
from streamborn.plugins import Label
from streamborn.state.ledger_rows import pack_label, to_blob, to_label
from streamborn.state.model_file import refuse_newer
from streamborn.state.permissions import OWNER_ONLY

CALLS = "teacher.db"
FORMAT_VERSION = 1
_MINUTE = 60
_DAY = 86_400
_SETUP = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS calls (time REAL NOT NULL);
    CREATE INDEX IF NOT EXISTS calls_by_time ON calls (time);
    CREATE TABLE IF NOT EXISTS replies (digest TEXT PRIMARY KEY, label BLOB, time REAL NOT NULL);
    PRAGMA user_version = {FORMAT_VERSION};
"""


class Calls:
    """Any thread may use it. A reply goes by the digest of its question."""

    def __init__(self, folder: Path) -> None:
        path = folder / CALLS
        path.touch(OWNER_ONLY)
        self._lock = threading.Lock()
        self._opened = time.time()
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        execute = self._database.execute
        try:
            refuse_newer(path, execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
            self._database.executescript(_SETUP)
            times = [each for (each,) in execute("SELECT time FROM calls ORDER BY time")]
            rows = execute("SELECT digest, label FROM replies").fetchall()
        except sqlite3.DatabaseError as error:
            raise StreambornError(
                f"cannot use {path}: {error}. If it is damaged, delete it, which resets the budget."
            ) from None
        self._within = {_MINUTE: deque(times), _DAY: deque(times)}
        self._replies = {digest: to_label(label) for digest, label in rows}

    def try_to_spend(self, per_minute: int | None, per_day: int) -> bool:
        """Note a call that is about to be made, unless the budget forbids it."""
        with self._lock:
            if self._exhausted_limit(per_minute, per_day):
                return False
            now = time.time()
            self._database.execute("INSERT INTO calls VALUES (?)", [now])
            for times in self._within.values():
                times.append(now)
        return True

    def exhausted_limit(self, per_minute: int | None, per_day: int) -> str | None:
        """Name the setting that would forbid a call now, if any would."""
        with self._lock:
            return self._exhausted_limit(per_minute, per_day)

    def _exhausted_limit(self, per_minute: int | None, per_day: int) -> str | None:
        now = time.time()
        for seconds, times in self._within.items():
            while times and times[0] <= now - seconds:
                times.popleft()
        if len(self._within[_DAY]) >= per_day:
            return "calls_per_day"
        if per_minute is not None and len(self._within[_MINUTE]) >= per_minute:
            return "calls_per_minute"
        return None

    def note_reply(self, digest: str, label: Label | None) -> None:
        """One that was no class is noted too, so that it is not paid for again."""
        row = [digest, to_blob(pack_label(label)), time.time()]
        with self._lock:
            self._replies[digest] = label
            self._database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", row)

    def has_reply(self, digest: str) -> bool:
        return digest in self._replies

    def take_labels(self, digests: Collection[str]) -> dict[str, Label]:
        """A label is given once, since it is then a kept one. Its row stays until `drop`."""
        labels = {}
        with self._lock:
            for digest in digests:
                label = self._replies.get(digest)
                if label:
                    labels[digest] = label
                    del self._replies[digest]
        return labels

    def waiting_labels(self) -> set[str]:
        """List the digests of the labels that nobody has taken."""
        with self._lock:
            return {digest for digest, label in self._replies.items() if label}

    def drop(self, digests: Collection[str]) -> None:
        """Drop these replies, and what is a day old. A kill's replies get a day of this run."""
        before = time.time() - _DAY
        execute = self._database.execute
        with self._lock:
            if self._opened < before:
                old = execute("SELECT digest FROM replies WHERE time < ?", [before]).fetchall()
                digests = [*digests, *(each for (each,) in old)]
                for (digest,) in old:
                    self._replies.pop(digest, None)
            with self._database:
                execute("BEGIN")
                execute("DELETE FROM calls WHERE time < ?", [before])
                for digest in digests:
                    execute("DELETE FROM replies WHERE digest = ?", [digest])
            execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._database.close()
