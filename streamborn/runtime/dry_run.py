"""Tries each part of a job, and changes nothing."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from streamborn.answers.asking import check_threshold
from streamborn.answers.details import LineDetails
from streamborn.documents.document import Document
from streamborn.models.trained import TrainedModel
from streamborn.plugins import (
    Message,
    Question,
    Reply,
    Source,
    StreambornError,
    Teacher,
    TeacherFailed,
    check_writable,
)
from streamborn.runtime.following import ModelWatcher
from streamborn.runtime.sinks import check_sinks, refuse_loops
from streamborn.runtime.sources import READ_TIMEOUT
from streamborn.runtime.stores.replica import resume_replica
from streamborn.runtime.stores.resume import resume, start_positions
from streamborn.settings.job import Job, position_key
from streamborn.state.folder import StateFolder
from streamborn.state.shards import has_shards
from streamborn.teaching.questions import Questions

_SAMPLE_RECORDS = 100
_SAMPLE_SECONDS = 3.0


def try_state(job: Job) -> tuple[Job, dict[str, Any], TrainedModel, str]:
    """Give the job and its positions as `run` would settle them, its model, and its state."""
    check_sinks(job)
    refuse_loops(job)
    folder = StateFolder(job.state.path.expanduser())
    check_writable(folder.path, as_folder=True)
    last = folder.last()
    if job.state.replicas:
        job, model = resume_replica(job)
        state = "shared by replicas" if has_shards(folder.path) else "new, for replicas"
    else:
        job, model, _ = resume(job, folder, last)
        state = f"{last.learned:,} labels learned" if last.model_number else "new"
    if job.learning.follow:
        followed = [model]
        ModelWatcher(job).swap_if_ready(followed.append)
        model = followed[-1]
        job = job.with_defaults(model.fields)
    LineDetails(model, job.answers).blanks(job.fields)
    model.learner.load_encoder()
    positions = start_positions(job, last, model, job.learning.skip_learned)
    return job, positions, model, state


def try_teacher(teacher: Teacher, job: Job, model: TrainedModel) -> tuple[Question, Reply]:
    """Make one call, about a text that is none of the user's documents."""
    check_threshold(model.plugin, job.answers)
    questions = Questions(teacher, model)
    questions.require_classes()
    name, description = next(iter(questions.classes.items()))
    question = questions.about(Document("check", f"This is about {description or name}."))
    try:
        with teacher.open() as ask:
            return question, ask(question)
    except TeacherFailed as failure:
        raise StreambornError(f"the teacher failed: {failure}. {failure.detail}".strip()) from None


def sample(job: Job, role: str, positions: dict[str, Any]) -> tuple[Sequence[Message], bool]:
    """Return a source's next records and True or, if it has read all, its first ones and False."""
    source = job.sources()[role]
    position = positions.get(position_key(role, source))
    messages = _read_some(source, position)
    if messages or position is None:
        return messages, True
    return _read_some(source, None), False


def _read_some(source: Source, position: Any) -> Sequence[Message]:
    with closing(source.open(position)) as reader:
        deadline = time.monotonic() + _SAMPLE_SECONDS
        while (messages := reader.read(_SAMPLE_RECORDS, READ_TIMEOUT)) is not None:
            trouble = reader.trouble()
            if trouble and not messages:
                raise StreambornError(trouble.reason)
            if messages or reader.lag() == 0 or time.monotonic() > deadline:
                return messages
    return []
