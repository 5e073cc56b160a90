"""Cuts JSON into brackets and values without parsing it, so that any size can be streamed."""

import re
from collections.abc import Callable

_PIECE_BYTES = 1 << 16
_GAP = re.compile(rb"[\s,]*")
_STRUCTURE = re.compile(rb'["{}\[\]]')
_END_OF_WORD = re.compile(rb"[\s,\]}]")
# No string holds a raw line break, so a stray quote reaches no further than its line.
_REST_OF_STRING = re.compile(rb'(?:[^"\\\n]++|\\[^\n]?)*+(["\n])?')


class Tokens:
    """A place in a stream. What it has passed goes to `hand_on`, at the latest with `flush`."""

    def __init__(self, take: Callable[[int], bytes], hand_on: Callable[[bytes], object]) -> None:
        self._take = take
        self._hand_on = hand_on
        self._buffer = b""
        self._start = 0
        self._at = 0

    def peek(self) -> bytes:
        """Give the first byte of the next token, or nothing at the end."""
        while True:
            self._at = _GAP.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer):
                return self._buffer[self._at : self._at + 1]
            if not self._refill():
                return b""
            self._at = len(self._buffer) if self._buffer.isspace() else 0  # far faster than _GAP

    def peek_inside(self) -> bytes:
        """Give the first byte of the token after this bracket."""
        while (at := _GAP.match(self._buffer, self._at + 1).end()) == len(self._buffer):  # type: ignore[union-attr]
            if at - self._at > _PIECE_BYTES or not self._refill():
                return b""
        return self._buffer[at : at + 1]

    def skip(self) -> None:
        self._at += 1

    def value(self, keep: int) -> tuple[bytes, bool]:
        """Pass a whole value. Give its first `keep` bytes, and whether its end was found."""
        scanner = _Scanner(self.peek())
        kept = bytearray()
        while True:
            start = self._at
            end = scanner.end_in(self._buffer, start)
            self._at = len(self._buffer) if end is None else end
            kept += self._buffer[start : min(self._at, start + keep - len(kept))]
            if end is not None or not self._refill():
                return bytes(kept), end is not None

    def flush(self) -> None:
        self._hand_on(self._buffer[self._start : self._at])
        self._start = self._at

    def _refill(self) -> bool:
        """No piece ends in the middle of an escape."""
        self.flush()
        piece = self._take(_PIECE_BYTES)
        piece += self._take(1) if (len(piece) - len(piece.rstrip(b"\\"))) % 2 else b""
        self._buffer = self._buffer[self._at :] + piece
        self._start = 0
        self._at = 0
        return bool(piece)


class _Scanner:
    """Follows the brackets and strings of one value."""

    def __init__(self, first: bytes) -> None:
        self._is_a_word = first not in b'{["'
        self._is_new = True
        self._depth = 0
        self._is_in_string = False

    def end_in(self, piece: bytes, at: int) -> int | None:
        """Find where the value ends, if it does in this next piece of it."""
        if self._is_a_word:
            found = _END_OF_WORD.search(piece, at + self._is_new)
            self._is_new = False
            return found.start() if found else None
        while True:
            if self._is_in_string:
                found = _REST_OF_STRING.match(piece, at)
                if not (found and found[1]):
                    return None
                self._is_in_string = False
            elif found := _STRUCTURE.search(piece, at):
                self._is_in_string = found[0] == b'"'
                self._depth += (found[0] in b"{[") - (found[0] in b"}]")
            else:
                return None
            at = found.end()
            if not (self._depth or self._is_in_string):
                return at
