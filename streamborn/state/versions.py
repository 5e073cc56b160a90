"""The promoted models of a state folder, each with the checkpoint that made it current."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.structs import replace

from streamborn.state import ledger_history
from streamborn.state.atomic import copy_atomically
from streamborn.state.checkpoint import Checkpoint
from streamborn.state.folder import StateFolder
from streamborn.state.model_file import ModelFile


class Version(NamedTuple):
    """A promoted model, to which a rollback can return."""

    number: int
    time: float
    accuracy: float | None  # on the validation file
    checkpoint: Checkpoint
    holds_forgotten: bool  # or may: documents were forgotten since
    last_label: int = 0  # the sequence of the last kept label that it has seen


class Versions:
    """A folder's versions. Anyone may list them. Whoever changes them holds the folder's lock."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder

    def kept(self) -> list[Version]:
        return [
            Version(
                number, when, accuracy, Checkpoint.from_row(json.loads(row)), bool(holds), *more
            )
            for number, when, accuracy, row, _, holds, *more in self._folder.rows_of("versions")
        ]

    def current(self) -> Version | None:
        """There is none if `run` or `forget` has changed the model since."""
        number = self._folder.last().model_number
        return next((each for each in self.kept() if each.checkpoint.model_number == number), None)

    def path_of(self, number: int) -> Path:
        return self._folder.path / f"version-{number:06}.safetensors"

    def keep_current_model(self) -> None:
        """Make it a version if it is none, so that what comes next can be undone."""
        last = self._folder.last()
        if last.model_number and not self.current():
            with self._folder.committing(last) as database:
                self._add(database, last, accuracy=None)

    def promote(
        self, model: ModelFile, checkpoint: Checkpoint, accuracy: float | None, keep: int
    ) -> int:
        """One commit makes the model current and a version. Return its number."""
        checkpoint = self._after_last(checkpoint)
        self._folder.write_model(checkpoint.model_number, model)
        with self._folder.committing(checkpoint) as database:
            number = self._add(database, checkpoint, accuracy)
            newest = "SELECT number FROM versions ORDER BY number DESC LIMIT ?"
            database.execute(f"DELETE FROM versions WHERE number NOT IN ({newest})", [keep])
            ledger_history.prune(database)
        self._prune()
        return number

    def move_on(self, checkpoint: Checkpoint) -> None:
        """Change the current model's positions, also for a later rollback to it."""
        current = self.current()
        with self._folder.committing(checkpoint) as database:
            if current:
                _set_checkpoint(database, current.number, checkpoint)
                ledger_history.mark(database, current.number)

    def return_to(self, version: Version, checkpoint: Checkpoint) -> None:
        """Make a version's model current with this checkpoint, and drop the later versions."""
        checkpoint = self._after_last(checkpoint)
        target = self._folder.model_path(checkpoint.model_number)
        copy_atomically(self.path_of(version.number), target)
        with self._folder.committing(checkpoint) as database:
            ledger_history.undo_since(database, version.number)
            database.execute("DELETE FROM versions WHERE number > ?", [version.number])
            _set_checkpoint(database, version.number, checkpoint)
            ledger_history.prune(database)
        self._prune()

    def return_with(
        self, version: Version, checkpoint: Checkpoint, catch_up: Callable[[], ModelFile]
    ) -> int:
        """Return to a version, whose model then takes in the labels that were kept since.

        `catch_up` sees the ledger as it was then. The result replaces the version, under the
        number that this returns.
        """
        checkpoint = self._after_last(checkpoint)
        with self._folder.committing(checkpoint) as database:
            ledger_history.undo_since(database, version.number)
            self._folder.write_model(checkpoint.model_number, catch_up())
            database.execute("DELETE FROM versions WHERE number >= ?", [version.number])
            ledger_history.follow_kept_labels(database, version.last_label)
            number = self._add(database, checkpoint, accuracy=None)
            ledger_history.prune(database)
        self._prune()
        return number

    def _after_last(self, checkpoint: Checkpoint) -> Checkpoint:
        """Every new current model gets a new number, since followers and old files go by that."""
        last = self._folder.last()
        return replace(
            checkpoint, model_number=last.model_number + 1, generation=last.generation + 1
        )

    def erase_forgotten(self, drop_all: bool) -> list[int]:
        """Delete the versions that may hold a forgotten document, and return their numbers."""
        kept = self.kept()
        doomed = [each.number for each in kept if drop_all or each.holds_forgotten]
        if kept:
            with self._folder.committing(self._folder.last()) as database:
                for number in doomed:
                    database.execute("DELETE FROM versions WHERE number = ?", [number])
                    ledger_history.hand_on(database, number)
                ledger_history.prune(database)
        self._prune()
        return doomed

    def _add(self, database: Connection, checkpoint: Checkpoint, accuracy: float | None) -> int:
        insert = "INSERT INTO versions (time, accuracy, checkpoint) VALUES (?, ?, ?)"
        number = database.execute(
            insert, [time.time(), accuracy, json.dumps(checkpoint.to_row())]
        ).lastrowid
        assert number
        copy_atomically(self._folder.model_path(checkpoint.model_number), self.path_of(number))
        ledger_history.mark(database, number)
        return number

    def _prune(self) -> None:
        self._folder.prune(self._folder.last().model_number)
        kept = {self.path_of(each.number) for each in self.kept()}
        for path in set(self._folder.path.glob("*version-*.safetensors*")) - kept:
            path.unlink()


def _set_checkpoint(database: Connection, number: int, checkpoint: Checkpoint) -> None:
    update = "UPDATE versions SET checkpoint = ? WHERE number = ?"
    database.execute(update, [json.dumps(checkpoint.to_row()), number])
