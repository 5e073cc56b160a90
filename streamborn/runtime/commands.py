"""Commands that change a job's model. The job runs them or, if it is stopped, their sender does."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from msgspec.structs import replace

from streamborn._errors import RecordError, SettingsError, StreambornError
from streamborn.answers.classifier import Classifier
from streamborn.documents.answers import Answers
from streamborn.labels.forgetting import Eraser
from streamborn.labels.joiner import Joiner
from streamborn.labels.retention import Retention
from streamborn.labels.taking_back import take_back
from streamborn.models.loading import load_model
from streamborn.plugins import suggest
from streamborn.state.commands import (
    Command,
    CommandFile,
    EditClasses,
    Forget,
    Reply,
    TakeBack,
    TakeCheckpoint,
    TakeUp,
    migrate_old_commands,
    pending_commands,
)
from streamborn.state.folder import FolderInUse, StateFolder
from streamborn.state.kept_rejects import KeptRejects
from streamborn.state.versions import Versions

_PATIENCE_SECONDS = 120
_KEEP_ALL = Retention(keeps_new=True, dedupe=False, documents=2**62, days=math.inf)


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
    classifier = Classifier(model, Answers(fair_labels=True))
    with ExitStack() as opened:
        joiner = None
        commands = [each.peek() for each in pending_commands(folder.path)]
        must_list = any(isinstance(each, Forget) and each.lists_unknown for each in commands)
        if folder.has_ledger() or must_list:
            last = folder.last()
            ledger = opened.enter_context(folder.ledger())
            joiner = Joiner(classifier, ledger, _KEEP_ALL, last.learned, last.tally().documents)

        def save_changed_model() -> None:
            checkpoint = folder.last().in_next_generation()
            if model.evidence:
                checkpoint = checkpoint.with_evidence(model.evidence)
            if joiner:
                turn = joiner.ledger.last_turn
                checkpoint = replace(checkpoint, learned=joiner.learned, taken_back=turn)
            folder.replace_model(model.to_file(), checkpoint)
            classifier.swap(model)

        CommandRunner(folder, classifier, joiner, save_changed_model).run_pending()


class CommandRunner:
    """Replies only after a checkpoint. After a crash before that, the command is run again."""

    def __init__(
        self,
        folder: StateFolder,
        classifier: Classifier,
        joiner: Joiner | None,
        save_changed_model: Callable[[], None],
        save: Callable[[], None] = lambda: None,
        take_up: Callable[[TakeUp], Reply] = lambda command: Reply(failure="the job has stopped"),
    ) -> None:
        """Only a running job has anything else to `save`, or can `take_up` a rebuilt model."""
        self._folder = folder
        self._classifier = classifier
        self._joiner = joiner
        self._ledger = joiner.ledger if joiner else None
        self._save_changed_model = save_changed_model
        self._save = save
        self._take_up = take_up

    def run_pending(self) -> None:
        for file in pending_commands(self._folder.path):
            command = file.claim()
            if command:
                file.answer(self._run(command))

    def _run(self, command: Command) -> Reply:
        if isinstance(command, TakeCheckpoint):
            self._save()
            return Reply()
        if isinstance(command, TakeUp):
            return self._take_up(command)
        if self._classifier.stats.read:  # its thresholds have seen more than the model's file has
            self._classifier.model.evidence = self._classifier.scorer.policy.evidence()
        if isinstance(command, EditClasses):
            return self._edit_classes(command)
        if isinstance(command, TakeBack):
            return self._take_back(command)
        return self._forget(command)

    def _edit_classes(self, command: EditClasses) -> Reply:
        try:
            edit, warnings = self._classifier.model.edit_classes(command.edit())
        except (RecordError, SettingsError) as error:
            return Reply(failure=str(error))
        if self._ledger:
            self._ledger.edit_classes(edit)
        self._save_changed_model()
        return Reply(notes=warnings)

    def _take_back(self, command: TakeBack) -> Reply:
        joiner = self._joiner
        if not (joiner and self._classifier.learns):
            return Reply(failure="the job takes no labels over HTTP, so it keeps none to take back")
        names = joiner.ledger.kept_labels.names()
        if command.by and command.by not in names:
            hint = suggest(command.by, names, most=3)
            return Reply(
                failure=f"the job keeps no label that was given by {command.by!r}; {hint:.300}"
            )
        count = take_back(joiner, command.by, command.since)
        if self._folder.has_changes():
            self._save_changed_model()
        return Reply(count=count, needs_rebuild=joiner.ledger.kept_labels.has_withdrawn())

    def _forget(self, command: Forget) -> Reply:
        folder = self._folder
        learned = self._joiner.learned if self._joiner else 0
        eraser = Eraser(self._classifier.model, self._ledger, learned)
        reply = eraser.forget_ids(command.ids, command.lists_unknown)
        rejected = KeptRejects(folder.path).forget(command.ids)
        if rejected:
            reply.notes.append("The kept rejects with such an id were deleted.")
        if self._ledger:  # without one, the job may also have learned a document of that id
            reply.not_kept = [id_ for id_ in reply.not_kept if id_ not in rejected]
        is_held = any(each.holds_forgotten for each in Versions(folder).kept())
        if reply.not_kept != command.ids or folder.has_changes() or is_held:
            self._save_changed_model()
            try:
                reply.notes.append(erase_leftovers(folder, command.drop_versions))
            except StreambornError as error:  # the one who asked must hear it; the job can go on
                reply.failure = f"{error}. Run this again"
        return reply


def erase_leftovers(folder: StateFolder, drop_versions: bool) -> str:
    """Delete all that may still hold what the current model has forgotten, and say what went."""
    StateFolder(folder.candidate_path).delete()
    StateFolder(folder.rebuild_path).delete()
    versions = Versions(folder).erase_forgotten(drop_all=drop_versions)
    folder.prune(folder.last().model_number, keep=1)
    folder.erase_deleted_rows()
    said = "The checkpoint before this one was deleted."
    if versions:
        said += f" So were these versions for rollback: {', '.join(map(str, versions))}."
    return said
