"""Reads again what a job has read of its sources, whether or not the job goes on meanwhile."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from streamborn._errors import SourceError
from streamborn.documents.document import Kind
from streamborn.plugins import Message, Reader, Recognizer, Source, Span
from streamborn.runtime.pipeline import BATCH_RECORDS
from streamborn.runtime.sources import KINDS, READ_TIMEOUT, Backlog, Feed
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import Positions, Tally


def repeatable_sources(job: Job, positions: Positions) -> dict[str, Source]:
    """List by role those that a job has begun to read, and that are no pipes."""
    sources = job.sources().items()
    return {r: each for r, each in sources if positions.get(position_key(r, each)) is not None}


def recognizers(job: Job, ends: Sequence[Positions]) -> dict[Kind, Recognizer]:
    """Give what tells of a source's record whether it lies before one of these positions."""
    found = {}
    for role, source in job.sources().items():
        own = filter(None, [each.get(position_key(role, source)) for each in ends])
        spans = [Span(None, end) for end in own]
        recognizer = source.recognizer(spans) if spans else None
        if recognizer:
            found[KINDS[role]] = recognizer
    return found


def can_go_on(job: Job, positions: Positions) -> bool:
    """Tell whether the sources can be read on from there. A rewritten file cannot."""
    for role, source in repeatable_sources(job, positions).items():
        try:
            with closing(Backlog(source, positions[position_key(role, source)])) as reader:
                while reader.read(BATCH_RECORDS, READ_TIMEOUT) is not None and source.local_files():
                    pass
        except SourceError:
            return False
    return True


def open_history(
    job: Job,
    start: Positions,
    end: Positions,
    opened: ExitStack,
    is_bounded: bool = True,
    expected: Tally | None = None,
) -> dict[str, Feed]:
    """Open, by role, the sources that have an `end`. Unless it `is_bounded`, they go on past it.

    If it is known how many records are `expected`, no source is read beyond the last of them.
    """
    known = recognizers(job, [end]) if is_bounded else {}
    counts = (
        {"source": expected.source_records, "labels": expected.label_records} if expected else {}
    )
    feeds = {}
    for role, source in repeatable_sources(job, end).items():
        key = position_key(role, source)
        if is_bounded and start.get(key) == end[key]:
            continue
        reader: Reader = opened.enter_context(closing(Backlog(source, start.get(key))))
        if is_bounded:
            reader = _ReadBefore(reader, known[KINDS[role]], counts.get(role))
        feeds[role] = Feed(reader, source.codec, KINDS[role])
    return feeds


class _ReadBefore(Reader):
    """Gives only the records that a job has read."""

    def __init__(self, reader: Reader, recognizer: Recognizer, count: int | None) -> None:
        self._reader = reader
        self._recognizer = recognizer
        self._missing = count

    def read(self, limit: int, timeout: float) -> Sequence[Message] | None:
        if self._missing is not None and self._missing <= 0:
            return None
        messages = self._reader.read(limit, timeout)
        if messages is None:
            return None
        known = list(filter(self._recognizer.has_read, messages))
        if self._missing is not None:
            self._missing -= len(known)
        return known

    def position(self) -> Any:
        return self._reader.position()

    def progress(self) -> float | None:
        return self._reader.progress()
