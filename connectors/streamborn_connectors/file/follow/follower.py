"""`follow = true`: reads files as they grow, are rotated, and are truncated."""

import logging
import stat
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from streamborn.plugins import Message, Reader, StreambornError
from streamborn_connectors.file.dialect import Dialect
from streamborn_connectors.file.failures import Unfinished
from streamborn_connectors.file.follow.resumption import Placement, Resumption
from streamborn_connectors.file.follow.tail import FileVersion, Tail, Truncated
from streamborn_connectors.file.paths import (
    before_rotation,
    expand,
    namesakes_of,
    rotations_of,
    shown,
)
from streamborn_connectors.file.positions.ranges import Range, Ranges

_POLL_SECONDS = 0.05
_SCAN_SECONDS = 0.2
_MOST_OPEN_FILES = 64
_log = logging.getLogger(__name__)


class _Candidate(NamedTuple):
    """A file that may have to be opened."""

    path: Path
    is_rotated: bool
    must_hold: Range | None = None  # if only a search for this range has found it


class Follower(Reader):
    """Reads one file as far as it goes, and only then turns to the next or takes up another."""

    def __init__(self, path: Path, dialect: Dialect, position: Any, waits: bool) -> None:
        self._path = path.expanduser()
        self._dialect = dialect
        self._waits = waits
        self._ranges = Ranges(position, dialect)
        self._resumption = Resumption(self._ranges)
        self._tails: dict[Tail, str] = {}  # each with the name under which its range is kept
        self._settled: set[FileVersion] = set()  # nothing can be read from these until they change
        self._candidates: deque[_Candidate] = deque()
        self._sought: dict[Range, bool] = {}  # whether each was found
        self._is_caught_up = False
        self._half_written: tuple[Message, ...] = ()
        self._next_scan = 0.0
        self._woken = threading.Event()

        # Rotations from before the job's first run are none of its business.
        modified = [each.modified for each in _versions(rotations_of(self._path)).values()]
        self._since = (position or {}).get("rotations_since", max(modified, default=0))
        for name in [name for name in self._ranges.by_path if not Path(name).exists()]:
            self._seek_range_of(name)
            self._ranges.displace(name)

    def read(self, limit: int, timeout: float) -> list[Message] | None:
        deadline = time.monotonic() + timeout
        if self._is_caught_up:  # also if busy: a file that is never quiet would keep others out
            self._look_around()
        while not (batch := self._read_open_files(limit)):
            if self._waits and time.monotonic() >= deadline:
                break
            if self._look_around():
                continue
            if not self._waits:
                return None
            if self._woken.wait(_POLL_SECONDS):
                self._woken.clear()
                break
        return batch

    def half_written(self) -> tuple[Message, ...]:
        found = self._half_written
        self._half_written = ()
        return found

    def wake(self) -> None:
        self._woken.set()

    def position(self) -> Any:
        return {**self._ranges.position(), "rotations_since": self._since}

    def close(self) -> None:
        for tail in self._tails:
            tail.close()

    def _look_around(self) -> bool:
        if self._candidates:
            self._consider(self._candidates.popleft())
        elif time.monotonic() >= self._next_scan:
            self._scan()
        else:
            return False
        return True

    def _read_open_files(self, limit: int) -> list[Message]:
        for tail, name in list(self._tails.items()):
            if tail.has_changed() and not (tail.consumed.length or tail.is_rotated):
                self._drop(tail)  # with more of it there, it may turn out to be a copy
                continue
            try:
                batch = tail.read(limit)
                if batch:
                    self._ranges.remember(name, Range.of(tail.consumed), whole=False)
                    self._half_written = tail.half_written
                    tail.half_written = ()
                    self._is_caught_up = tail.is_drained
                    if tail.is_drained:  # its turn is over
                        self._tails[tail] = self._tails.pop(tail)
                    return batch
                if tail.is_finished:
                    self._put_away(tail)
            except Truncated:
                _log.info("%s was truncated.", tail.name)
                self._resumption.note_cut(tail)
                self._drop(tail)
        self._is_caught_up = True
        return []

    def _scan(self) -> None:
        started = time.monotonic()
        files = _versions(expand(self._path, is_followed=True)[0])
        rotations = _versions(set(rotations_of(self._path)) - files.keys())
        found = rotations | files
        opened = {tail.version().identity for tail in self._tails}
        identities = {shown(path): version.identity for path, version in found.items()}
        for tail in self._tails:
            if identities.get(tail.name) != tail.version().identity:
                self._note_rotation(tail)
        for name in self._ranges.by_path.keys() - identities.keys() - set(self._tails.values()):
            if not Path(name).exists():
                self._ranges.displace(name)

        recent = [path for path, version in rotations.items() if version.modified > self._since]
        self._settled &= set(found.values())
        self._candidates += [
            _Candidate(path, is_rotated=path not in files)
            for path in [*sorted(recent, key=lambda path: found[path].modified), *files]
            if found[path] not in self._settled and found[path].identity not in opened
        ]
        self._next_scan = started + max(_SCAN_SECONDS, 10 * (time.monotonic() - started))

    def _note_rotation(self, tail: Tail) -> None:
        if self._tails[tail] != tail.name:
            return
        if not tail.is_rotated:
            _log.info("%s was moved or deleted; reading the old file to its end.", tail.name)
        tail.note_rotation()
        # Its successor needs the name.
        self._tails[tail] = f"{tail.name} (was inode {tail.version().identity[1]})"
        if tail.consumed.length:
            self._ranges.remember(self._tails[tail], Range.of(tail.consumed), whole=False)
        if tail.is_deleted():  # then the successor may be an edited copy
            self._resumption.note_cut(tail)
        elif tail.name in self._ranges.by_path:
            self._ranges.displace(tail.name)

    def _consider(self, candidate: _Candidate) -> None:
        try:
            tail = Tail(candidate.path, self._dialect)
            try:
                self._take_up(tail, candidate)
            finally:
                if tail not in self._tails:
                    tail.close()
        except (FileNotFoundError, Unfinished):
            pass  # the next scan will look again
        except (OSError, StreambornError):
            if candidate.path.exists() and not candidate.must_hold:
                raise

    def _take_up(self, tail: Tail, candidate: _Candidate) -> None:
        version = tail.version()
        name = tail.name
        if any(each.version().identity == version.identity for each in self._tails):
            return
        for each in self._tails:
            if each.name == name:
                self._note_rotation(each)

        matches = self._ranges.matches(candidate.path, name)
        held = {match.range for match in matches}
        expected = self._ranges.by_path.get(name)
        if candidate.must_hold and candidate.must_hold not in held:
            return
        self._sought |= dict.fromkeys(held & self._sought.keys(), True)
        is_lost = expected and expected not in held and not before_rotation(candidate.path)
        if is_lost and expected not in self._sought:
            self._candidates.appendleft(candidate)
            self._seek_range_of(name)
            return
        match = matches[-1] if matches else None
        placement = self._resumption.place(tail, candidate.path, match, self._tails)
        if placement is Placement.ASK_AGAIN or not version.is_still_at(candidate.path):
            return
        if match and match.is_whole_file and match.range != expected:
            _log.info("Skipping all of %s: already read under another name.", name)
            if expected:
                self._ranges.displace(name)
            self._ranges.remember(name, match.range, whole=True)
            placement = Placement.NOTHING_NEW
        if placement is Placement.NOTHING_NEW or not version.size:
            self._settled.add(version)
            return

        if expected and expected not in held:
            if is_lost and not self._sought.pop(expected):
                _log.warning(
                    "%s has new content, and no file beside it has the old. If that had lines "
                    "that were not read yet, they are missed.",
                    name,
                )
            self._ranges.displace(name)
        if tail.consumed.length:
            _log.info("Skipping up to line %d of %s: already read.", tail.consumed.lines, name)
            self._ranges.remember(name, Range.of(tail.consumed), whole=False)
        self._keep_open(tail, candidate.is_rotated)

    def _keep_open(self, tail: Tail, is_rotated: bool) -> None:
        if len(self._tails) >= _MOST_OPEN_FILES:
            self._put_away(min(self._tails, key=lambda each: (each.is_rotated, each.active_at)))
        self._tails[tail] = tail.name
        if is_rotated:
            _log.info("Reading what is left of the rotated file %s.", tail.name)
            tail.note_rotation()

    def _seek_range_of(self, name: str) -> None:
        """Look beside a path for its old content, which may have grown before it was moved."""
        self._sought[lost := self._ranges.by_path[name]] = False
        self._candidates.extendleft(
            _Candidate(path, is_rotated=True, must_hold=lost) for path in namesakes_of(Path(name))
        )

    def _put_away(self, tail: Tail) -> None:
        # One that was moved is looked at again, so that its range is kept under its new name.
        if tail.read_version and self._tails[tail] == tail.name:
            self._settled.add(tail.read_version)
        self._drop(tail)

    def _drop(self, tail: Tail) -> None:
        name = self._tails.pop(tail)
        if name != tail.name and name in self._ranges.by_path:
            self._ranges.displace(name)
        tail.close()
        self._next_scan = 0.0


def _versions(paths: Iterable[Path]) -> dict[Path, FileVersion]:
    versions = {}
    for path in paths:
        with suppress(FileNotFoundError):
            facts = path.stat()
            if stat.S_ISREG(facts.st_mode):
                versions[path] = FileVersion.of(facts)
    return versions
