"""The state folder: numbered model files, and a database that says which of them is current."""

import re
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
from msgspec.structs import replace

from streamborn._errors import SettingsError, StreambornError
from streamborn.state import ledger_migration
from streamborn.state.atomic import sync_folder
from streamborn.state.calls import CALLS
from streamborn.state.checkpoint import Checkpoint
from streamborn.state.database import checkpoint_in, connected, empty_log, set_checkpoint, upgrade
from streamborn.state.journal import Journal
from streamborn.state.kept_labels import KeptLabels
from streamborn.state.kept_rejects import KEPT_REJECTS
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_history import has_table
from streamborn.state.ledger_rows import to_text
from streamborn.state.model_file import ModelFile, read_model, write_model
from streamborn.state.permissions import OWNER_ONLY, restrict
from streamborn.state.shards import has_shards
from streamborn.state.transaction import Transaction

DATABASE = "state.db"
SETTINGS = "settings.json"
_OWN_FILES = (
    *(f"{DATABASE}*", "model-[0-9]*.safetensors", "version-[0-9]*.safetensors", "candidate"),
    *("journal", KEPT_REJECTS, "command-*", "forget-*", "lock", "*.lock", ".*.tmp"),
    *(SETTINGS, "rebuild", f"{CALLS}*"),
    *("started", "predictions.jsonl"),  # of `serve` and `review`
)
_CHEAP_TO_REWRITE = 8 << 20  # bytes of a database
_MOST_TIME_IN_VACUUM = 0.005  # of a job's, for a larger one
_READER_MILLISECONDS = 200  # that a checkpoint waits for a reader of the database
_MODEL_NAME = re.compile(r"model-(\d+)\.safetensors")
_LEDGER_PRAGMAS = (
    "journal_mode = WAL",  # so that readers are not locked out between checkpoints
    "journal_size_limit = 0",
    "synchronous = EXTRA",
    "secure_delete = ON",
    "cache_size = -32768",
)


class FolderInUse(StreambornError):
    """Another process holds the state folder's lock."""


