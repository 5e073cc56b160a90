"""Cuts a file's content into records."""

import codecs
import logging
import re
from collections.abc import Iterator

from streamborn.plugins import Codec, Message
from streamborn_connectors.codecs import TEXT_CODECS, JsonCodec, TextCodec
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.decoding import Decoder
from streamborn_connectors.file.formats.json_values import json_values
from streamborn_connectors.file.formats.layout import JsonValues, Layout, OneALine, Table, layout_of
from streamborn_connectors.file.formats.lines import Consumed, Lines
from streamborn_connectors.file.formats.rows import checked_row
from streamborn_connectors.file.formats.tables import skip_long_record, table_records
from streamborn_connectors.oversize import too_long

# NULs are the hole that a writer leaves when its file is truncated under it.
_PRELUDE = re.compile(rb"(?:\0++|\xef\xbb\xbf|\s*\n)*+")
_BLANK = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r]*+\n")
_log = logging.getLogger(__name__)


def read_records(lines: Lines, resume: Consumed | None = None) -> Iterator[Message]:
    """Yield each record just after consuming it."""
    with reading(lines.name):
        # Before guessing, since a caller on a pipe may wait for their answers before it sends more.
        while (messages := lines.blank_line(lines.origin())) and not resume:
            if not (blank := _BLANK.match(lines.sample())):
                break
            lines.pass_over(blank.end())
            yield from messages
        layout, decoder = look_at(lines)
        if layout is None:
            records = _length_prefixed(lines)
        elif isinstance(layout, Table):
            records = table_records(lines, layout, decoder, is_resumed=resume is not None)
        elif isinstance(layout, JsonValues):
            records = _decoded(json_values(lines), JsonCodec(), lines, decoder)
            while resume and lines.consumed.length < resume.length and next(records, None):
                pass  # a value's origin is its number, which only counting gives
            resume = None
        elif lines.holds_rows:
            rows = (checked_row(row, lines.dialect.fields) for row in _one_a_line(lines))
            records = _decoded(rows, layout.codec, lines, decoder)
        else:
            if isinstance(layout.codec, TextCodec) and not (resume or lines.dialect.codec):
                _log.info("Reading each line of %s as a document with no label.", lines.name)
            records = _decoded(_one_a_line(lines), layout.codec, lines, decoder)
        if resume and resume.length >= lines.consumed.length:
            lines.jump(resume)
        yield from records


def look_at(lines: Lines) -> tuple[Layout, Decoder]:
    """Consume a byte-order mark and blank lines, and guess from what comes after them."""
    decoder = Decoder(lines.name, lines.sample(), lines.dialect.encoding)
    if lines.dialect.is_binary:
        return None, decoder
    while length := _PRELUDE.match(sample := lines.sample()).end():  # type: ignore[union-attr]
        lines.pass_over(length)
    if lines.holds_rows or not sample:
        return OneALine(JsonCodec()), decoder
    return layout_of(lines.name, decoder.sample_text(sample), lines.dialect), decoder


def _one_a_line(lines: Lines) -> Iterator[Message]:
    while line := lines.take():
        origin, record = lines.origin(), line.rstrip(b"\r\n")
        if len(record) > lines.max_record_bytes:
            yield skip_long_record(lines, [line], quoted=False)
            continue
        lines.consume(line)
        if record and not record.isspace():
            yield Message(record.removeprefix(codecs.BOM_UTF8), origin)
        else:
            yield from lines.blank_line(origin)


def _length_prefixed(lines: Lines) -> Iterator[Message]:
    """A record's origin is the number of bytes before it."""
    while True:
        origin, limit = f"{lines.name}:{lines.consumed.length}", lines.max_record_bytes
        if not (prefix := lines.consume_bytes(4, keep=4)):
            return
        start, size = lines.consumed.length, int.from_bytes(prefix)
        record = lines.consume_bytes(size, keep=limit)
        if len(prefix) < 4 or lines.consumed.length < start + size:
            lines.note_end()
            yield Message(record[:1024], origin, error="the file ends inside this record")
        else:
            yield too_long(record, origin, limit) if size > limit else Message(record, origin)


def _decoded(
    messages: Iterator[Message], codec: Codec, lines: Lines, decoder: Decoder
) -> Iterator[Message]:
    """Leave to the source's own codec what it would decode the same way."""
    is_the_sources = codec is lines.dialect.codec or (
        lines.dialect.codec is None and isinstance(codec, JsonCodec)
    )
    is_a_guess = lines.dialect.codec is None and isinstance(codec, TextCodec)
    is_text = isinstance(codec, TEXT_CODECS) or lines.dialect.encoding
    for message in messages:
        if is_text and isinstance(data := message.payload, bytes) and not message.error:
            try:
                data = decoder.utf_8(data)
                if is_a_guess and data.startswith(b'{"'):  # a feed of JSON that began with junk
                    message = Message(data, message.origin)
                elif data is not message.payload or not is_the_sources:
                    message = Message(
                        data if is_the_sources else codec.decode(data), message.origin
                    )
            except ValueError as error:
                message = message._replace(error=str(error))
        yield message
