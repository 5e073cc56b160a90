"""Refuses a workbook that would cost its parser far more than its size suggests."""

import re
import zipfile
from typing import Any

from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.formats.rows import expands_hugely, too_large

_MOST_COLUMNS = 16_384
_MOST_ROWS = 1_048_576
_MOST_TAGS = 500_000
_CHUNK_BYTES = 1 << 20
_ROW, _CELL = (re.compile(rb"<(?:\w{1,20}:)?%s[\s/>]" % tag) for tag in (b"row", b"c"))
_HIGH_ROW = re.compile(rb"""row\s(?:[^<>]{0,200}\s)?r=["'](\d{7,30})""")


def check_sizes(archive: zipfile.ZipFile, max_record_bytes: int) -> None:
    """The parser holds a whole cell, and all of a workbook's shared texts, in memory."""
    parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise Unreadable("is a zip archive, and no .xlsx workbook; unpack it, or save it as one")
    for part in parts:
        is_held = part.filename.endswith(".xml") and not part.filename.startswith("xl/worksheets/")
        if part.file_size > max_record_bytes and (
            expands_hugely(part.compress_size, part.file_size)
            or (is_held and part.file_size > 16 * max_record_bytes)
        ):
            raise too_large(part.file_size)
        if part.filename.startswith(("xl/worksheets/", "xl/styles", "xl/workbook")):
            with archive.open(part) as xml:
                _check_rows(xml)


def _check_rows(xml: Any) -> None:
    """The parser also holds all of a row, and whatever lies outside the rows."""
    tags = cells = 0
    rest = b""
    while chunk := xml.read(_CHUNK_BYTES):
        whole, bracket, rest = (rest + chunk).rpartition(b"<")  # the last tag may be cut
        rest = bracket + rest[:100]
        for n, part in enumerate(_ROW.split(whole)):
            tags, cells = (0, 0) if n else (tags, cells)
            tags += part.count(b"<")
            if len(part) > _MOST_COLUMNS or not n:
                cells += len(_CELL.findall(part))
            if cells > _MOST_COLUMNS:
                raise Unreadable(
                    f"has a row of more cells than a sheet's {_MOST_COLUMNS:,} columns"
                )
            if tags > _MOST_TAGS:
                raise Unreadable(
                    f"has over {_MOST_TAGS:,} styles, merges or the like; save it as CSV"
                )
        if any(int(each) > _MOST_ROWS for each in _HIGH_ROW.findall(whole)):
            raise Unreadable(f"has a row past a sheet's {_MOST_ROWS:,} rows")
