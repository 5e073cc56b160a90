"""Gives each row of an export an id of its own, where several have the same."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.plugins import Codec, Message, field_key, nested
from streamborn_connectors.file.positions.ranges import Ranges
from streamborn_connectors.file.reader import FileReader

_BATCH = 4096

_log = logging.getLogger(__name__)


class _Row(NamedTuple):
    """A record that has an id, under some key."""

    id: str
    key: str
    origin: str
    file: str
    record: Mapping[str, Any]


class RepeatMarker(FileReader):
    """Rows that share the id T-7 get such ids as "T-7 (3fa9c2)", with the row as `metadata`.

    The mark comes from the row's text and not from its place, so a newer export that has lost or
    moved one of them cannot pass its label to another.
    """

    def __init__(self, files: list[Path], ranges: Ranges, id_field: str, codec: Codec) -> None:
        super().__init__(files, ranges)
        self._id_field = id_field
        self._codec = codec
        self._new_ids: dict[str, dict[str, str]] | None = None  # by origin, each under its key

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        messages = super().read(limit, timeout)
        if not messages:
            return messages
        if self._new_ids is None:
            self._new_ids = self._find_repeats()
        for n, message in enumerate(messages):
            if message.origin in self._new_ids:
                record = self._record_of(message)
                payload = {**record, **self._new_ids[message.origin]}
                messages[n] = message._replace(payload=payload, metadata=record)
        return messages

    def _find_repeats(self) -> dict[str, dict[str, str]]:
        """A row that several files have is one document, as in exports that overlap."""
        counts = Counter(row.id for row in self._rows())
        groups = defaultdict[str, list[_Row]](list)
        if counts.total() > len(counts):
            for row in self._rows():
                if counts[row.id] > 1:
                    groups[row.id].append(row)
        new_ids: dict[str, dict[str, str]] = {}
        for id_, rows in groups.items():
            marks = _marks_of(rows)
            if len(set(marks)) > 1:
                pairs = zip(rows, marks, strict=True)
                new_ids |= {row.origin: {row.key: f"{id_} ({mark})"} for row, mark in pairs}
        if new_ids:
            origin, first = next(iter(new_ids.items()))
            notice = "%d rows share their ids, and get ids of their own, such as %.80r at %s."
            _log.info(notice, len(new_ids), *first.values(), origin)
        return new_ids

    def _rows(self) -> Iterator[_Row]:
        has_ids = False
        with closing(FileReader(self._files, Ranges(None, self._ranges.dialect))) as reader:
            for messages in iter(lambda: reader.read(_BATCH, 0), None):
                for message in messages:
                    record = self._record_of(message)
                    key, id_ = _id_in(record, self._id_field)
                    if id_:
                        has_ids = True
                        yield _Row(id_, key, message.origin, message.part, record)
                if not has_ids:
                    return

    def _record_of(self, message: Message) -> Mapping[str, Any]:
        payload = message.payload
        if payload is not None and not message.error:
            with suppress(ValueError):  # the job will reject it
                return self._codec.decode(payload) if isinstance(payload, bytes) else payload
        return {}


def _marks_of(rows: Sequence[_Row]) -> list[str]:
    """A row's longest value stands for its text. Equal ones in one file are also numbered."""
    marks = []
    seen: Counter[tuple[str, str]] = Counter()
    for row in rows:
        text = max(map(str, row.record.values()), key=len)
        mark = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:6]
        seen[row.file, mark] += 1
        number = seen[row.file, mark]
        marks.append(f"{mark}-{number}" if number > 1 else mark)
    return marks


def _id_in(record: Mapping[str, Any], name: str) -> tuple[str, str]:
    """Give the key that an id is set under, and the id. A name with dots may lead inside."""
    key = name
    if name not in record:
        key = next((each for each in record if field_key(each) == field_key(name)), name)
    value = nested(record, name)
    return key, str(value) if isinstance(value, str | int) else ""
