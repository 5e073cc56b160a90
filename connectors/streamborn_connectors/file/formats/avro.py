"""The records of an Avro container file."""

from collections.abc import Iterator
from typing import Any

from streamborn.plugins import require
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.formats.rows import line_of, parsing


def avro_lines(file: Any, dialect: Dialect) -> Iterator[bytes]:
    require("fastavro", "schemas", "reading Avro")
    import fastavro

    with parsing("Avro file"):
        for record in fastavro.reader(file):
            yield line_of(record if isinstance(record, dict) else {"text": record})
