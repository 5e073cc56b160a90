"""The `file` source."""

import io
import logging
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from streamborn.plugins import Codec, Message, Reader, Source
from streamborn_connectors.file.follow import Follower
from streamborn_connectors.file.lines import BATCH_BYTES, BUFFER_BYTES, Consumed, Lines, reading
from streamborn_connectors.file.paths import expand, shown
from streamborn_connectors.file.ranges import Match, Range, Ranges, rewritten
from streamborn_connectors.file.records import read_records
from streamborn_connectors.oversize import MaxRecordBytes
from streamborn_connectors.pump import PumpedReader

_log = logging.getLogger(__name__)


class StreamSource(Source):
    """A source of JSON Lines or CSV, perhaps gzipped."""

    max_record_bytes: MaxRecordBytes

    def chosen_codec(self) -> Codec | None:
        return self.codec if "codec" in self.model_fields_set else None

    def read_once(self, file: Path | int, name: str) -> Reader:
        """Read something that can be neither rewound nor recognised later, such as a pipe."""

        def messages() -> Iterator[Message]:
            with reading(name), io.FileIO(file, closefd=isinstance(file, Path)) as raw:
                lines = Lines(io.BufferedReader(raw), name, self.max_record_bytes)
                yield from read_records(lines, self.chosen_codec())

        return PumpedReader(messages())


class FileSource(StreamSource):
    """Reads a file, a folder or a glob, and never the same content twice."""

    path: Path
    follow: bool = False

    def open(self, position: Any) -> Reader:
        files, others = expand(self.path, may_be_empty=self.follow)
        if others:
            _log.info("Passing over files of other kinds (%d), such as %s.", len(others), others[0])
        if len(files) == 1 and not files[0].is_file():
            return self.read_once(files[0], shown(files[0]))
        if self.follow:
            if not files:
                _log.warning("There is no file at %s yet; waiting for one.", shown(self.path))
            return Follower(self.path, self.chosen_codec(), self.max_record_bytes, position)
        return _FileReader(self, files, Ranges(position))

    def local_files(self) -> list[Path]:
        return expand(self.path, may_be_empty=self.follow)[0]


class _FileReader(Reader):
    def __init__(self, source: FileSource, files: list[Path], ranges: Ranges) -> None:
        self._source, self._files, self._ranges = source, files, ranges
        self._sizes = [each.stat().st_size for each in files]
        self._total_bytes, self._finished_bytes = sum(self._sizes), 0
        self._open: tuple[BinaryIO, Lines] | None = None
        self._unchanged: list[str] = []
        self._messages = self._read_files()

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        batch, size = [], 0
        for message, length in self._messages:
            batch.append(message)
            size += length
            if len(batch) >= limit or size >= BATCH_BYTES:
                break
        return batch or None

    def position(self) -> Any:
        if self._open:
            self._remember(self._open[1], whole=False)
        return self._ranges.position()

    def progress(self) -> float:
        done = self._finished_bytes + (self._open[0].tell() if self._open else 0)
        return min(1.0, done / max(self._total_bytes, 1))

    def close(self) -> None:
        self._messages.close()

    def _read_files(self) -> Generator[tuple[Message, int]]:
        for path, size in zip(self._files, self._sizes, strict=True):
            name = shown(path)
            match = self._recognise(path, name)
            if match and match.is_whole_file:
                self._ranges.remember(name, match.range, whole=True)
            else:
                self._announce_unchanged()
                yield from self._read_file(path, name, match.consumed if match else None)
            self._finished_bytes += size
        self._announce_unchanged()

    def _read_file(
        self, path: Path, name: str, resume: Consumed | None
    ) -> Iterator[tuple[Message, int]]:
        """Yield each record with its size in the file."""
        with reading(name), path.open("rb", BUFFER_BYTES) as file:
            lines = Lines(file, name, self._source.max_record_bytes)
            before = resume.length if resume else 0
            for message in read_records(lines, self._source.chosen_codec(), resume):
                # Only now, since a header alone would match every file of its kind.
                self._open = file, lines
                yield message, lines.consumed.length - before
                before = lines.consumed.length
            if self._open:
                self._remember(lines, whole=True)
            self._open = None

    def _remember(self, lines: Lines, whole: bool) -> None:
        self._ranges.remember(lines.name, Range.of(lines.consumed), whole)

    def _recognise(self, path: Path, name: str) -> Match | None:
        """Find how much of a file has been read, under any name, and say so."""
        matches, expected = self._ranges.matches(path, name), self._ranges.by_path.get(name)
        if expected and all(match.range != expected for match in matches):
            holds_nothing_new = matches and matches[-1].is_whole_file
            if not (holds_nothing_new or self._has_moved(expected)):
                raise rewritten(name)
            self._ranges.displace(name)
        if not matches:
            return None
        match = matches[-1]
        if match.is_whole_file and match.range == expected:
            self._unchanged.append(name)
        else:
            part = "all" if match.is_whole_file else f"up to line {match.consumed.lines:,}"
            where = "" if match.range == expected else " under another name"
            _log.info("Skipping %s of %s: already read%s.", part, name, where)
        return match

    def _has_moved(self, range_: Range) -> bool:
        matches = (self._ranges.matches(path, shown(path)) for path in self._files)
        return any(match.range == range_ for each in matches for match in each)

    def _announce_unchanged(self) -> None:
        if names := self._unchanged:
            more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
            _log.info("Skipping all of %s%s: already read.", names[0], more)
            names.clear()
