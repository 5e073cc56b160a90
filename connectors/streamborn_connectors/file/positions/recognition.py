"""Finds how much of each file has been read, under any name, and says so."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from streamborn_connectors.file.failures import reading
from streamborn_connectors.file.formats.content import opened
from streamborn_connectors.file.formats.lines import HEAD_BYTES, Consumed
from streamborn_connectors.file.paths import shown
from streamborn_connectors.file.positions.ranges import Match, Range, Ranges, rewritten

_log = logging.getLogger(__name__)


def unread(files: list[Path], ranges: Ranges) -> Iterator[tuple[Path, Consumed | None]]:
    """Yield each file that holds more, with its known beginning. Remember it before going on."""
    unchanged: list[str] = []
    for path in files:
        name = shown(path)
        matches = ranges.matches(path, name)
        expected = ranges.by_path.get(name)
        match = matches[-1] if matches else None
        if expected and all(each.range != expected for each in matches):
            has_moved = (match and match.is_whole_file) or _is_in(expected, files, ranges)
            if not (has_moved or ranges.rereads):
                raise rewritten(name)
            if not has_moved:
                _log.info("%s has been rewritten, so it is read again.", name)
            ranges.displace(name)
        if ranges.knows_copies:
            match = _or_older_copy(match, path, ranges)

        if match and match.is_whole_file and match.range == expected:
            unchanged.append(name)
        elif match:
            part = f"up to line {match.consumed.lines:,}" if match.consumed.lines else "the start"
            part = "all" if match.is_whole_file else part
            where = "" if match.range == expected else " under another name"
            _log.info("Skipping %s of %s: already read%s.", part, name, where)
        if match and match.is_whole_file:
            ranges.remember(name, match.range, whole=True)
        else:
            _announce(unchanged)
            yield path, match.consumed if match else None
    _announce(unchanged)


def known_part(path: Path, ranges: Ranges) -> Consumed | None:
    """Give the beginning of a file that was read, under any name, and change nothing."""
    matches = ranges.matches(path, shown(path))
    match = _or_older_copy(matches[-1] if matches else None, path, ranges)
    return match.consumed if match else None


def _or_older_copy(match: Match | None, path: Path, ranges: Ranges) -> Match | None:
    if match and match.is_whole_file:
        return match
    return _as_older_copy(path, ranges, match.range.length if match else 0) or match


def _as_older_copy(path: Path, ranges: Ranges, matched: int) -> Match | None:
    """A hash cannot show that a file is the beginning of a known one, but that file can."""
    if not ranges.by_path:
        return None
    name = shown(path)
    with reading(name), opened(path, ranges.dialect) as content:
        head = content.read(HEAD_BYTES)
    others = [
        each
        for each in ranges.paths_that_may_go_on_from(head)
        if ranges.by_path[each].length > matched
    ]
    for other in filter(os.path.isfile, others):
        known = ranges.by_path[other]
        with reading(name), opened(path, ranges.dialect) as content:
            ours = Consumed()
            ours.add_from(content, until=known.length)
        if ours.length < known.length:
            with reading(other), opened(Path(other), ranges.dialect) as content:
                theirs = Consumed()
                theirs.add_from(content, until=ours.length)
                if theirs.sha.digest() != ours.sha.digest():
                    continue
                theirs.add_from(content, until=known.length)
            if Range.of(theirs) == known:
                return Match(Range.of(ours), ours, is_whole_file=True)
    if others and len(head) == HEAD_BYTES and not matched:
        _log.warning(
            "%s begins as %s did, and may repeat documents that were read.", name, others[0]
        )
    return None


def _is_in(range_: Range, files: list[Path], ranges: Ranges) -> bool:
    matches = (ranges.matches(path, shown(path)) for path in files)
    return any(match.range == range_ for each in matches for match in each)


def _announce(unchanged: list[str]) -> None:
    if unchanged:
        more = f" and {len(unchanged) - 1:,} more" if len(unchanged) > 1 else ""
        _log.info("Skipping all of %s%s: already read.", unchanged[0], more)
        unchanged.clear()
