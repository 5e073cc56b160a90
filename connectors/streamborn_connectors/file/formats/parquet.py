"""The rows of a Parquet file."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from streamborn.plugins import read_json, require
from streamborn_connectors.codecs.csv import name_cells
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.formats.rows import (
    RowFixer,
    expands_hugely,
    line_of,
    parsing,
    too_large,
)

_BATCH_ROWS = 64


def parquet_lines(file: Any, dialect: Dialect) -> Iterator[bytes]:
    require("pyarrow", "parquet", "reading Parquet")
    from pyarrow import parquet, types

    with parsing("Parquet file"):
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        rows = _rows_at_a_time(table.metadata, dialect.max_record_bytes)
        for batch in table.iter_batches(rows, use_threads=False):
            # Python's own types cannot hold every time that Arrow's can.
            columns = [
                (each.cast("string") if types.is_timestamp(each.type) else each).to_pylist()
                for each in batch.columns
            ]
            names = tuple(batch.schema.names)
            yield from (line_of(name_cells(names, row)) for row in zip(*columns, strict=True))


def parquet_row_fixer(file: Any, dialect: Dialect) -> RowFixer | None:
    """In the classes that Hugging Face's metadata describes, -1 stands for no label."""
    require("pyarrow", "parquet", "reading Parquet")
    from pyarrow import parquet

    with parsing("Parquet file"):
        metadata = parquet.ParquetFile(file).schema_arrow.metadata or {}
    classes: dict[str, dict[int, str]] = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for name, feature in read_json(metadata[b"huggingface"])["info"]["features"].items():
            if isinstance(feature, dict) and feature.get("_type") != "ClassLabel":
                feature = feature.get("feature")  # of a list of labels
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                classes[name] = dict(enumerate(feature["names"] if dialect.names_classes else ()))

    def named(label: Any, names: dict[int, str]) -> Any:
        if isinstance(label, list):
            return [named(each, names) for each in label]
        return label if type(label) is not int else None if label < 0 else names.get(label, label)

    def fix_row(row: dict[str, Any]) -> dict[str, Any]:
        return row | {name: named(row[name], classes[name]) for name in classes if name in row}

    return fix_row if classes else None


def _rows_at_a_time(metadata: Any, max_record_bytes: int) -> int:
    """A part that expands hugely may be one long value, which every row of a batch repeats."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    parts = (group.column(n) for group in groups for n in range(group.num_columns))
    sizes = ((part.total_compressed_size, part.total_uncompressed_size) for part in parts)
    largest = max((size for packed, size in sizes if expands_hugely(packed, size)), default=0)
    if largest > max_record_bytes:
        raise too_large(largest)
    return min(_BATCH_ROWS, max_record_bytes // max(largest, 1))
