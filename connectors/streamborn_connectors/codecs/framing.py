"""Records one after another, as a file or a pipe holds them."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from streamborn.plugins import Codec, Message, SettingsError
from streamborn_connectors.codecs import CsvCodec
from streamborn_connectors.codecs.json import JsonCodec, json_lines


class RecordEncoder:
    """Encodes and frames records, to go below `first_line` if the output already has one."""

    def __init__(self, codec: Codec, first_line: bytes = b"") -> None:
        self._codec = codec
        self._header = first_line

    def encode(self, messages: Sequence[Message]) -> bytes:
        records: list[Any] = [message.payload for message in messages]
        if self._codec.framing == "length":
            return b"".join(
                len(each).to_bytes(4) + each for each in map(self._codec.encode, records)
            )
        if isinstance(self._codec, CsvCodec) and records:
            return b"\n".join(
                [*self._table(self._codec, records, messages[0].optional_fields), b""]
            )
        if type(self._codec) is JsonCodec:
            with suppress(TypeError):  # which the codec itself can deal with
                return json_lines(records)
        return b"".join(line + b"\n" for line in map(self._codec.encode, records))

    def _table(
        self, codec: CsvCodec, records: list[Mapping[str, Any]], optional: Sequence[str]
    ) -> list[bytes]:
        lines = []
        if not self._header:
            self._header = codec.row(codec.columns or dict.fromkeys([*records[0], *optional]))
            lines.append(self._header)
        header = self._header.decode("utf-8-sig", errors="replace").splitlines()[:1]
        columns = next(csv.reader(header, codec.dialect()))
        for record in records:
            if not codec.columns and (lost := [key for key in record if key not in columns]):
                raise SettingsError(
                    f"the output table has the columns {columns}, and none for {lost}: set "
                    "the codec's columns, or begin a new file. Rejects need a file of their own, "
                    "and records that differ need their kept fields listed, in place of '*'."
                )
            lines.append(codec.row(map(record.get, columns)))
        return lines
