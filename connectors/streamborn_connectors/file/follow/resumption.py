"""Where to start in a followed file, so that nothing is read twice."""

import logging
import time
from collections.abc import Collection
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.follow.tail import QUIET_SECONDS, Tail, Trace
from streamborn_connectors.file.formats.content import opened
from streamborn_connectors.file.formats.lines import HEAD_BYTES
from streamborn_connectors.file.positions.ranges import Match, Range, Ranges, rewritten

_MOST_CUTS = 64
_log = logging.getLogger(__name__)


class Placement(Enum):
    """What to do with a file that has turned up."""

    READ = auto()
    NOTHING_NEW = auto()
    ASK_AGAIN = auto()


class _Cut(NamedTuple):
    """What a path held before it was truncated or replaced."""

    trace: Trace
    time: float


class Resumption:
    """Compares a file that has turned up with all that was read."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._cuts: dict[str, _Cut] = {}

    def note_cut(self, tail: Tail) -> None:
        if tail.trace.data:
            self._cuts[tail.name] = _Cut(tail.trace, time.monotonic())
        if len(self._cuts) > _MOST_CUTS:
            del self._cuts[next(iter(self._cuts))]

    def place(
        self, tail: Tail, path: Path, match: Match | None, others: Collection[Tail]
    ) -> Placement:
        """Move a new tail past what was read, of which `match` is the longest range it holds."""
        known = match.range.length if match else 0
        traces = [each.trace for each in others] + [cut.trace for cut in self._cuts.values()]
        if any(trace.end > known and tail.is_beginning_of(trace) for trace in traces):
            return Placement.NOTHING_NEW  # such as a copy that is still being made
        if match and any(
            each.has_unread_bytes() and Range.of(each.consumed) == match.range for each in others
        ):
            return Placement.ASK_AGAIN  # what this copy adds may be in its original too

        cut = self._cuts.get(tail.name)
        if not (cut and cut.trace.end > known and tail.skip_lines_shared_with(cut.trace)):
            if self._is_part_of_a_longer_range(tail, path, known):
                return Placement.NOTHING_NEW
            if match:
                tail.skip(match.consumed)
        return Placement.READ

    def _is_part_of_a_longer_range(self, tail: Tail, path: Path, known: int) -> bool:
        with reading(tail.name), opened(path, self._ranges.dialect) as content:
            head = content.read(HEAD_BYTES)
        longer = [each for each in self._ranges.with_head(head) if each.length > known]
        may_be_part = any(tail.version().size < each.length for each in longer)
        if self._ranges.by_path.get(tail.name) in longer:
            cut = self._cuts.get(tail.name)
            if not (may_be_part and cut and time.monotonic() - cut.time < QUIET_SECONDS):
                raise rewritten(tail.name)
        elif may_be_part:
            _log.warning("Skipping %s: it looks like part of a file that was read.", tail.name)
        return may_be_part
