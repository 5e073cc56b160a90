"""Tells whether a record lies before a position, which is how a job knows what a model has read."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from streamborn.plugins import Message, Recognizer
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.folders import content_in, hash_of
from streamborn_connectors.file.formats.content import BUFFER_BYTES
from streamborn_connectors.file.formats.layout import JsonValues
from streamborn_connectors.file.formats.lines import Consumed, Lines
from streamborn_connectors.file.formats.records import look_at, read_records
from streamborn_connectors.file.maildir import hash_of_mail
from streamborn_connectors.file.positions.half_written import resume_in
from streamborn_connectors.file.positions.ranges import Ranges
from streamborn_connectors.file.positions.recognition import known_part

_log = logging.getLogger(__name__)


class FileRecognizer(Recognizer):
    """The records of a file have rising numbers, so each file has a last known number."""

    def __init__(self, position: Any, dialect: Dialect) -> None:
        self._ranges = Ranges(position, dialect)
        self._by_name: dict[str, str] = position.get("documents", {})
        self._documents = set(self._by_name.values())
        self._last_known: dict[str, int] = {}
        self._last_asked: dict[str, int] = {}
        self._halves: dict[str, tuple[Message, ...]] = {}  # by the origin of the finished record
        self._due_halves: list[Message] = []

    def half_written(self) -> list[Message]:
        found = self._due_halves
        self._due_halves = []
        return found

    def has_read(self, message: Message) -> bool:
        if message.number is None:  # a whole file
            return self._is_known_document(message)
        name = message.part
        number = message.number
        if number <= self._last_asked.get(name, number):  # a new file, or a rotated one
            self._last_known[name] = self._last_known_number(Path(name), name)
        self._last_asked[name] = number
        self._due_halves += self._halves.pop(message.origin, ())
        return number <= self._last_known[name]

    def _is_known_document(self, message: Message) -> bool:
        record = message.payload
        if not (self._documents and isinstance(record, Mapping)):
            return False
        name = record.get("file", message.origin)  # in a Maildir, these differ
        if name != message.origin and self._by_name.get(message.origin):
            return True
        if not Path(name).is_file():
            return False
        data = content_in(Path(name), name, self._ranges.dialect)
        hashed = hash_of(data) if name == message.origin else hash_of_mail(data)
        return hashed + (record.get("label") or "") in self._documents

    def _last_known_number(self, path: Path, name: str) -> int:
        dialect = self._ranges.dialect
        if not (path.is_file() and (known := known_part(path, self._ranges))):
            if name in self._ranges.by_path:
                _log.warning(
                    "%s has other content than the model has read there, so all of it counts as "
                    "new. Any documents that both have may then count twice.",
                    name,
                )
            return -1
        with reading(name), path.open("rb", BUFFER_BYTES) as file:
            whole_records, half = resume_in(file, name, dialect, known)
            if half:
                self._halves[half[0].origin] = half
            return _last_number(file, name, dialect, whole_records) if whole_records else -1


def _last_number(file: Any, name: str, dialect: Dialect, known: Consumed) -> int:
    layout, _ = look_at(Lines(file, name, dialect))
    if layout is None:  # such records go by the number of bytes before them
        return known.length - 1
    file.seek(0)
    lines = Lines(file, name, dialect)
    if not isinstance(layout, JsonValues):
        lines.jump(Consumed(known.length - 1))
        return known.lines if lines.take_piece(1) == b"\n" else known.lines + 1
    last = -1
    for messages in read_records(lines):
        if lines.consumed.length > known.length:
            break
        last = cast(int, messages[-1].number)
    return last
