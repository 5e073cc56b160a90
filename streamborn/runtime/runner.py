"""Runs a job from its last checkpoint until its source ends or it is asked to stop."""

import logging
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from streamborn._errors import SettingsError
from streamborn.plugins import Sink, Source, Writer
from streamborn.runtime.checkpoints import Checkpointer, position_key
from streamborn.runtime.job import Job
from streamborn.runtime.pipeline import BATCH_RECORDS, READ_TIMEOUT, Pipeline, predicting
from streamborn.runtime.tally import Tally, Watcher
from streamborn.storage.learner import Learner, choose_model, refuse_changes, settings_of
from streamborn.storage.state_folder import Checkpoint, StateFolder, read_model_or_state

_log = logging.getLogger(__name__)


def run_job(job: Job, watch: Watcher, stop: threading.Event) -> Tally:
    folder = StateFolder(job.state.path.expanduser())
    with folder.locked(), ExitStack() as opened:
        last = folder.last()
        learner, model_is_new = _resume_model(job, folder, last)

        writers: dict[str, Writer] = {}

        def open_sink(role: str, sink: Sink) -> Writer:
            key = position_key(role, sink)
            writers[key] = opened.enter_context(closing(sink.open(last.positions.get(key))))
            return writers[key]

        predictions, rejects = open_sink("sink", job.sink), None
        if job.rejects:
            rejects = predictions if job.rejects == job.sink else open_sink("rejects", job.rejects)
        _refuse_shared_files(job)
        position = last.positions.get(position_key("source", job.source))
        reader = opened.enter_context(closing(job.source.open(position)))

        step = predicting(learner, learn=job.learning.enabled)
        pipeline = Pipeline(job.fields, step, predictions, rejects, last.accepted > 0)
        checkpoints = Checkpointer(job, folder, learner, reader, writers, pipeline.tally)
        checkpoints.take(model_is_new)  # so that a crash never cuts what the sinks held before
        while not stop.is_set():
            limit = min(BATCH_RECORDS, checkpoints.records_until_due())
            if (messages := reader.read(limit, READ_TIMEOUT)) is None:
                break
            pipeline.handle(messages, job.source.codec)
            watch(pipeline.tally, reader.progress())
            checkpoints.take_if_due()
        checkpoints.take_if_anything_new()

    pipeline.check_something_was_accepted()
    pipeline.warn_of_unseen_fields(with_label=job.learning.enabled)
    return pipeline.tally


def _resume_model(job: Job, folder: StateFolder, last: Checkpoint) -> tuple[Learner, bool]:
    """Return the model to go on with, and whether it differs from the folder's current one."""
    now = job.remembered(last.settings)
    if last.accepted and not last.learned and now["fields"] != last.settings["fields"]:
        _log.warning(
            "The new fields apply to new records. To read all again, use a new state folder."
        )
    if last.learned:
        refuse_changes("fields", last.settings["fields"], now["fields"])
        if now["start_from"] != last.settings["start_from"]:
            _log.warning("Ignoring learning.start_from: %s has a model of its own.", folder.path)
    elif now["start_from"] is None or now["start_from"] != last.settings.get("start_from"):
        # The job has learned nothing yet, so nothing is lost by starting over.
        return _first_model(job), True

    stored = folder.current_model().learner
    # Settings that the job leaves out come from the model it started from, or else are defaults.
    inherits = last.settings["start_from"]
    learner = stored.adjusted(job.model if inherits else settings_of(choose_model(job.model)))
    return learner, learner is not stored


def _first_model(job: Job) -> Learner:
    if job.learning.start_from is None:
        if not job.learning.enabled:
            _log.warning("Learning is off and there is no learning.start_from: expect no answers.")
        return Learner.new(job.model)
    path = job.learning.start_from.expanduser()
    if not path.exists():
        raise SettingsError(f"learning.start_from: there is no model at {path}")
    learner = read_model_or_state(path).learner
    try:
        return learner.adjusted(job.model)
    except SettingsError as error:
        error.add_note(f"The model comes from learning.start_from: {path}")
        raise


def _refuse_shared_files(job: Job) -> None:
    roles: dict[str, Source | Sink | None] = {"source": job.source, "sink": job.sink}
    roles["rejects"] = None if job.rejects == job.sink else job.rejects
    users: dict[Path, str] = {}
    for role, connector in roles.items():
        for file in connector.local_files() if connector else ():
            if file.is_file() and (other := users.setdefault(file.resolve(), role)) != role:
                raise SettingsError(
                    f"{file} belongs to both [{other}] and [{role}]; move one of them"
                )
