"""What a source's settings say about how its files are to be read."""

from typing import NamedTuple

from streamborn.plugins import Codec


class Dialect(NamedTuple):
    codec: Codec | None  # None goes by a file's name and content
    max_record_bytes: int
