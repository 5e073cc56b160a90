"""Which model a job goes on with."""

import logging

from streamborn._errors import SettingsError
from streamborn.runtime.job import Job
from streamborn.runtime.judge import Judge
from streamborn.storage.learner import Learner, choose_model, refuse_changes, settings_of
from streamborn.storage.state_folder import Checkpoint, StateFolder, read_model_or_state

_log = logging.getLogger(__name__)


def resume_model(job: Job, folder: StateFolder, last: Checkpoint) -> tuple[Learner, bool]:
    """Return the model to go on with, and whether it differs from the folder's current one."""
    if job.learning.follow:  # until that has a model to give
        return (
            (folder.current_model().learner, False)
            if last.model_number
            else (Learner.new({}), True)
        )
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
        return first_model(job), True

    stored = folder.current_model().learner
    # Settings that the job leaves out come from the model it started from, or else are defaults.
    inherits = last.settings["start_from"]
    learner = stored.adjusted(job.model if inherits else settings_of(choose_model(job.model)))
    return learner, learner is not stored


def resume_judge(job: Job, last: Checkpoint) -> Judge:
    """A job that starts from another's state folder also starts from its abstention window."""
    judge = Judge.resumed(job.answers.target_precision, last.judge)
    start_from = job.learning.start_from
    if "threshold" not in last.judge and start_from:
        judge.take_window_from(StateFolder(start_from.expanduser()).last().judge)
    return judge


def first_model(job: Job) -> Learner:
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
