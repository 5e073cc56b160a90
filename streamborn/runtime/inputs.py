"""The inputs of a command that reads them once, with no state folder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from streamborn.plugins import Source
from streamborn.plugins.registry import name_of, resolve
from streamborn.runtime.pipeline import BATCH_RECORDS, READ_TIMEOUT, Pipeline
from streamborn.runtime.tally import Watcher
from streamborn.storage.learner import Learner


def sources_for(inputs: Sequence[str], skips_copies: bool = False) -> list[Source]:
    """Without `skips_copies` each file gets its own source, and so is read whatever it holds."""
    sources = []
    for name in inputs:
        if name == "-":
            sources.append(resolve(Source, "stdin"))
        else:
            files = (source := resolve(Source, {"type": "file", "path": name})).local_files()
            each = (resolve(Source, {"type": "file", "path": file}) for file in files)
            sources += [source] if skips_copies else each
    return sources


def files_of(sources: Sequence[Source]) -> set[Path]:
    return {file.resolve() for source in sources for file in source.local_files()}


class Memory:
    """Keeps a model's ranges, so that it reads of each input only what it has not learned."""

    def __init__(self, learner: Learner, again: bool) -> None:
        self._learner, self._again = learner, again
        self._ends: dict[type[Source], tuple[Source, list[Any]]] = {}

    def start_in(self, source: Source) -> Any:
        if self._again:
            return None
        ends = self._ends.get(type(source))
        return ends[1][-1] if ends else self._learner.position_in(source)

    def note_end(self, source: Source, position: Any) -> None:
        if position is not None:
            self._ends.setdefault(type(source), (source, []))[1].append(position)

    def record(self) -> None:
        for source, ends in self._ends.values():
            known = [each for each in (self._learner.position_in(source), *ends) if each]
            self._learner.note_range(name_of(source), None, source.joined(known), extends=True)


def drain(
    sources: Sequence[Source],
    pipeline: Pipeline,
    watch: Watcher,
    start_in: Callable[[Source], Any] = lambda source: None,
    note_end: Callable[[Source, Any], None] = lambda source, position: None,
) -> None:
    """Send every record through the pipeline."""
    for finished, source in enumerate(sources):
        with closing(source.open(start_in(source))) as reader:
            while (messages := reader.read(BATCH_RECORDS, READ_TIMEOUT)) is not None:
                pipeline.handle(messages, source.codec)
                part = reader.progress()
                watch(pipeline.tally, None if part is None else (finished + part) / len(sources))
            note_end(source, reader.position())
    pipeline.check_something_was_accepted()
