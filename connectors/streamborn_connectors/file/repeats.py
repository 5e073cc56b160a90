"""Gives each row of an export an id of its own, where several have the same."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from streamborn.plugins import Codec, Message, field_key
from streamborn_connectors.file.positions.ranges import Ranges
from streamborn_connectors.file.reader import FileReader

_BATCH = 4096

_log = logging.getLogger(__name__)


class RepeatNumberer(FileReader):
    """A file's second row with the id T-7 gets "T-7 (2)". Its `metadata` is the row as it was.

    It looks through the files from their start, so a row gets the same id after a restart.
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
        new_ids = {}
        seen: Counter[tuple[str, str]] = Counter()
        with closing(FileReader(self._files, Ranges(None, self._ranges.dialect))) as reader:
            for messages in iter(lambda: reader.read(_BATCH, 0), None):
                for message in messages:
                    key, id_ = _id_in(self._record_of(message), self._id_field)
                    if not id_:
                        continue
                    seen[message.part, id_] += 1
                    count = seen[message.part, id_]
                    if count > 1:
                        new_ids[message.origin] = {key: f"{id_} ({count})"}
                if not seen:  # the rows have no ids
                    break
        if new_ids:
            origin, first = next(iter(new_ids.items()))
            notice = "Rows that repeat an id get a number (%d), such as %.80r at %s."
            _log.info(notice, len(new_ids), *first.values(), origin)
        return new_ids

    def _record_of(self, message: Message) -> Mapping[str, Any]:
        payload = message.payload
        if payload is not None and not message.error:
            with suppress(ValueError):  # the job will reject it
                return self._codec.decode(payload) if isinstance(payload, bytes) else payload
        return {}


def _id_in(record: Mapping[str, Any], name: str) -> tuple[str, str]:
    """Give the key that an id is set under, and the id. A name with dots may lead inside."""
    key = name
    if name not in record:
        key = next((each for each in record if field_key(each) == field_key(name)), name)
    value = record.get(key)
    outer, dot, inner = name.partition(".")
    if value is None and dot and isinstance(record.get(outer), Mapping):
        return name, _id_in(record[outer], inner)[1]
    return key, str(value) if isinstance(value, str | int) else ""