class StateFolder:
    """A job's folder on disk. Anyone may read; only the process inside `locked` may write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.candidate_path = path / "candidate"
        self.rebuild_path = path / "rebuild"
        self._held: sqlite3.Connection | None = None  # while a ledger is open
        self._ledger: Ledger | None = None
        self._vacuum_at = 0.0  # when a large database may next be rewritten

    @contextmanager
    def locked(self, for_the_job: bool = False) -> Iterator[None]:
        """Only the job can take in a journal that a kill has left."""
        self.refuse_shards()
        self.create()
        try:
            lock = self._lock("lock").acquire(timeout=0)
        except filelock.Timeout:
            raise FolderInUse(f"another process is using the state folder {self.path}") from None
        with lock:
            # A first run that was killed leaves model 1 at most, and that has learned nothing.
            if not self.last().model_number and any(number > 1 for number in self._models()):
                raise StreambornError(
                    f"{self.path} has model files, but its {DATABASE} is missing or empty. "
                    "Restore it, or give the newest of them to a new job as learning.start_from."
                )
            if not for_the_job:
                self._settle_journal()
            self._migrate_ledger()
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hold the lock as the job itself, which carries out the commands that others leave."""
        with self.locked(for_the_job=True), self._lock("job.lock"):
            yield

    def is_running(self) -> bool:
        return self._is_held("job.lock")

    @contextmanager
    def rebuilding(self) -> Iterator[None]:
        """Have `rebuild_path` to oneself. It is empty at first, and is deleted afterwards."""
        self.refuse_shards()
        self.create()
        try:
            lock = self._lock("rebuild.lock").acquire(timeout=1)
        except filelock.Timeout:
            raise FolderInUse(f"another process is using the state folder {self.path}") from None
        with lock:
            shutil.rmtree(self.rebuild_path, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self.rebuild_path, ignore_errors=True)

    def drop_abandoned_rebuild(self) -> None:
        """One that was killed leaves texts, which nothing would expire."""
        if self.rebuild_path.exists():
            with suppress(filelock.Timeout), self._lock("rebuild.lock").acquire(timeout=0):
                shutil.rmtree(self.rebuild_path, ignore_errors=True)

    def _is_held(self, name: str) -> bool:
        if not (self.path / name).exists():
            return False
        try:
            with self._lock(name).acquire(timeout=0):
                return False
        except filelock.Timeout:
            return True

    def _lock(self, name: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path / name, mode=OWNER_ONLY)

    def has_outdated_ledger(self) -> bool:
        if not (self.path / DATABASE).exists():
            return False
        with self._database() as database:
            return ledger_migration.is_outdated(database)

    def _migrate_ledger(self) -> None:
        if not self.has_outdated_ledger():
            return
        last = self.last()
        with self.committing(last) as database:
            set_checkpoint(database, ledger_migration.migrate(database, last))

    def create(self) -> None:
        """Make the folder if it is missing, and shut every other account out of it."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        sync_folder(self.path.resolve().parent)
        restrict(self.path, _OWN_FILES, OWNER_ONLY)

    def _settle_journal(self) -> None:
        journal = Journal(self.path)
        positions = self.last().positions
        if journal.is_ahead_of(positions):
            raise StreambornError(
                "the job was killed before it had put some requests into a checkpoint, so nothing "
                "was changed. Start it once, so that it takes them in, and run this again."
            )
        journal.drop_saved(positions)

    def refuse_shards(self) -> None:
        if has_shards(self.path):
            raise SettingsError(
                f"{self.path} belongs to replicas, and only `run` with state.replicas can change it"
            )

    def last(self) -> Checkpoint:
        if not (self.path / DATABASE).exists():
            return Checkpoint()
        with self._database() as database:
            return checkpoint_in(database, self.path)

    @contextmanager
    def pinned(self) -> Iterator[tuple[Checkpoint, sqlite3.Connection]]:
        """Read the database as it stands at the last checkpoint, while a job goes on."""
        with StateFolder(self.path)._database() as database:
            database.execute("BEGIN")
            yield checkpoint_in(database, self.path), database

    @contextmanager
    def kept_labels(self) -> Iterator[tuple[Checkpoint, KeptLabels | None]]:
        """Give the last checkpoint, and the kept labels, whose `last_sequence` matches it."""
        with self.pinned() as (last, database):
            kept = None
            if has_table(database, "labels"):
                kept = KeptLabels(Transaction(database))
            database.execute("COMMIT")  # a long read would keep deleted text in the log
            yield last, kept

    @contextmanager
    def ledger_to_read(self) -> Iterator[Ledger]:
        """Open the ledger beside a running job. Each query sees the latest checkpoint."""
        with StateFolder(self.path)._database() as database:
            yield Ledger(database)

    def forgotten_ids(self) -> list[str]:
        return [to_text(id_) for id_, _ in self.rows_of("forgotten")]

    def commit(self, checkpoint: Checkpoint) -> None:
        with self.committing(checkpoint):
            pass

    @contextmanager
    def committing(self, checkpoint: Checkpoint) -> Iterator[sqlite3.Connection]:
        """Make a checkpoint current, in one transaction with the ledger's and the caller's work."""
        needless_turn = (checkpoint.previous or checkpoint).taken_back
        with self._database() as database:
            has_expired = self._ledger.prepare_commit(needless_turn) if self._ledger else False
            if not database.in_transaction:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE")
            upgrade(database, self.path)
            set_checkpoint(database, checkpoint)
            yield database
            database.execute("COMMIT")
            if self._ledger:
                self._vacuum_if_due(database, self._ledger, has_expired)
                empty_log(database, _READER_MILLISECONDS)  # or else the next checkpoint does

    def _vacuum_if_due(
        self, database: sqlite3.Connection, ledger: Ledger, has_expired: bool
    ) -> None:
        """A small database is rewritten after any expiry, and a large one after a kept label's."""
        started = time.monotonic()
        is_cheap = (self.path / DATABASE).stat().st_size <= _CHEAP_TO_REWRITE
        if (has_expired and is_cheap) or (ledger.needs_vacuum and started > self._vacuum_at):
            with suppress(sqlite3.OperationalError):  # the disk may have no room for a copy
                database.execute("VACUUM")
                ledger.needs_vacuum = False
            self._vacuum_at = started + (time.monotonic() - started) / _MOST_TIME_IN_VACUUM

    def write_model(self, number: int, model: ModelFile) -> None:
        write_model(self.model_path(number), model, mode=OWNER_ONLY)

    def replace_model(self, model: ModelFile, checkpoint: Checkpoint | None = None) -> None:
        """Take a checkpoint with another model, outside a running job."""
        last = self.last()
        number = last.model_number + 1
        self.write_model(number, model)
        self.commit(replace(checkpoint or last, model_number=number))
        self.prune(number)

    def rows_of(self, table: str) -> list[Any]:
        """A table that the folder's format lacks has no rows."""
        if not (self.path / DATABASE).exists():
            return []
        with self._database() as database:
            query = f"SELECT * FROM {table} ORDER BY 1"
            return database.execute(query).fetchall() if has_table(database, table) else []

    def has_changes(self) -> bool:
        return bool(self._held and self._held.in_transaction)

    def undo_changes(self) -> None:
        """After a commit that has failed, drop its work. The ledger must have had no changes."""
        if self._held:
            self._held.rollback()

    def has_ledger(self) -> bool:
        if not (self.path / DATABASE).exists():
            return False
        with self._database() as database:
            return has_table(database, "forgotten")

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        """Open the ledger. Whatever no `commit` has taken by the end is rolled back."""
        with self._database() as database:
            for pragma in _LEDGER_PRAGMAS:
                database.execute(f"PRAGMA {pragma}")
            self._held = database
            self._ledger = Ledger(database, self.last().taken_back)
            try:
                yield self._ledger
            finally:
                needs_vacuum = self._ledger.needs_vacuum
                self._held = self._ledger = None
                with suppress(sqlite3.Error):
                    database.rollback()
                    if needs_vacuum:
                        database.execute("VACUUM")
                with suppress(sqlite3.Error):  # only a reader with no right to write needs this
                    database.execute("PRAGMA busy_timeout = 0")
                    database.execute("PRAGMA journal_mode = DELETE")

    def erase_deleted_rows(self) -> None:
        """Rewrite the database: a row that once moved between pages may have left a copy behind."""
        with self._database() as database:
            database.execute("VACUUM")
            if not empty_log(database, milliseconds=5000):  # a job is waiting
                raise StreambornError(
                    f"a reader of {self.path} keeps deleted text from being erased"
                )

    def model_path(self, number: int) -> Path:
        return self.path / f"model-{number:06}.safetensors"

    def current_model(self) -> ModelFile:
        """The checkpoint has newer evidence than the file, and the fields that older files lack."""
        while True:
            last = self.last()
            number = last.model_number
            if not number:
                raise SettingsError(f"{self.path} is not a state folder with a checkpoint in it")
            try:
                file = read_model(self.model_path(number))
            except FileNotFoundError:
                if self.last().model_number == number:
                    raise
                continue  # a running job has just moved on
            fields = {**(last.fields or {}), "id": last.id_field}
            file.provenance["fields"] = file.provenance["fields"] or fields
            file.provenance["evidence"] = last.scorer.threshold or file.provenance["evidence"]
            return file

    def prune(self, current: int, keep: int = 2) -> None:
        """Delete old model files, and whatever a crash left half done."""
        for number, path in self._models().items():
            if not current - keep < number <= current:
                path.unlink()
        for path in [*self.path.glob(".model-*.tmp"), *self.path.glob(".journal.*.tmp")]:
            path.unlink()

    def delete(self) -> None:
        """The database goes first, so that a crash leaves no checkpoint without its model."""
        (self.path / DATABASE).unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)

    def _models(self) -> dict[int, Path]:
        names = (_MODEL_NAME.fullmatch(path.name) for path in self.path.iterdir())
        return {int(name[1]): self.path / name[0] for name in names if name}

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        path = self.path / DATABASE
        try:
            if self._held:
                yield self._held
                return
            with connected(path) as database:
                yield database
        except sqlite3.Error as error:
            raise StreambornError(f"cannot use {path}: {error}") from None
