"""Compares and joins the positions of file sources, without the files."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from streamborn.plugins import Span
from streamborn_connectors.file.positions.ranges import Range

MOVED = ""  # in place of a mail's hash, which an older position must not bring back


def joined(positions: Sequence[Any]) -> Any:
    """Every range stays known. A path expects the newest range that it had."""
    entries = [entry for position in positions for entry in position["ranges"]]
    placed = {entry["path"]: entry for entry in entries if entry["path"] is not None}
    displaced = {Range.of_entry(entry): entry | {"path": None} for entry in entries}
    for entry in placed.values():
        displaced.pop(Range.of_entry(entry), None)
    position = positions[-1] | {"ranges": [*placed.values(), *displaced.values()]}
    documents = {name: at for each in positions for name, at in _documents(each).items()}
    return position | ({"documents": documents} if documents else {})


def overlap(ours: Span, theirs: Span) -> str | None:
    for shorter, longer in ((ours, theirs), (theirs, ours)):
        skipped = _ranges(longer.start)
        for (one, path), other in product(_read_in(shorter).items(), _read_in(longer)):
            if one.seems_to_begin(other) and one not in skipped:
                return f"the first {one.length:,} bytes of {path or 'a file that has since moved'}"
    digests = set(_documents(theirs.end).values()) - set(_documents(theirs.start).values())
    digests -= {MOVED, *_documents(ours.start).values()}
    return next((name for name, each in _documents(ours.end).items() if each in digests), None)


def _documents(position: Any) -> dict[str, str]:
    return position.get("documents", {}) if position else {}


def _read_in(span: Span) -> dict[Range, str | None]:
    before = _ranges(span.start)
    return {each: path for each, path in _ranges(span.end).items() if each not in before}


def _ranges(position: Any) -> dict[Range, str | None]:
    entries = position["ranges"] if position else ()
    return {Range.of_entry(entry): entry["path"] for entry in reversed(entries)}
