"""Cuts a file's content into records."""

import codecs
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePath
from urllib.parse import unquote

from streamborn.plugins import Codec, Message, field_key
from streamborn_connectors.codecs import TEXT_CODECS, JsonCodec, TextCodec
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.csv_rows import skip_long_record
from streamborn_connectors.file.formats.decoding import Decoder, announce, encoding_of
from streamborn_connectors.file.formats.json_values import json_values
from streamborn_connectors.file.formats.layout import (
    JsonValues,
    Layout,
    Mails,
    OneALine,
    Table,
    layout_of,
    mails_in,
)
from streamborn_connectors.file.formats.lines import Consumed, Lines, Origin
from streamborn_connectors.file.formats.mbox import mails
from streamborn_connectors.file.formats.rows import checked_row
from streamborn_connectors.file.formats.tables import table_records
from streamborn_connectors.oversize import too_long

# NULs are the hole that a writer leaves when its file is truncated under it.
_PRELUDE = re.compile(rb"(?:\0++|\xef\xbb\xbf|\s*\n)*+")
_BLANK = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r]*+\n")
_UTF_8 = Decoder("utf-8")
_log = logging.getLogger(__name__)


def read_records(
    lines: Lines, resume: Consumed | None = None, wanted: Callable[[], int] = lambda: 1
) -> Iterator[list[Message]]:
    """Yield records just after consuming them, at most as many at a time as are `wanted` then."""
    with reading(lines.name):
        # Before guessing, since a caller on a pipe may wait for their answers before it sends more.
        while (messages := lines.blank_line(lines.origin())) and not resume:
            blank = _BLANK.match(lines.sample())
            if not blank:
                break
            lines.pass_over(blank.end())
            yield messages
        layout, decoder = look_at(lines)
        if decoder != _UTF_8 and not (resume or lines.dialect.encoding):
            announce(lines.name, decoder.encoding)
        records: Iterator[list[Message]]
        if layout is None:
            records = ([each] for each in _length_prefixed(lines))
        elif isinstance(layout, Mails):
            records = ([each] for each in mails(lines, layout.is_mbox))
        elif isinstance(layout, Table):
            records = ([each] for each in table_records(lines, layout, decoder, resume))
            resume = None
        elif isinstance(layout, JsonValues):
            values = ([each] for each in json_values(lines, layout, decoder))
            records = _decoded(values, JsonCodec(), lines, decoder)
        elif lines.holds_rows:
            fields = lines.dialect.fields
            behind = resume.length if resume and lines.fix_row else 0
            batches = _one_a_line(lines, lambda: 1 if lines.consumed.length < behind else wanted())
            rows = (
                [*filter(None, (checked_row(r, fields, lines.fix_row) for r in b))] for b in batches
            )
            records = _decoded(rows, layout.codec, lines, decoder)
        else:
            if isinstance(layout.codec, TextCodec) and not (resume or lines.dialect.codec):
                _log.info("Reading each line of %s as a document with no label.", lines.name)
            records = _decoded(_one_a_line(lines, wanted), layout.codec, lines, decoder)
        if resume and (isinstance(layout, JsonValues) or lines.fix_row):
            # Only counting gives a value's origin, and a row fixer must see every row.
            while lines.consumed.length < resume.length and next(records, None) is not None:
                pass
        elif resume and resume.length >= lines.consumed.length:
            lines.jump(resume)
        partition = _partition_of(lines)
        if partition:
            records = ([_with_fields(each, partition, lines) for each in b] for b in records)
        yield from filter(None, records)


def look_at(lines: Lines) -> tuple[Layout, Decoder]:
    """Consume a byte-order mark and blank lines, and guess from what comes after them."""
    if lines.dialect.is_binary:
        return None, _UTF_8
    first_sample = lines.sample()
    while length := _PRELUDE.match(sample := lines.sample()).end():  # type: ignore[union-attr]
        start = lines.consumed.length
        lines.pass_over(length)
        lines.skip_blank_lines(start)
    if lines.holds_rows or not sample:
        return OneALine(JsonCodec()), _UTF_8
    mail_layout = mails_in(lines.name, sample, lines.dialect)
    if mail_layout:
        return mail_layout, _UTF_8
    decoder = Decoder(encoding_of(first_sample, lines.dialect.encoding))
    return layout_of(lines.name, decoder.sample_text(sample), lines.dialect), decoder


