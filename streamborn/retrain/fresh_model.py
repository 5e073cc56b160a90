"""The model that a rebuild begins with."""

from typing import NamedTuple

from streamborn._errors import SettingsError, StreambornError
from streamborn.answers.details import LineDetails
from streamborn.models.settings import choose_model, settings_of, switched
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability
from streamborn.runtime.stores.resume import first_model, with_excerpts_as_wanted
from streamborn.settings.job import Job
from streamborn.state.checkpoint import Checkpoint


class Fresh(NamedTuple):
    """A model that has learned nothing from the job yet."""

    job: Job  # with its fields settled
    model: TrainedModel
    why_no_start: str | None  # if the job began with a model that this one lacks


def fresh_model(job: Job, current: TrainedModel | None, last: Checkpoint) -> Fresh:
    """It has the job's settings, and the edits that were made to the `current` model's classes."""
    wanted = job
    if job.learning.start_from and current:  # the job may leave out whatever that model supplied
        job = job.with_defaults(current.fields)
        wanted = job.with_model(switched(settings_of(current.plugin), job.model))
    model, why_no_start = _first_model(wanted, last)
    model = with_excerpts_as_wanted(job, model)
    if job.learning.start_from:
        job = job.with_defaults(model.fields)
    model.teach_from(job.fields)
    model.plugin.require_support(Capability.SAVE)
    LineDetails(model, job.answers).blanks(job.fields)
    aliases = current.learner.class_rules().aliases if current else {}
    if aliases and model.can(Capability.EDIT_CLASSES):
        model.learner.inherit_edits(aliases)
    return Fresh(job, model, why_no_start)


def _first_model(job: Job, last: Checkpoint) -> tuple[TrainedModel, str | None]:
    if not last.start_from:
        return first_model(job), None
    reason = "the job no longer names it"
    if job.learning.start_from:
        try:
            return first_model(job), None
        except (StreambornError, OSError) as error:
            is_there = job.learning.start_from.expanduser().exists()
            reason = "it cannot be read"
            if is_there and isinstance(error, SettingsError):
                reason = "it has other settings"
    return TrainedModel.new(choose_model(job.model)), reason
