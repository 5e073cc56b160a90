"""The inputs of a command that reads them once, with no state folder."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from streamborn.plugins import Source
from streamborn.plugins.registry import resolve
from streamborn.runtime.pipeline import BATCH_RECORDS, READ_TIMEOUT, Pipeline
from streamborn.runtime.tally import Watcher


def sources_for(inputs: Sequence[str]) -> list[Source]:
    """Make a source for each file, so that no file is skipped as the copy of another."""
    sources = []
    for name in inputs:
        if name == "-":
            sources.append(resolve(Source, "stdin"))
        else:
            files = resolve(Source, {"type": "file", "path": name}).local_files()
            sources += [resolve(Source, {"type": "file", "path": file}) for file in files]
    return sources


def files_of(sources: Sequence[Source]) -> set[Path]:
    return {file.resolve() for source in sources for file in source.local_files()}


def drain(sources: Sequence[Source], pipeline: Pipeline, watch: Watcher) -> list[Any]:
    """Send every record through the pipeline. Return each source's last position."""
    positions = []
    for finished, source in enumerate(sources):
        with closing(source.open(None)) as reader:
            while (messages := reader.read(BATCH_RECORDS, READ_TIMEOUT)) is not None:
                pipeline.handle(messages, source.codec)
                part = reader.progress()
                watch(pipeline.tally, None if part is None else (finished + part) / len(sources))
            positions.append(reader.position())
    pipeline.check_something_was_accepted()
    return positions
