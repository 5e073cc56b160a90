"""What a source's settings say about how its files are to be read."""

from typing import NamedTuple

from streamborn.plugins import Codec


class Dialect(NamedTuple):
    """A source's settings. What is None goes by a file's name and content."""

    max_record_bytes: int
    codec: Codec | None = None
    encoding: str | None = None
    sheet: str | None = None
    within: str | None = None
    fields: frozenset[str] = frozenset()  # those that are wanted, which give a header away
    counts_blank_lines: bool = False
    names_classes: bool = False

    @property
    def is_binary(self) -> bool:
        return self.codec is not None and self.codec.framing == "length"
