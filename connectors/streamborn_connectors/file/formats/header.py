"""Finds a table's header, which may have title rows above it."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from streamborn.plugins import field_key

SEARCHED_ROWS = 50
_MOST_PADDING = 8  # spaces around a name
_key_of = lru_cache(maxsize=1024)(field_key)  # most short cells are labels


class Header(NamedTuple):
    """Of two guesses, the greater is the better."""

    matches: int  # how many of the wanted fields it names
    regularity: float  # the share of the rows below it that have as many cells
    width: int
    row: int


def find_header(rows: Sequence[Sequence[str]], fields: Collection[str]) -> Header:
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    matches = [
        len({field_key(cell) for cell in row if len(cell) < 200} & set(fields)) for row in rows
    ]
    # A record may well hold the word "text". With only one such name, a row must stand out.
    named = [
        n
        for n, count in enumerate(matches)
        if count > 1 or (count and filled[n] > max(filled[:n], default=0))
    ]
    if not named:
        usual = min(Counter(filter(None, filled)).most_common(1) or [(1, 0)])[0]
        at = next((n for n, count in enumerate(filled) if count >= usual), 0)
        return _header_at(at, 0, rows)
    guesses = (_header_at(at, matches[at], rows) for at in named)
    best = max(guesses, key=lambda header: (header.matches, round(header.regularity)))
    # That may be the header of a second export, whose first must not pass for a title.
    alike = LaterHeaders(rows[best.row], fields)
    at = next(n for n in named if n == best.row or alike.is_header(rows[n]))
    return _header_at(at, matches[at], rows)


def _header_at(at: int, matches: int, rows: Sequence[Sequence[str]]) -> Header:
    width = len(rows[at]) if rows else 0
    below = [len(row) == width for row in rows[at + 1 :] if any(map(str.strip, row))]
    return Header(matches, sum(below) / len(below) if below and width > 1 else 0.0, width, at)


def column_names(cells: Sequence[str]) -> tuple[str, ...]:
    names = list(cells)
    while names and not names[-1].strip():  # a spreadsheet's unused columns
        names.pop()
    return tuple(names)


class LaterHeaders:
    """Knows the header of another export, where several were put end to end."""

    def __init__(self, columns: Sequence[str], fields: Collection[str]) -> None:
        self._own = set(map(field_key, columns)) - {""}
        self._wanted = set(fields)
        self.names = self._own | self._wanted
        self._longest = max(map(len, self.names), default=0) + _MOST_PADDING

    def may_be_header(self, cells: Sequence[str]) -> bool:
        """Tell quickly whether any cell is one of the names. Few records have such a cell."""
        for cell in cells:  # noqa: SIM110 - a generator would add a tenth to the time for a row
            if len(cell) <= self._longest and _key_of(cell) in self.names:
                return True
        return False

    def is_header(self, cells: Sequence[str]) -> bool:
        """A record may hold some of the names, but hardly two that are wanted, or only such."""
        short = [each for each in cells if len(each) <= self._longest]
        keys = set(map(_key_of, short)) - {""}
        if len(keys) < 2:
            return False
        return len(keys & self._wanted) > 1 or (keys <= self._own and len(short) == len(cells))

    def is_like_header(self, cells: Sequence[str]) -> bool:
        """Tell a row of short cells, of which one is the name of a wanted column."""
        is_short = len(cells) > 1 and max(map(len, cells)) <= 2 * self._longest
        return is_short and not (self._own & self._wanted).isdisjoint(map(field_key, cells))
