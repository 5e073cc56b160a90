"""The state folder in which `serve` keeps what it learns on top of a model file."""

import logging
from pathlib import Path

from msgspec.structs import replace

from streamborn.documents.document import Kind
from streamborn.state.folder import StateFolder
from streamborn.state.journal import Journal
from streamborn.state.journal_steps import Received
from streamborn.state.permissions import OWNER_ONLY

_log = logging.getLogger(__name__)


class ServiceState:
    """Its file `started` is as old as the service's copy of the model."""

    def __init__(self, model: Path, path: Path | None = None) -> None:
        self.folder = StateFolder(path or Path(f"{model}.state"))
        self._model = model
        self._started = self.folder.path / "started"

    def exists(self) -> bool:
        return self._started.exists()

    def is_outdated(self) -> bool:
        return self._model.stat().st_mtime > self._started.stat().st_mtime

    def mark_up_to_date(self) -> None:
        self._started.touch(OWNER_ONLY)

    def prepare(self) -> None:
        """A model that was replaced is served at once, unless labels would be lost by that."""
        folder = self.folder
        if not self.exists():
            folder.create()
            self.mark_up_to_date()
        elif self.is_outdated():
            with folder.locked(for_the_job=True):
                if self._has_labels():
                    _log.warning(
                        "%s has changed, but %s has learned from the old one, and is served.",
                        self._model,
                        folder.path,
                    )
                else:  # a job takes `start_from` for a new model if its checkpoint names no such
                    folder.commit(replace(folder.last(), start_from=None))
                    self.mark_up_to_date()

    def _has_labels(self) -> bool:
        last = self.folder.last()
        steps = Journal(self.folder.path).steps_after(last.positions)
        are_labels = (
            isinstance(each, Received) and each.kind is not Kind.QUESTION for each in steps
        )
        return last.learned > 0 or any(are_labels)
