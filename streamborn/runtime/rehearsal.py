"""Tries each part of a job, and changes nothing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

from streamborn.plugins import Message, Source, check_writable
from streamborn.plugins.registry import name_of
from streamborn.runtime.following import Following
from streamborn.runtime.job import Job, position_key
from streamborn.runtime.judge import Judge
from streamborn.runtime.outputs import refuse_loops
from streamborn.runtime.pipeline import READ_TIMEOUT
from streamborn.runtime.resume import resume_model
from streamborn.runtime.sharding import model_for_replicas
from streamborn.runtime.steps import predicting
from streamborn.storage.shards import has_shards
from streamborn.storage.state_folder import StateFolder

_SAMPLE_RECORDS = 100
_SAMPLE_SECONDS = 3.0


def try_parts(job: Job) -> Iterator[tuple[str, str]]:
    """Yield each table but the sources' with what was found, or raise what `run` would."""
    refuse_loops(job)
    folder = StateFolder(job.state.path.expanduser())
    check_writable(folder.path, as_folder=True)
    last = folder.last()
    if job.state.replicas:
        learner = model_for_replicas(job)
        yield "state", "shared by replicas" if has_shards(folder.path) else "new, for replicas"
    else:
        learner = resume_model(job, folder, last)[0]
        yield "state", f"{last.learned:,} labels learned" if last.model_number else "new"
    with ExitStack() as opened:
        Following(job, learner, Judge(), opened).take_up()
    predicting(learner, job.learning.enabled, job.answers.explain)
    yield "model", name_of(learner.model)
    for role, sink in job.sinks().items():
        found = "can be written to" if sink.check() else "not tried, as its plugin has no check"
        yield role, f"{name_of(sink)}, {found}"


def sample(job: Job, role: str) -> tuple[Sequence[Message], bool]:
    """Return a source's next records and True or, if it has read all, its first ones and False."""
    positions = StateFolder(job.state.path.expanduser()).last().positions
    position = positions.get(position_key(role, source := job.sources()[role]))
    if (messages := _read_some(source, position)) or position is None:
        return messages, True
    return _read_some(source, None), False


def _read_some(source: Source, position: Any) -> Sequence[Message]:
    with closing(source.open(position)) as reader:
        deadline = time.monotonic() + _SAMPLE_SECONDS
        while (messages := reader.read(_SAMPLE_RECORDS, READ_TIMEOUT)) is not None:
            if messages or reader.lag() == 0 or time.monotonic() > deadline:
                return messages
    return []
