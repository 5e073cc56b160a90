"""How a rebuilt model becomes a job's own, in one commit, also while that job runs."""

import logging
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from streamborn._errors import StreambornError
from streamborn.answers.details import LineDetails
from streamborn.models.loading import load_model
from streamborn.models.trained import TrainedModel
from streamborn.plugins.registry import name_of
from streamborn.runtime.loop import Loop
from streamborn.runtime.replay import Replay, open_scratch
from streamborn.runtime.stores.single import SingleStore
from streamborn.state.commands import Reply, TakeUp
from streamborn.state.folder import StateFolder
from streamborn.state.ledger import Ledger
from streamborn.state.versions import Versions

_log = logging.getLogger(__name__)


def promote(replay: Replay, folder: StateFolder, ledger: Ledger | None, command: TakeUp) -> int:
    """The replay has reached the last checkpoint. Return the number of the new version."""
    versions = Versions(folder)
    versions.keep_current_model()
    last = folder.last()
    model = replay.classifier.model
    model.evidence = last.scorer.threshold
    checkpoint = replace(replay.checkpoint_after(last), has_left_start=command.has_left_start)
    if ledger:
        replay.update(ledger, last)
    return versions.promote(model.to_file(), checkpoint, command.accuracy, command.keep_versions)


class Handover:
    """The running job's side. A failure leaves the job as it was, and goes to the rebuild."""

    def __init__(self, folder: StateFolder, store: SingleStore, loop: Loop) -> None:
        self._folder = folder
        self._store = store
        self._loop = loop
        self._prepared: tuple[TakeUp, TrainedModel] | None = None

    def prepare(self, command: TakeUp) -> None:
        """Another thread can load the model, while the old one goes on answering."""
        with suppress(StreambornError, OSError):  # `take_up` tries again, and reports it
            self._prepared = (command, self._load(command))

    def take_up(self, command: TakeUp) -> Reply:
        folder = self._folder
        prepared = self._prepared
        self._prepared = None
        self._loop.save_now()
        if folder.last().generation != command.generation:
            return Reply(failure="the job's model was changed meanwhile")
        try:
            model = prepared[1] if prepared and prepared[0] == command else self._load(command)
            version = self._catch_up_and_promote(model, command)
        except (StreambornError, OSError) as error:
            folder.undo_changes()
            if folder.last().generation == command.generation:
                return Reply(failure=str(error))
            raise  # it is committed, so only a restart goes on from there
        self._loop.swap(model)
        self._store.go_on_from(folder.last())
        _log.info("Answering with version %d, a rebuilt %s model.", version, name_of(model.plugin))
        return Reply(version=version)

    def _load(self, command: TakeUp) -> TrainedModel:
        model = load_model(self._folder.rebuild_path).adjusted(command.settings)
        LineDetails(model, self._store.job.answers).blanks(self._store.job.fields)
        model.make_ready()
        return model

    def _catch_up_and_promote(self, model: TrainedModel, command: TakeUp) -> int:
        folder = self._folder
        job = self._store.job
        joiner = self._store.joiner
        with ExitStack() as opened:
            scratch = open_scratch(job, folder.last(), StateFolder(folder.rebuild_path), opened)
            replay = Replay(job, model, folder, scratch, command.reach)
            with folder.kept_labels() as (last, kept):
                replay.follow(last, kept)
            if replay.refused and not command.may_drop_refused:
                reason = replay.refused[0].reason
                raise StreambornError(f"the new model refuses a label that has just come: {reason}")
            return promote(replay, folder, joiner.ledger if joiner else None, command)
