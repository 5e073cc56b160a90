"""Which model a job goes on with, and from which fields."""

import logging
from typing import Any

from streamborn._errors import SettingsError
from streamborn.learning.classifier import Classifier
from streamborn.learning.loading import read_classifier
from streamborn.learning.model_settings import choose_model, refuse_changes, settings_of
from streamborn.settings.job import Job, position_key
from streamborn.storage.state_folder import Checkpoint, StateFolder

_EXCERPTS = "keep_excerpts"
_log = logging.getLogger(__name__)


def resume(job: Job, folder: StateFolder, last: Checkpoint) -> tuple[Job, Classifier, bool]:
    """Return the job with its fields settled, its model, and whether that is a new one."""
    start_from, started_from = start_of(job, last), last.settings.get("start_from")
    if job.learning.follow:  # until that has a model to give
        stored = read_classifier(folder.path) if last.model_number else None
        classifier = stored or Classifier.new({})
    elif last.learned or (start_from and start_from == started_from):
        stored = read_classifier(folder.path)
        # Settings that the job leaves out come from the model it started from, or are defaults.
        settings = job.model if started_from else settings_of(choose_model(job.model))
        settings = {key: value for key, value in settings.items() if key != _EXCERPTS}
        is_closed = "closed_classes" in settings_of(stored.model) and not started_from
        classifier = stored.adjusted(({"closed_classes": False} if is_closed else {}) | settings)
    else:  # the job has learned nothing yet, so nothing is lost by starting over
        stored, classifier = None, first_model(job)

    classifier = with_excerpts_as_wanted(job, classifier)
    if start_from or job.learning.follow:
        job = job.with_defaults(classifier.fields)
    if last.learned and not job.learning.follow:
        refuse_changes("fields", last.settings["fields"], job.fields.meaning())
        if start_from != started_from:
            _log.warning("Ignoring learning.start_from: %s has a model of its own.", folder.path)
    elif (
        last.accepted
        and not job.learning.follow
        and job.fields.meaning() != last.settings["fields"]
    ):
        _log.warning(
            "The new fields apply to new records. To read all again, use a new state folder."
        )
    if job.learning.enabled:
        classifier.teach_from(job.fields)
    return job, classifier, classifier is not stored


def with_excerpts_as_wanted(job: Job, classifier: Classifier) -> Classifier:
    """A job's model quotes documents only if the job says so, whatever model it began with."""
    if _EXCERPTS not in settings_of(classifier.model):
        return classifier
    return classifier.adjusted({_EXCERPTS: job.model.get(_EXCERPTS, job.answers.examples)})


def start_positions(
    job: Job, last: Checkpoint, classifier: Classifier, skips_learned: bool
) -> dict[str, Any]:
    positions, key = dict(last.positions), position_key("source", job.source)
    if skips_learned and not last.accepted and (seen := classifier.ranges.position_in(job.source)):
        positions[key] = job.source.joined([seen, positions[key]]) if positions.get(key) else seen
    return positions


def start_of(job: Job, last: Checkpoint) -> Any:
    """Name the model that a job starts from, also once its job file no longer does."""
    start_from = job.learning.start_from
    return str(start_from) if start_from else last.settings.get("start_from")


def first_model(job: Job) -> Classifier:
    if job.learning.start_from is None:
        if not job.learning.enabled:
            _log.warning("Learning is off and there is no learning.start_from: expect no answers.")
        return Classifier.new(job.model)
    path = job.learning.start_from.expanduser()
    if not path.exists():
        raise SettingsError(f"learning.start_from: there is no model at {path}")
    classifier = read_classifier(path)
    taught = classifier.fields or job.fields
    then, now = taught.meaning(), job.fields.with_defaults(taught).meaning()
    if (then["text"], then["label"]) == (now["text"], now["label"]):  # else they teach it more
        classifier.ranges.mark_as_inherited()
    try:
        return classifier.adjusted(job.model)
    except SettingsError as error:
        error.add_note(f"The model comes from learning.start_from: {path}")
        raise
