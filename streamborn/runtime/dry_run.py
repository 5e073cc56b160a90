"""Tries each part of a job, and changes nothing."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from streamborn.learning.classifier import Classifier
from streamborn.learning.details import LineDetails
from streamborn.plugins import Message, Source, StreambornError, check_writable
from streamborn.runtime.feeds import READ_TIMEOUT
from streamborn.runtime.following import ModelWatcher
from streamborn.runtime.outputs import check_sinks, refuse_loops
from streamborn.runtime.stores.replica import resume_replica
from streamborn.runtime.stores.resume import resume, start_positions
from streamborn.settings.job import Job, position_key
from streamborn.storage.shards import has_shards
from streamborn.storage.state_folder import StateFolder

_SAMPLE_RECORDS = 100
_SAMPLE_SECONDS = 3.0


def try_state(job: Job) -> tuple[Job, dict[str, Any], Classifier, str]:
    """Give the job and its positions as `run` would settle them, its model, and its state."""
    check_sinks(job)
    refuse_loops(job)
    folder = StateFolder(job.state.path.expanduser())
    check_writable(folder.path, as_folder=True)
    last = folder.last()
    if job.state.replicas:
        job, classifier = resume_replica(job)
        state = "shared by replicas" if has_shards(folder.path) else "new, for replicas"
    else:
        job, classifier, _ = resume(job, folder, last)
        state = f"{last.learned:,} labels learned" if last.model_number else "new"
    if job.learning.follow:
        ModelWatcher(job).swap_if_ready((followed := [classifier]).append)
        job = job.with_defaults((classifier := followed[-1]).fields)
    LineDetails(classifier, job.answers).blanks(job.fields)
    classifier.load_encoder()
    positions = start_positions(job, last, classifier, job.learning.skip_learned)
    return job, positions, classifier, state


def sample(job: Job, role: str, positions: dict[str, Any]) -> tuple[Sequence[Message], bool]:
    """Return a source's next records and True or, if it has read all, its first ones and False."""
    position = positions.get(position_key(role, source := job.sources()[role]))
    if (messages := _read_some(source, position)) or position is None:
        return messages, True
    return _read_some(source, None), False


def _read_some(source: Source, position: Any) -> Sequence[Message]:
    with closing(source.open(position)) as reader:
        deadline = time.monotonic() + _SAMPLE_SECONDS
        while (messages := reader.read(_SAMPLE_RECORDS, READ_TIMEOUT)) is not None:
            if not messages and (trouble := reader.trouble()):
                raise StreambornError(trouble.reason)
            if messages or reader.lag() == 0 or time.monotonic() > deadline:
                return messages
    return []
