"""Which model a job goes on with, and from which fields."""

import logging
from typing import Any

from streamborn._errors import SettingsError
from streamborn.models.loading import load_model
from streamborn.models.settings import choose_model, refuse_changes, settings_of
from streamborn.models.trained import TrainedModel
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import Checkpoint, Positions
from streamborn.state.folder import StateFolder

_EXCERPTS = "keep_excerpts"
_log = logging.getLogger(__name__)


def resume(job: Job, folder: StateFolder, last: Checkpoint) -> tuple[Job, TrainedModel, bool]:
    """Return the job with its fields settled, its model, and whether that is a new one."""
    start_from = start_of(job, last)
    follows = job.learning.follow is not None
    stored = None
    if follows:  # until that has a model to give
        stored = load_model(folder.path) if last.model_number else None
        model = stored or TrainedModel.new(choose_model({}))
    elif last.learned or (start_from and start_from == last.start_from):
        stored = load_model(folder.path)
        model = stored.adjusted(_settings_to_go_on_with(job, stored, last))
    else:  # the job has learned nothing yet, so nothing is lost by starting over
        model = first_model(job)
    model = with_excerpts_as_wanted(job, model)

    if start_from or follows:
        job = job.with_defaults(model.fields)
    if last.learned and not follows:
        refuse_changes("fields", last.fields or {}, job.fields.meaning())
        if start_from != last.start_from:
            _log.warning("Ignoring learning.start_from: %s has a model of its own.", folder.path)
    elif last.accepted and not follows and last.fields not in (None, job.fields.meaning()):
        _log.warning(
            "The new fields apply to new records. To read all again, use a new state folder."
        )
    if job.learning.enabled:
        model.teach_from(job.fields)
    return job, model, model is not stored


def _settings_to_go_on_with(job: Job, stored: TrainedModel, last: Checkpoint) -> dict[str, Any]:
    """Those that the job leaves out come from the model that it started from, or are defaults."""
    if last.start_from:
        settings = dict(job.model)
    else:
        settings = settings_of(choose_model(job.model))
        if "closed_classes" in settings_of(stored.plugin):
            settings.setdefault("closed_classes", False)
    settings.pop(_EXCERPTS, None)
    return settings


def with_excerpts_as_wanted(job: Job, model: TrainedModel) -> TrainedModel:
    """A job's model quotes documents only if the job says so, whatever model it began with."""
    if _EXCERPTS not in settings_of(model.plugin):
        return model
    return model.adjusted({_EXCERPTS: job.model.get(_EXCERPTS, job.answers.examples)})


def start_positions(
    job: Job, last: Checkpoint, model: TrainedModel, skips_learned: bool
) -> Positions:
    positions = dict(last.positions)
    key = position_key("source", job.source)
    seen = model.ranges.position_in(job.source) if skips_learned and not last.accepted else None
    if seen:
        positions[key] = job.source.joined([seen, positions[key]]) if positions.get(key) else seen
    return positions


def start_of(job: Job, last: Checkpoint) -> str | None:
    """Name the model that a job starts from, also once its job file no longer does."""
    start_from = job.learning.start_from
    return str(start_from) if start_from else last.start_from


def first_model(job: Job) -> TrainedModel:
    if job.learning.start_from is None:
        if not job.learning.enabled:
            _log.warning("Learning is off and there is no learning.start_from: expect no answers.")
        return TrainedModel.new(choose_model(job.model))
    path = job.learning.start_from.expanduser()
    if not path.exists():
        raise SettingsError(f"learning.start_from: there is no model at {path}")
    model = load_model(path)
    taught = model.fields or job.fields
    then = taught.meaning()
    now = job.fields.with_defaults(taught).meaning()
    if (then["text"], then["label"]) == (now["text"], now["label"]):  # else they teach it more
        model.ranges.mark_as_inherited()
    try:
        return model.adjusted(job.model)
    except SettingsError as error:
        error.add_note(f"The model comes from learning.start_from: {path}")
        raise
