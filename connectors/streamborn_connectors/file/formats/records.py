"""Cuts a file's content into records."""

import codecs
import logging
import re
from collections.abc import Callable, Iterator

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


def read_records(
    lines: Lines, resume: Consumed | None = None, wanted: Callable[[], int] = lambda: 1
) -> Iterator[list[Message]]:
    """Yield records just after consuming them, at most as many at a time as are `wanted` then."""
    with reading(lines.name):
        # Before guessing, since a caller on a pipe may wait for their answers before it sends more.
        while (messages := lines.blank_line(lines.origin())) and not resume:
            if not (blank := _BLANK.match(lines.sample())):
                break
            lines.pass_over(blank.end())
            yield messages
        layout, decoder = look_at(lines)
        records: Iterator[list[Message]]
        if layout is None:
            records = ([each] for each in _length_prefixed(lines))
        elif isinstance(layout, Table):
            records = ([each] for each in table_records(lines, layout, decoder, bool(resume)))
        elif isinstance(layout, JsonValues):
            records = _decoded(([each] for each in json_values(lines)), JsonCodec(), lines, decoder)
            while resume and lines.consumed.length < resume.length and next(records, None):
                pass  # a value's origin is its number, which only counting gives
            resume = None
        else:
            if isinstance(layout.codec, TextCodec) and not (resume or lines.dialect.codec):
                _log.info("Reading each line of %s as a document with no label.", lines.name)
            records = _one_a_line(lines, wanted)
            if lines.holds_rows:
                records = (
                    [checked_row(row, lines.dialect.fields) for row in each] for each in records
                )
            records = _decoded(records, layout.codec, lines, decoder)
        if resume and resume.length >= lines.consumed.length:
            lines.jump(resume)
        yield from filter(None, records)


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


def _one_a_line(lines: Lines, wanted: Callable[[], int]) -> Iterator[list[Message]]:
    name, new = lines.name, tuple.__new__  # which takes half the time of calling Message
    while block := lines.take_several(wanted()):
        if len(block.rstrip(b"\r\n")) > lines.max_record_bytes:
            yield [skip_long_record(lines, [block], quoted=False)]
            continue
        messages, rows = list[Message](), block.removesuffix(b"\n").split(b"\n")
        if b"\r" in block or not block.isascii():
            rows = [row.rstrip(b"\r").removeprefix(codecs.BOM_UTF8) for row in rows]
        for number, row in enumerate(rows, lines.consumed.lines + 1):
            if row.strip():
                messages.append(new(Message, (row, f"{name}:{number}", None, None, ())))
            else:
                messages += lines.blank_line(f"{name}:{number}")
        lines.consume(block)
        yield messages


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
            is_json = is_a_guess and data.startswith(b'{"')  # in a feed that began with junk
            return Message(
                data if is_the_sources or is_json else codec.decode(data), message.origin
            )
        except ValueError as error:
            return message._replace(error=str(error))

    for batch in batches:
        if is_the_sources and not lines.dialect.encoding:  # then ASCII needs nothing
            yield [
                m if type(m.payload) is bytes and m.payload.isascii() else decoded(m) for m in batch
            ]
        else:
            yield list(map(decoded, batch))
