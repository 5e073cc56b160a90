"""The inputs of a command that reads them once, with no state folder."""

import random
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.answers.stats import Watcher
from streamborn.documents.fields import Fields
from streamborn.models.ranges import LearnedRanges
from streamborn.plugins import Message, Reader, Source
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve
from streamborn.runtime.diagnosis import HeldRejects, Write, check_something_was_accepted
from streamborn.runtime.pipeline import BATCH_RECORDS, Pipeline
from streamborn.runtime.sinks import Outputs
from streamborn.runtime.sources import READ_TIMEOUT, Backlog, Feed

_SAMPLE_RECORDS = 2000


class InputOptions(NamedTuple):
    """How a command is to read its inputs."""

    fields: Fields
    options: dict[str, Any]  # of the sources

    def with_defaults(self, taught: Fields | None) -> "InputOptions":
        return self._replace(fields=self.fields.with_defaults(taught))

    def sources(self, inputs: Sequence[str], copies: str = "read", **options: Any) -> list[Source]:
        sources = []
        for name in inputs:
            place = {"type": "file", "path": name, "copies": copies}
            if name == "-":
                place = {"type": "stdin"}
            with as_settings_error():
                source = resolve(Source, place | self.options | options)
            source.local_files()  # a missing file is refused before any is read
            sources.append(self.fields.prepared(source))
        return sources


def files_of(sources: Sequence[Source]) -> set[Path]:
    return {file.resolve() for source in sources for file in source.local_files()}


def first_records(source: Source) -> list[Mapping[str, Any]]:
    records: list[Mapping[str, Any]] = []
    with closing(Backlog(source, None)) as reader:
        for message in reader.read(_SAMPLE_RECORDS, READ_TIMEOUT) or ():
            payload = message.payload
            if payload is None or message.error:
                continue
            with suppress(ValueError):
                records.append(
                    source.codec.decode(payload) if isinstance(payload, bytes) else payload
                )
    return records


def read_all(
    sources: Sequence[Source],
    pipeline: Pipeline,
    watch: Watcher,
    write: Write | None = None,
    *,
    holds_rejects: bool = True,
    shuffle: bool = False,
    ranges: LearnedRanges | None = None,
    again: bool = False,
) -> None:
    """Send every record down the pipeline. Unless told how to `write`, it only logs the rejects.

    What the sources held is added to `ranges`. What is there already is skipped, unless `again`.
    """
    writer = HeldRejects(pipeline, write or Outputs({}).write, holds_rejects)
    with closing(_readers(sources, ranges, again)) as readers:
        feeds = [(_shuffled(readers), sources[0])] if shuffle and sources else readers
        for finished, (reader, source) in enumerate(feeds):
            feed = Feed(reader, source.codec)
            while feed.is_live:
                feed.send(feed.read(pipeline.batch_limit()), pipeline, writer.write)
                part = reader.progress()
                watch(pipeline.stats, part and (finished + part) / (1 if shuffle else len(sources)))
    check_something_was_accepted(pipeline)


def _readers(
    sources: Sequence[Source], ranges: LearnedRanges | None, again: bool
) -> Generator[tuple[Reader, Source]]:
    for source in sources:
        known = ranges.position_in(source) if ranges else None
        with closing(source.open(None if again else known)) as reader:
            yield reader, source
            end = reader.position() if ranges else None
            if ranges and end is not None:
                ranges.note(source, None, source.joined([known, end] if known else [end]), True)


def _shuffled(readers: Iterator[tuple[Reader, Source]]) -> Reader:
    """Read all into memory, and shuffle it always in the same way. The sources share a codec."""
    messages: list[Message] = []
    half_written: list[Message] = []
    for reader, source in readers:
        feed = Feed(reader, source.codec)
        while feed.is_live:
            messages += feed.read(BATCH_RECORDS)
        half_written += feed.half_written
    random.Random(0).shuffle(messages)
    return _ListReader(messages, half_written)


class _ListReader(Reader):
    """Reads messages that are in memory."""

    def __init__(self, messages: list[Message], half_written: list[Message]) -> None:
        self._messages = messages
        self._at = 0
        self._half_written = half_written

    def half_written(self) -> Sequence[Message]:
        found = self._half_written
        self._half_written = []
        return found

    def read(self, limit: int, timeout: float) -> Sequence[Message] | None:
        self._at += limit
        return self._messages[self._at - limit : self._at] or None

    def position(self) -> None:
        return None

    def progress(self) -> float:
        return min(1.0, self._at / max(len(self._messages), 1))
