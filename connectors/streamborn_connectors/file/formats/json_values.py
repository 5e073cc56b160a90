"""Cuts JSON into values without parsing it, so that an array of any size can be streamed."""

import logging
import re
from collections.abc import Iterator

from streamborn.plugins import Message
from streamborn_connectors.file.formats.lines import Lines
from streamborn_connectors.oversize import too_long

_BETWEEN = re.compile(rb"[\s,\[\]]*")
_STRUCTURE = re.compile(rb'["{}\[\]]')
_END_OF_WORD = re.compile(rb"[\s,\]]")
# No string holds a raw line break, so a stray quote reaches no further than its line.
_REST_OF_STRING = re.compile(rb'(?:[^"\\\n]++|\\[^\n]?)*+(["\n])?')
_log = logging.getLogger(__name__)


def json_values(lines: Lines) -> Iterator[Message]:
    """What follows the last value is never consumed, so an array that has grown is continued."""
    number = 0
    while _skip_to_a_value(lines, is_first=not number):
        number += 1
        origin, scanner, kept = f"{lines.name}:{number}", _Scanner(), bytearray()
        end, first_line = None, lines.consumed.lines
        while end is None and (piece := _take(lines)):
            end = scanner.end_in(piece)
            lines.give_back([piece[end:]] if end is not None and piece[end:] else [])
            lines.consume(piece := piece[:end])
            kept += piece[: max(0, lines.max_record_bytes + 1 - len(kept))]
        if end is None:
            lines.note_end()
        if len(kept) > lines.max_record_bytes:
            hint = f". It spans {lines.consumed.lines - first_line + 1:,} lines" * (end is None)
            yield too_long(bytes(kept), origin, lines.max_record_bytes, hint)
        elif end is None and scanner.depth:
            yield Message(bytes(kept), origin, error="not valid JSON: the file ends inside it")
        else:
            yield Message(bytes(kept), origin)


def _skip_to_a_value(lines: Lines, is_first: bool) -> bool:
    """With `within`, values count only inside the arrays of that name."""
    consumed, name = lines.consumed.copy(), lines.dialect.within
    opening = name and re.compile(rb'(?<!\\)"%s"\s{0,99}:\s{0,99}\[' % re.escape(name.encode()))
    is_outside, passed = bool(opening and is_first), b""
    while piece := _take(lines):
        if opening and is_outside:
            found = opening.search(passed + piece)
            gap, is_outside = found.end() - len(passed) if found else len(piece), not found
            passed = b"" if found else (passed + piece)[-1000:]
        elif not (gap := _BETWEEN.match(piece).end()):  # type: ignore[union-attr]
            lines.give_back([piece])
            lines.consumed = consumed
            return True
        else:
            is_outside = bool(opening) and b"]" in piece[:gap]
        consumed.add(piece[:gap])
        lines.give_back([piece[gap:]] if piece[gap:] else [])
    if is_first and is_outside and name:
        lines.note_end()
        _log.warning("%s has no record in an array named %r.", lines.name, name)
    return False


def _take(lines: Lines) -> bytes:
    """No piece ends in the middle of an escape."""
    piece = lines.take_piece(1 << 14)
    return piece + lines.take_piece(1) if (len(piece) - len(piece.rstrip(b"\\"))) % 2 else piece


class _Scanner:
    """Follows the brackets and strings of one value."""

    def __init__(self) -> None:
        self.depth, self._is_in_string = 0, False
        self._is_a_word: bool | None = None

    def end_in(self, piece: bytes) -> int | None:
        """Find where the value ends, if it does in this next piece of it."""
        at = 0
        if self._is_a_word is None:
            self._is_a_word = not piece.startswith((b"{", b'"'))
        if self._is_a_word:
            found = _END_OF_WORD.search(piece)
            return found.start() if found else None
        while True:
            if self._is_in_string:
                found = _REST_OF_STRING.match(piece, at)
                if not (found and found[1]):
                    return None
                self._is_in_string = False
            elif found := _STRUCTURE.search(piece, at):
                self._is_in_string = found[0] == b'"'
                self.depth += (found[0] in b"{[") - (found[0] in b"}]")
            else:
                return None
            at = found.end()
            if not (self.depth or self._is_in_string):
                return at
