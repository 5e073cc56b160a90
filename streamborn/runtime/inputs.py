"""The inputs of a command that reads them once, with no state folder."""

import random
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.documents.fields import Fields
from streamborn.learning.ranges import LearnedRanges
from streamborn.learning.stats import Watcher
from streamborn.plugins import Message, Reader, Source
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve
from streamborn.runtime.feeds import BATCH_RECORDS, READ_TIMEOUT, Backlog, Feed
from streamborn.runtime.pipeline import Pipeline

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
            with as_settings_error():
                source = resolve(
                    Source, ({"type": "stdin"} if name == "-" else place) | self.options | options
                )
            source.local_files()  # a missing file is refused before any is read
            sources.append(self.fields.prepared(source))
        return sources


def files_of(sources: Sequence[Source]) -> set[Path]:
    return {file.resolve() for source in sources for file in source.local_files()}


def first_records(source: Source) -> list[Mapping[str, Any]]:
    records: list[Mapping[str, Any]] = []
    with closing(Backlog(source, None)) as reader:
        for payload, _, _, error, _ in reader.read(_SAMPLE_RECORDS, READ_TIMEOUT) or ():
            if payload is not None and not error:
                with suppress(ValueError):
                    records.append(
                        source.codec.decode(payload) if isinstance(payload, bytes) else payload
                    )
    return records


def _feeds(
    sources: Sequence[Source], ranges: LearnedRanges | None = None, again: bool = False
) -> Generator[Feed]:
    """Open each source in turn. Add what it held to `ranges`, which are skipped unless `again`."""
    for source in sources:
        known = None if ranges is None else ranges.position_in(source)
        with closing(source.open(None if again else known)) as reader:
            yield Feed(reader, source.codec)
            if ranges is not None and (end := reader.position()) is not None:
                ranges.note(source, None, source.joined([known, end] if known else [end]), True)


def _shuffled(feeds: Iterator[Feed]) -> Feed:
    """Read all into memory, and shuffle it always in the same way. The feeds share a codec."""
    messages: list[Message] = []
    half_written: list[Message] = []
    for feed in feeds:
        while feed.is_live:
            messages += feed.read(BATCH_RECORDS, READ_TIMEOUT)
            half_written += feed.reader.half_written()
    random.Random(0).shuffle(messages)
    return Feed(_ListReader(messages, half_written), feed.codec)


def drain(
    sources: Sequence[Source],
    pipeline: Pipeline,
    watch: Watcher,
    shuffle: bool = False,
    **ranges: Any,
) -> None:
    """Send every record down the pipeline. The further arguments are those of `_feeds`."""
    with closing(_feeds(sources, **ranges)) as feeds:
        for finished, feed in enumerate([_shuffled(feeds)] if shuffle else feeds):
            while feed.is_live:
                pipeline.move(feed)
                part = feed.reader.progress()
                watch(pipeline.stats, part and (finished + part) / (1 if shuffle else len(sources)))
    pipeline.check_something_was_accepted()


class _ListReader(Reader):
    """Reads messages that are in memory."""

    def __init__(self, messages: list[Message], half_written: list[Message]) -> None:
        self._messages, self._at = messages, 0
        self._half_written = half_written

    def half_written(self) -> Sequence[Message]:
        found, self._half_written = self._half_written, []
        return found

    def read(self, limit: int, timeout: float) -> Sequence[Message] | None:
        self._at += limit
        return self._messages[self._at - limit : self._at] or None

    def position(self) -> None:
        return None

    def progress(self) -> float:
        return min(1.0, self._at / max(len(self._messages), 1))
