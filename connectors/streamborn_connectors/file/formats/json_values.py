"""The records of JSON that is not one object a line: arrays, pages of them, and rows."""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from streamborn.plugins import DEEPEST_JSON, Message, field_key, read_json
from streamborn_connectors.codecs import JsonCodec
from streamborn_connectors.codecs.csv import name_cells
from streamborn_connectors.file.failures import Unreadable
from streamborn_connectors.file.formats.decoding import Decoder
from streamborn_connectors.file.formats.header import LaterHeaders
from streamborn_connectors.file.formats.json_tokens import Tokens
from streamborn_connectors.file.formats.layout import JsonValues
from streamborn_connectors.file.formats.lines import Lines, Origin
from streamborn_connectors.oversize import too_long

_LONGEST_KEY = 1000
_LONGEST_HEADER = 1 << 20
_log = logging.getLogger(__name__)


def json_values(lines: Lines, layout: JsonValues, decoder: Decoder) -> Iterator[Message]:
    """What follows the last value is never consumed, so an array that has grown is continued."""
    depth = _shallowest(lines, layout.within, decoder) if layout.within else None
    passed = lines.consumed.copy()
    most = lines.max_record_bytes
    tokens = Tokens(lines.take_piece, passed.add)
    number = 0
    walk = _Walk(tokens, layout, decoder)
    for number, _ in enumerate(walk.to_records(lines.name, depth), 1):
        origin = Origin(lines.name, number)
        value, has_ended = tokens.value(most + 1)
        if not has_ended:
            lines.note_end()
        tokens.flush()
        first_line = lines.consumed.lines
        lines.consumed = passed.copy()
        if len(value) > most:
            hint = "" if has_ended else f". It spans {passed.lines - first_line + 1:,} lines"
            yield too_long(origin.message(value), most, hint)
        elif not has_ended and value.startswith((b"{", b"[")):
            yield origin.message(value, "not valid JSON: the file ends inside it")
        elif value.startswith(b"["):
            yield from _row(value, origin, walk, lines.dialect.fields, decoder)
        else:
            yield origin.message(value)
    if layout.within and not number:
        lines.note_end()
        _log.warning("%s has no record in an array named %r.", lines.name, layout.within)
    elif count := walk.passed_over:
        message = "Passing over %d of the values in %s, which have no array named %r."
        _log.warning(message, count, lines.name, layout.within)


def _row(
    value: bytes, origin: Origin, walk: "_Walk", fields: Collection[str], decoder: Decoder
) -> Iterator[Message]:
    """A row may be a header, as in a spreadsheet's API."""
    try:
        cells = JsonCodec().decode(b'{"row":%s}' % decoder.utf_8(value))["row"]
        if LaterHeaders(walk.columns or (), fields).is_header(names := list(map(str, cells))):
            walk.columns = tuple(names)
        elif walk.columns:
            yield origin.message(name_cells(walk.columns, cells))
        else:
            raise ValueError("not a JSON object. If it is a row, name its cells with --columns")
    except ValueError as error:
        yield origin.message(value, str(error))


def _shallowest(lines: Lines, within: str, decoder: Decoder) -> int | None:
    """Look ahead, by up to a record's limit, for how many keys lead to the arrays of that name."""
    taken: list[bytes] = []
    left = lines.max_record_bytes
    depth = None

    def take(most: int) -> bytes:
        nonlocal left
        taken.append(lines.take_piece(most) if left > 0 else b"")
        left -= len(taken[-1])
        return taken[-1]

    walk = _Walk(Tokens(take, len), JsonValues(within), decoder)
    for keys in walk.to_arrays(until_one_ends=True):
        depth = min(len(keys), depth or len(keys))
        if depth <= within.count(".") + 1:
            break
        walk.tokens.value(keep=0)
    lines.give_back(list(filter(None, taken)))
    return depth


class _Walk:
    """Each generator stops with the tokens at a value, which its caller must pass."""

    def __init__(self, tokens: Tokens, layout: JsonValues, decoder: Decoder) -> None:
        self.tokens = tokens
        self._layout = layout
        self._decoder = decoder
        self.columns = layout.columns
        self.passed_over = 0  # the values at the top that have no array of that name

    def to_records(self, name: str, depth: int | None) -> Iterator[None]:
        if not self._layout.within:
            while self.tokens.peek():
                yield from self._to_elements()
            return
        has_told = False
        for keys in self.to_arrays():
            path = ".".join(keys)
            depth = depth or len(keys)
            if len(keys) < depth:
                raise Unreadable(
                    f"has arrays of that name at two depths; set `within` to a whole path, "
                    f"such as {path!r:.200}"
                )
            if len(keys) == depth:
                yield from self._to_elements()
                continue
            if not has_told:
                _log.info("Passing over %.200r in %s; `within` can name that.", path, name)
            has_told = True
            self.tokens.value(keep=0)

    def _to_elements(self) -> Iterator[None]:
        """An inner array is a row if it begins with a plain value, and else a page of records."""
        tokens = self.tokens
        depth = 0
        has_rows_on_top = bool(self.columns and not self._layout.within)
        while first := tokens.peek():
            if first == b"[" and not (
                (depth or has_rows_on_top) and tokens.peek_inside() not in b"[]{"
            ):
                depth = _deeper(depth)
                tokens.skip()
            elif first == b"]":
                depth -= 1
                tokens.skip()
            else:
                yield
            if depth <= 0:
                return

    def to_arrays(self, until_one_ends: bool = False) -> Iterator[list[str]]:
        """Give the keys that lead to each array whose path ends in `within`."""
        tokens = self.tokens
        open_keys: list[str | None] = []
        last = b""
        has_found = False
        while first := tokens.peek():
            keys = [each for each in open_keys if each is not None] if first == b"[" else []
            is_named = bool(keys) and open_keys[-1] is not None
            if is_named and field_key(f".{'.'.join(keys)}").endswith(
                field_key(f".{self._layout.within}")
            ):
                has_found = True
                yield keys
            elif is_named and keys[-1] == "columns" and tokens.peek_inside() not in b"[]{":
                names = self._parsed(tokens.value(_LONGEST_HEADER)[0]) or ()  # as pandas gives them
                self.columns = self._layout.columns or tuple(map(str, names))
            elif first in b"{[":
                _deeper(len(open_keys))
                open_keys.append(None)
                tokens.skip()
            elif first in b"}]:":
                open_keys[-1:] = [str(self._parsed(last))] if first == b":" else []
                tokens.skip()
                if not open_keys:
                    if until_one_ends and has_found:
                        return
                    self.passed_over = self.passed_over + (not has_found)
                    has_found = False
            else:
                last = tokens.value(_LONGEST_KEY)[0]

    def _parsed(self, value: bytes) -> Any:
        with suppress(ValueError):
            return read_json(self._decoder.utf_8(value))
        return None


def _deeper(depth: int) -> int:
    if depth >= DEEPEST_JSON:
        raise Unreadable(f"nests JSON more than {DEEPEST_JSON:,} deep")
    return depth + 1
