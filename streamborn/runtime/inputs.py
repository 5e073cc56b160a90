"""The inputs of a command that reads them once, with no state folder."""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.plugins import Codec, Message, Source
from streamborn.plugins.options import explained
from streamborn.plugins.registry import name_of, resolve
from streamborn.runtime.pipeline import BATCH_RECORDS, Pipeline, batches_of
from streamborn.runtime.records import Fields
from streamborn.runtime.tally import Watcher
from streamborn.storage.learner import Learner


class Reading(NamedTuple):
    """How a command is to read its inputs."""

    fields: Fields
    options: dict[str, Any]  # of the sources

    def sources(self, inputs: Sequence[str], copies: str = "read") -> list[Source]:
        sources = []
        for name in inputs:
            place = (
                {"type": "stdin"}
                if name == "-"
                else {"type": "file", "path": name, "copies": copies}
            )
            with explained():
                sources.append(resolve(Source, place | self.options).expecting(self.fields.names()))
            sources[-1].local_files()  # a missing file is refused before any is read
        return sources


def files_of(sources: Sequence[Source]) -> set[Path]:
    return {file.resolve() for source in sources for file in source.local_files()}


class Memory:
    """Keeps a model's ranges, so that it reads of each input only what it has not learned."""

    def __init__(self, learner: Learner, again: bool) -> None:
        self._learner, self._again = learner, again
        self._ends: list[Any] = []
        self._source: Source | None = None  # only files have positions

    def start_in(self, source: Source) -> Any:
        return None if self._again else self._all_known(source)

    def note_end(self, source: Source, position: Any) -> None:
        if position is not None:
            self._source, self._ends = source, [*self._ends * self._again, position]

    def record(self) -> None:
        if source := self._source:
            self._learner.note_range(name_of(source), None, self._all_known(source), extends=True)

    def _all_known(self, source: Source) -> Any:
        known = [each for each in (self._learner.position_in(source), *self._ends) if each]
        return source.joined(known) if known else None


def drain(
    sources: Sequence[Source],
    pipeline: Pipeline,
    watch: Watcher,
    memory: Memory | None = None,
    shuffle: bool = False,
) -> None:
    """Send every record through the pipeline. Shuffling holds them all in memory."""
    batches = _batches(sources, memory)
    for messages, codec, fraction in _shuffled(batches) if shuffle else batches:
        pipeline.handle(messages, codec)
        watch(pipeline.tally, fraction)
    pipeline.check_something_was_accepted()


_Batch = tuple[Sequence[Message], Codec, float | None]  # with the fraction done


def _batches(sources: Sequence[Source], memory: Memory | None) -> Iterator[_Batch]:
    for finished, source in enumerate(sources):
        with closing(source.open(memory and memory.start_in(source))) as reader:
            for messages in batches_of(reader):
                part = reader.progress()
                yield messages, source.codec, part and (finished + part) / len(sources)
            if memory:
                memory.note_end(source, reader.position())


def _shuffled(batches: Iterator[_Batch]) -> Iterator[_Batch]:
    """Always in the same way. The inputs of one command share their codec."""
    read = list(batches)
    messages = [message for batch, _, _ in read for message in batch]
    random.Random(0).shuffle(messages)
    for at in range(0, len(messages), BATCH_RECORDS):
        yield messages[at : at + BATCH_RECORDS], read[0][1], at / len(messages)
