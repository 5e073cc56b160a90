"""Cuts what is unread in some files into pieces, which workers read for themselves."""

import math
import os
import zlib
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from streamborn.plugins import SourceError, Span, Splits
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.content import BUFFER_BYTES, content_of
from streamborn_connectors.file.formats.layout import JsonValues, OneALine
from streamborn_connectors.file.formats.lines import HEAD_BYTES, Consumed, Lines
from streamborn_connectors.file.formats.records import look_at, read_records
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.positions.half_written import resume_in
from streamborn_connectors.file.positions.ranges import Range, Ranges
from streamborn_connectors.file.positions.recognition import unread
from streamborn_connectors.file.reader import BatchingReader, Sized, sized_records

# Each piece ends in a sum of two models, so pieces are as few as keep every worker busy.
_LARGEST_PIECE = 1 << 30
_SMALLEST_PIECE = 1 << 16
_NO_END = 2**62


class _Stretch(NamedTuple):
    """Part of one file's content. A piece is a list of these."""

    path: str
    name: str
    start: int
    lines_before: int
    stop: int
    file_size: int
    fingerprint: int


def split_files(files: list[Path], ranges: Ranges, workers: int) -> Splits | None:
    """This hashes all that it hands out, in order, and so skips just what one reader would."""
    start = ranges.position()
    known = {name: each.length for name, each in ranges.by_path.items()}
    total = sum(max(0, each.stat().st_size - known.get(shown(each), 0)) for each in files)
    count = workers * math.ceil(max(total, 1) / workers / _LARGEST_PIECE)
    size = max(math.ceil(total / count), _SMALLEST_PIECE)

    pieces: list[list[_Stretch]] = []
    room = 0
    for path, resume in unread(files, ranges):
        name = shown(path)
        with reading(name), path.open("rb", BUFFER_BYTES) as file:
            if resume_in(file, name, ranges.dialect, resume).half_written:
                return None  # a worker's model has nothing to take back
        for stretch in _stretches(path, resume, ranges, room if room > 0 else size, size):
            if room <= 0:
                pieces.append([])
                room = size
            pieces[-1].append(stretch)
            room -= stretch.stop - stretch.start
    return Splits(Span(start, ranges.position()), pieces)


def _stretches(
    path: Path, resume: Consumed | None, ranges: Ranges, room: int, size: int
) -> Iterator[_Stretch]:
    """Fill the `room` that the last piece has left, and then pieces of `size`."""
    name = shown(path)
    dialect = ranges.dialect
    with reading(name), path.open("rb", BUFFER_BYTES) as file:

        def from_the_start() -> Lines:
            file.seek(0)
            return Lines(file, name, dialect)

        layout = look_at(from_the_start())[0]
        lines = from_the_start()
        records = read_records(lines, resume and resume.copy())
        if next(records, None) is None:
            return
        if isinstance(layout, JsonValues):  # its range stops before the closing bracket
            deque(records, maxlen=0)
        end = lines.consumed.length if isinstance(layout, JsonValues) else _NO_END
        file_size = os.fstat(file.fileno()).st_size
        facts = file_size, _fingerprint(file, file_size)

        file.seek(0)
        content = content_of(file, dialect)
        consumed = resume or Consumed()
        can_be_cut = content is file and isinstance(layout, OneALine)
        content.seek(consumed.length)
        while consumed.length < end and content.peek(1):
            start = consumed.length, consumed.lines
            consumed.add_from(content, until=consumed.length + room if can_be_cut else end)
            while can_be_cut and (line := content.readline(BUFFER_BYTES)):
                consumed.add(line)
                if line.endswith(b"\n"):
                    break
            yield _Stretch(str(path.absolute()), name, *start, consumed.length, *facts)
            room = size
        ranges.remember(name, Range.of(consumed), whole=True)


def _fingerprint(file: BinaryIO, size: int) -> int:
    """Of both ends of the first `size` bytes, which appending leaves as they are."""
    crc = 0
    for start in (0, max(0, size - HEAD_BYTES)):
        file.seek(start)
        crc = zlib.crc32(file.read(min(size, HEAD_BYTES)), crc)
    return crc


class PieceReader(BatchingReader):
    """Reads one piece, and makes sure that its files are those that were cut."""

    def __init__(self, piece: Any, dialect: Dialect) -> None:
        super().__init__(self._read(piece, dialect))

    def position(self) -> None:
        return None

    def _read(self, stretches: list[_Stretch], dialect: Dialect) -> Generator[Sized]:
        for path, name, start, lines_before, stop, file_size, fingerprint in stretches:
            with reading(f"{path} on a worker"), Path(path).open("rb", BUFFER_BYTES) as file:
                if _fingerprint(file, file_size) != fingerprint:
                    raise SourceError(
                        f"{path} has changed, or a worker has another file at that path"
                    )
                file.seek(0)
                resume = Consumed(start, lines_before) if start else None
                yield from sized_records(Lines(file, name, dialect, stop), resume, self)
