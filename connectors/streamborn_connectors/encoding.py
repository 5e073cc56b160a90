"""Records as the lines of a file or a terminal."""

from collections.abc import Sequence
from typing import Any

from streamborn.plugins import Codec, Message
from streamborn_connectors.codecs import CsvCodec


class LineEncoder:
    """Encodes one record a line. A table gets its header first, unless it already has one."""

    def __init__(self, codec: Codec, has_header: bool = False) -> None:
        self._codec, self._has_header = codec, has_header

    def encode(self, messages: Sequence[Message]) -> bytes:
        records: list[Any] = [message.payload for message in messages]
        lines = []
        if isinstance(self._codec, CsvCodec) and records:
            # Any record may need a reason, though the first has none.
            columns = self._codec.columns or tuple(dict.fromkeys([*records[0], "reason"]))
            self._codec = self._codec.model_copy(update={"columns": columns})
            if not self._has_header:
                lines.append(self._codec.row(columns))
                self._has_header = True
        return b"\n".join([*lines, *map(self._codec.encode, records), b""])
