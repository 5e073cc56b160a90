"""What a source's settings say about how its files are to be read."""

from pathlib import PurePath
from typing import NamedTuple

from streamborn.plugins import Codec

LINE_SUFFIXES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
DATA_SUFFIXES = (*LINE_SUFFIXES, ".json", *TABLE_SUFFIXES, ".parquet", ".xlsx")


class Dialect(NamedTuple):
    """What is None goes by a file's name and content."""

    max_record_bytes: int
    codec: Codec | None = None
    encoding: str | None = None
    sheet: str | None = None
    within: str | None = None
    fields: frozenset[str] = frozenset()  # those that are wanted, which give a header away


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix
