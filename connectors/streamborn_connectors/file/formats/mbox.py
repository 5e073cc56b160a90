"""Cuts an mbox into its mails.

The standard library's `mailbox.mbox` first indexes a whole file in memory, and can read neither a
pipe, nor gzip, nor a file that grows. So this finds the mails, and leaves each to `read_mail`.
"""

import re
from collections.abc import Iterator
from pathlib import PurePath

from streamborn.plugins import LONGEST_MAIL, Mail, Message, read_mail
from streamborn_connectors.file.formats.lines import Lines

# Not every program escapes the lines of a body that begin with "From ". So a separator must also
# have a date, or nothing but a sender, and a header must follow it.
_SEPARATOR = re.compile(
    rb"From (?:(?:-|MAILER-DAEMON|\S{1,100}@\S{1,200})?[ \r]{0,9}+"
    rb"|.{0,300}?\d:\d\d(?::\d\d|.{0,20}\d{4}).{0,100}+)\n"
    rb"(?:>From .{0,400}+\n)?[!-9;-~]{1,100}+:"
)
_NEXT_SEPARATOR = re.compile(rb"\n(?=" + _SEPARATOR.pattern + rb")")
_ESCAPED = re.compile(rb"\n>(>*From )")
_HALF_A_SEPARATOR = re.compile(rb"\n\r?\nFrom [^\n]{0,400}+\Z")
_EXPUNGED = re.compile(r"[\da-fA-F]{3}[89a-fA-F]")  # Thunderbird's flag 0x0008
_BLANK_END = re.compile(rb"\n\r?\n\Z")
_START_OF_BODY = re.compile(rb"\n\r?\n[^\r]")
_LONGEST_SEPARATOR = 1024
_PIECE_BYTES = 1 << 16
# In a file that grows, the last mail counts as whole once the file has rested for so many seconds.
_SHORT_REST = 1.0
_LONG_REST = 10.0  # if it lacks the blank line that should end it


def begins_a_mail(data: bytes) -> bool:
    return bool(_SEPARATOR.match(data))


def has_several_mails(data: bytes) -> bool:
    return begins_a_mail(data) and bool(_NEXT_SEPARATOR.search(data))


def mails(lines: Lines, is_mbox: bool) -> Iterator[Message]:
    """Unless the content `is_mbox`, all of it is one mail. A mail's origin is its first line."""
    while True:
        origin = lines.origin()
        data = _next_mail(lines, is_mbox)
        if not data:
            return
        if data.isspace():
            continue
        if is_mbox:
            mail = read_mail(_ESCAPED.sub(rb"\n\1", _HALF_A_SEPARATOR.sub(b"", data)))
            if _is_deleted(mail):
                continue
            mail["mailbox"] = _name_of(PurePath(lines.name))
        else:
            mail = read_mail(data)
        yield origin.message(mail)


def _next_mail(lines: Lines, is_mbox: bool) -> bytes:
    """Consume a mail, and give as much of it as is ever read."""
    most = min(LONGEST_MAIL, lines.max_record_bytes)
    kept = bytearray()

    def consume(data: bytes) -> None:
        lines.consume(data)
        kept.extend(data[: most - len(kept)])

    held = b""  # the end of what was searched, where a separator may begin
    while piece := lines.take_piece(_PIECE_BYTES):
        data = held + piece
        separator = _NEXT_SEPARATOR.search(data) if is_mbox else None
        if separator:
            consume(data[: separator.end()])
            lines.give_back([data[separator.end() :]])
            return bytes(kept)
        consume(data[:-_LONGEST_SEPARATOR])
        held = data[-_LONGEST_SEPARATOR:]
    consume(held)
    if kept.strip():
        looks_whole = not is_mbox or (_BLANK_END.search(held) and _START_OF_BODY.search(kept))
        lines.wait_for_rest(_SHORT_REST if looks_whole else _LONG_REST)
    return bytes(kept)


def _is_deleted(mail: Mail) -> bool:
    """Thunderbird leaves a mail that was deleted or moved in the file, until it compacts that."""
    return bool(_EXPUNGED.fullmatch(mail.get("x-mozilla-status", "")))


def _name_of(path: PurePath) -> str:
    """Apple Mail keeps the mailbox Junk in Junk.mbox/mbox."""
    name = path.parent.name if path.name == "mbox" and path.parent.name else path.name
    return re.sub(r"(?i)(\.mbo?x)?(\.gz)?$", "", name)
