"""Remembers what has been read by its content, so that renaming a file changes nothing."""

import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.plugins import SourceError
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.content import opened
from streamborn_connectors.file.formats.lines import HEAD_BYTES, Consumed

_MOST_DISPLACED = 20_000  # every checkpoint holds them all
_MOST_SEARCHED = 1000


@dataclass(frozen=True, order=True)
class Range:
    """The beginning of some file."""

    length: int
    sha256: str
    head_crc: int  # of its first 2^n bytes; rules most files out without reading them
    shorter_crcs: list[int] = field(compare=False)  # for each smaller n, if the position has them

    @staticmethod
    def of(consumed: Consumed) -> "Range":
        *shorter, longest = _head_crcs(consumed.head[: min(consumed.length, HEAD_BYTES)])
        return Range(consumed.length, consumed.sha.hexdigest(), longest, shorter)

    @staticmethod
    def of_entry(entry: Any) -> "Range":
        shorter = entry.get("shorter_crcs", [])
        return Range(entry["length"], entry["sha256"], entry["head_crc"], shorter)

    def seems_to_begin(self, longer: "Range") -> bool:
        """Without the files, only their heads can be compared."""
        if self.length >= longer.length:
            return self == longer
        return self.head_crc in longer.head_crcs()

    def head_crcs(self) -> list[int]:
        return [*self.shorter_crcs, self.head_crc]


class Match(NamedTuple):
    """The longest known range that a file begins with."""

    range: Range
    consumed: Consumed
    is_whole_file: bool


class Ranges:
    """Every range that has been read, and the path, if any, where each is expected."""

    def __init__(
        self, position: Any, dialect: Dialect, knows_copies: bool = True, rereads: bool = False
    ) -> None:
        """If it `rereads`, a file that was rewritten counts as a new one."""
        self.rereads = rereads
        self.dialect = dialect
        self.knows_copies = knows_copies
        self._start = position or {}
        self.by_path: dict[str, Range] = {}
        self._displaced: dict[Range, None] = {}
        self._whole: set[Range] = set()  # each was once all of its file
        self._by_head: dict[tuple[int, int], list[Range]] = defaultdict(list)
        for entry in position["ranges"] if position else ():
            range_ = Range.of_entry(entry)
            self.remember(entry["path"], range_, entry["whole"])

    def position(self) -> Any:
        placed = [*self.by_path.items(), *((None, each) for each in self._displaced)]
        return self._start | {
            "ranges": [
                {"path": path, "whole": each in self._whole, **vars(each)} for path, each in placed
            ]
        }

    def remember(self, path: str | None, range_: Range, whole: bool) -> None:
        """Record a range, in place of the shorter one that this path had."""
        if path is None:
            self._displaced[range_] = None
        else:
            shorter = self.by_path.get(path)
            if shorter in self._whole and shorter != range_:  # a copy may have been made then
                self.displace(path)
            elif shorter:
                self._by_head[_head_key(shorter)].remove(shorter)
            self.by_path[path] = range_
        self._by_head[_head_key(range_)].append(range_)
        if whole:
            self._whole.add(range_)

    def displace(self, path: str) -> None:
        """Stop expecting a range at its path. It is still known, wherever it turns up."""
        self._displaced[self.by_path.pop(path)] = None
        if len(self._displaced) > _MOST_DISPLACED:
            del self._displaced[oldest := next(iter(self._displaced))]
            self._by_head[_head_key(oldest)].remove(oldest)
            if not self._by_head[_head_key(oldest)]:
                del self._by_head[_head_key(oldest)]
                self._whole.discard(oldest)

    def with_head(self, head: bytes) -> list[Range]:
        """List the ranges that begin with these HEAD_BYTES."""
        return self._by_head.get((HEAD_BYTES, zlib.crc32(head)), []) if head.strip(b"\0") else []

    def paths_that_may_go_on_from(self, head: bytes) -> list[str]:
        """List where a longer range with this head should be. A short head takes a search."""
        if len(head) == HEAD_BYTES and not self.with_head(head):
            return []
        if not head or (len(head) < HEAD_BYTES and len(self.by_path) > _MOST_SEARCHED):
            return []
        crc = _head_crcs(head)[-1]
        return [path for path, each in self.by_path.items() if crc in each.head_crcs()]

    def matches(self, path: Path, name: str) -> list[Match]:
        """List the known ranges that the file begins with, shortest first."""
        found: list[Match] = []
        with reading(name), opened(path, self.dialect) as stream:
            consumed = Consumed()
            head = stream.read(HEAD_BYTES)
            stream.seek(0)
            keys = [(1 << n, crc) for n, crc in enumerate(_head_crcs(head))]
            known = {each for key in keys for each in self._by_head.get(key, ())}
            for range_ in sorted(known if self.knows_copies else known & {self.by_path.get(name)}):
                consumed.add_from(stream, until=range_.length)
                if Range.of(consumed) == range_:
                    found.append(Match(range_, consumed.copy(), not stream.peek(1)))
        return found


def rewritten(name: str) -> SourceError:
    return SourceError(
        f"{name} was rewritten after it was read, so its documents might be learned twice. "
        "Restore it, or rename it to have all of it read as new. If it was rotated, use a glob "
        "that also matches the old file. Exports that overlap need ids, and `dedupe` in a job."
    )


def _head_crcs(head: bytes) -> list[int]:
    return [zlib.crc32(head[: 1 << n]) for n in range(len(head).bit_length())]


def _head_length(length: int) -> int:
    return 1 << min(length, HEAD_BYTES).bit_length() - 1


def _head_key(range_: Range) -> tuple[int, int]:
    return _head_length(range_.length), range_.head_crc
