"""Commands that change a job's model. The job runs them or, if it is stopped, their sender does."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from streamborn._errors import RecordError, SettingsError, StreambornError
from streamborn.labels.forgetting import Eraser
from streamborn.models.loading import load_model
from streamborn.models.trained import TrainedModel
from streamborn.state.commands import (
    Command,
    CommandFile,
    EditClasses,
    Forget,
    Reply,
    migrate_old_commands,
    pending_commands,
)
from streamborn.state.folder import FolderInUse, StateFolder
from streamborn.state.kept_rejects import KeptRejects
from streamborn.state.ledger import Ledger
from streamborn.state.versions import Versions

_PATIENCE_SECONDS = 120


def send_command(folder: StateFolder, command: Command, settings: Mapping[str, Any]) -> Reply:
    """Return once the command's work is on disk. One that fails or waits too long is withdrawn.

    Of the `settings` of the job's model, a stopped job needs those that a model file leaves out.
    """
    folder.refuse_shards()
    if not folder.last().model_number:
        raise StreambornError(f"the job has not run yet: {folder.path} has no checkpoint")
    file = CommandFile.leave(folder.path, command)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    try:
        while True:
            reply = file.take_reply()
            if reply:
                return reply
            if time.monotonic() > deadline and file.withdraw():
                raise StreambornError(
                    "the job has had no pause for a checkpoint, so nothing was changed. Run this "
                    "again."
                )
            _run_or_wait(folder, file, settings)
    finally:
        file.withdraw()


def _run_or_wait(folder: StateFolder, file: CommandFile, settings: Mapping[str, Any]) -> None:
    """Run the command if the job is stopped. Otherwise give the job a moment to do so."""
    try:
        with folder.locked():
            try:
                run_commands_of_stopped_job(folder, settings)
            finally:
                file.abandon()  # if it was interrupted, or has failed
    except FolderInUse:
        time.sleep(0.05)
    except StreambornError:  # the job was killed, perhaps with this command under way
        file.abandon()
        raise


def run_commands_of_stopped_job(folder: StateFolder, settings: Mapping[str, Any]) -> None:
    """The caller holds the folder's lock."""
    migrate_old_commands(folder.path)
    if not pending_commands(folder.path):
        return
    model = load_model(folder.path).with_unsaved(settings)

    def checkpoint() -> None:
        last = folder.last()
        folder.replace_model(
            model.to_file(), last.with_evidence(model.evidence) if model.evidence else last
        )

    with ExitStack() as opened:
        ledger = opened.enter_context(folder.ledger()) if folder.has_ledger() else None
        CommandRunner(folder, model, ledger, folder.last().learned, checkpoint).run_pending()


class CommandRunner:
    """Replies only after a checkpoint. After a crash before that, the command is run again."""

    def __init__(
        self,
        folder: StateFolder,
        model: TrainedModel,
        ledger: Ledger | None,
        learned: int,
        checkpoint: Callable[[], None],
    ) -> None:
        self._folder = folder
        self._model = model
        self._ledger = ledger
        self._learned = learned
        self._checkpoint = checkpoint

    def run_pending(self) -> None:
        for file in pending_commands(self._folder.path):
            command = file.claim()
            if isinstance(command, EditClasses):
                file.answer(self._edit_classes(command))
            elif isinstance(command, Forget):
                file.answer(self._forget(command))

    def _edit_classes(self, command: EditClasses) -> Reply:
        try:
            edit, warnings = self._model.edit_classes(command.edit())
        except (RecordError, SettingsError) as error:
            return Reply(failure=str(error))
        if self._ledger:
            self._ledger.edit_classes(edit)
        self._checkpoint()
        return Reply(notes=warnings)

    def _forget(self, command: Forget) -> Reply:
        folder = self._folder
        reply = Eraser(self._model, self._ledger, self._learned).forget_ids(command.ids)
        rejected = KeptRejects(folder.path).forget(command.ids)
        if rejected:
            reply.notes.append("The kept rejects with such an id were deleted.")
        if self._ledger:  # without one, the job may also have learned a document of that id
            reply.not_kept = [id_ for id_ in reply.not_kept if id_ not in rejected]
        if reply.not_kept != command.ids or folder.has_changes():
            self._checkpoint()
            try:
                reply.notes.append(erase_leftovers(folder, command.drop_versions))
            except StreambornError as error:  # the one who asked must hear it; the job can go on
                reply.failure = f"{error}. Run this again"
        return reply


def erase_leftovers(folder: StateFolder, drop_versions: bool) -> str:
    """Delete all that may still hold what the current model has forgotten, and say what went."""
    StateFolder(folder.candidate_path).delete()
    versions = Versions(folder).erase_forgotten(drop_all=drop_versions)
    folder.prune(folder.last().model_number, keep=1)
    folder.erase_deleted_rows()
    said = "The checkpoint before this one was deleted."
    if versions:
        said += f" So were these versions for rollback: {', '.join(map(str, versions))}."
    return said