def _partition_of(lines: Lines) -> dict[str, str | None]:
    """Spark and Hive keep a column in the folders' names, as in label=bug/part-0.parquet."""
    parts = (unquote(each).partition("=") for each in PurePath(lines.name).parent.parts)
    return {
        name: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for name, equals, value in parts
        if equals and field_key(name) in lines.dialect.fields
    }


def _with_fields(message: Message, fields: dict[str, str | None], lines: Lines) -> Message:
    if message.error or (record := message.payload) is None:
        return message
    with suppress(ValueError):  # the job will reject it
        codec = lines.dialect.codec or JsonCodec()
        record = codec.decode(record) if isinstance(record, bytes) else record
        return message._replace(payload={**fields, **record})
    return message


def _one_a_line(lines: Lines, wanted: Callable[[], int]) -> Iterator[list[Message]]:
    name = lines.name
    while True:
        block, rows = lines.take_several(wanted())
        if not block:
            return
        if len(rows) == 1 and len(block.rstrip(b"\r\n")) > lines.max_record_bytes:
            yield [skip_long_record(lines, [block], quoted=False)]
            continue
        if b"\r" in block or not block.isascii():
            rows = [row.rstrip(b"\r").removeprefix(codecs.BOM_UTF8) for row in rows]
        messages: list[Message] = []
        for number, row in enumerate(rows, lines.consumed.lines + 1):
            if row and not row.isspace():
                messages.append(Message(row, f"{name}:{number}", None, None, (), name, number))
            else:
                messages += lines.blank_line(Origin(name, number))
        start = lines.consumed.length
        lines.consume(block, len(rows) - (not block.endswith(b"\n")))
        yield messages
        if block.isspace():
            lines.skip_blank_lines(start)


def _length_prefixed(lines: Lines) -> Iterator[Message]:
    """A record's origin is the number of bytes before it."""
    while True:
        origin = Origin(lines.name, lines.consumed.length)
        limit = lines.max_record_bytes
        prefix = lines.consume_bytes(4, keep=4)
        if not prefix:
            return
        start = lines.consumed.length
        size = int.from_bytes(prefix)
        record = lines.consume_bytes(size, keep=limit)
        if len(prefix) < 4 or lines.consumed.length < start + size:
            lines.note_end()
            yield origin.message(record[:1024], "the file ends inside this record")
        elif size > limit:
            yield too_long(origin.message(record), limit)
        else:
            yield origin.message(record)


def _decoded(
    batches: Iterator[list[Message]], codec: Codec, lines: Lines, decoder: Decoder
) -> Iterator[list[Message]]:
    """Leave to the source's own codec what it would decode the same way."""
    is_the_sources = codec is lines.dialect.codec or (
        lines.dialect.codec is None and isinstance(codec, JsonCodec)
    )
    is_a_guess = lines.dialect.codec is None and isinstance(codec, TextCodec)
    is_text = isinstance(codec, TEXT_CODECS) or lines.dialect.encoding

    def decoded(message: Message) -> Message:
        if not (is_text and isinstance(data := message.payload, bytes)) or message.error:
            return message
        try:
            data = decoder.utf_8(data)
            if is_the_sources and data != message.payload:
                codec.decode(data)  # so that a reject shows the bytes as they were
            is_json = is_a_guess and data.startswith(b'{"')  # in a feed that began with junk
            if is_the_sources or is_json:
                return message._replace(payload=data)
            return message._replace(payload=codec.decode(data))
        except ValueError as error:
            return message._replace(error=str(error))

    for batch in batches:
        if is_the_sources and decoder == _UTF_8:  # then ASCII needs nothing
            yield [
                m if type(m.payload) is bytes and m.payload.isascii() else decoded(m) for m in batch
            ]
        else:
            yield list(map(decoded, batch))
