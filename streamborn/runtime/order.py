"""The one order of a job's records and requests, which a restart repeats.

A source can give its records again, and HTTP cannot. So before a caller is answered, the journal
gets that caller's records, after a note of each batch that the sources have given in between. A
restart takes the same steps. Commands need no step, since each ends with a checkpoint.
"""

import logging
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from streamborn._errors import SourceError
from streamborn.documents.document import Kind, Outcome, Receipt, Result
from streamborn.plugins import Mail, Message
from streamborn.runtime.sources import Feed
from streamborn.state.journal_steps import Damage, Read, Received, Run, SavedRecord, Step

# The seconds that a source may take to give a run of messages again.
_PATIENCE = 3
_PATIENCE_WITH_A_SERVER = 30
_MOST_AHEAD = 200_000  # messages

_log = logging.getLogger(__name__)


def read_step(kind: Kind, messages: Sequence[Message]) -> Read:
    runs = []
    for part, group in groupby(messages, attrgetter("part")):
        run = list(group)
        runs.append(Run(part, len(run), _checksum(run[0], run[-1])))
    return Read(kind, runs)


def _checksum(first: Message, last: Message) -> int:
    return zlib.crc32(ascii([_content_of(first), _content_of(last)]).encode())


def _content_of(message: Message) -> object:
    """A mail's file is renamed when someone opens it."""
    payload = message.payload
    return (payload["text"], payload.get("label")) if isinstance(payload, Mail) else payload


def request_steps(kind: Kind, outcomes: Sequence[Outcome]) -> list[Received]:
    """Each label gets a step of its own, so that a damaged byte can cost no other."""
    records = [
        SavedRecord.of(each.document) for each in outcomes if isinstance(each, Result | Receipt)
    ]
    if kind is Kind.QUESTION and records:
        return [Received(kind, records)]
    return [Received(kind, [each], continues=n > 0) for n, each in enumerate(records)]


def whole_steps(found: Sequence[Step | Damage]) -> list[Step]:
    """Report any damage, and put each request's steps together again."""
    steps: list[Step] = []
    for step in found:
        last = steps[-1] if steps else None
        if isinstance(step, Damage):
            _log.error(
                "The journal is damaged: %s bytes from byte %s on cannot be read. Any label in "
                "them is lost, so send again those of the last minutes before the job ended. All "
                "the rest is taken in.",
                f"{step.length:,}",
                f"{step.offset:,}",
            )
        elif (
            isinstance(step, Received)
            and step.continues
            and isinstance(last, Received)
            and last.kind is step.kind
        ):
            last.records.extend(step.records)
        else:
            steps.append(step)
    return steps


class Rereader:
    """Gets from a source the same batches as before, though its parts may now interleave anew."""

    def __init__(self, feed: Feed, must_stop: Callable[[], bool]) -> None:
        self.error: SourceError | None = None  # for the caller to raise, once the labels are safe
        self._feed = feed
        self._must_stop = must_stop
        self._ahead: Mapping[str, deque[Message]] = defaultdict(deque)
        self._has_given_up = False

    def batch(self, step: Read) -> list[Message]:
        messages: list[Message] = []
        missing = sum(run.count for run in step.runs)
        for run in step.runs:
            has_server = self._feed.reader.silence() is not None
            deadline = time.monotonic() + (_PATIENCE_WITH_A_SERVER if has_server else _PATIENCE)
            found = self._take(run)
            while not (found or self._has_given_up):
                self._read_more(missing, deadline)
                found = self._take(run)
            messages += found
            missing -= run.count
        return messages + self.rest() if self._has_given_up else messages

    def _take(self, run: Run) -> list[Message]:
        """A file that was rotated since has another name. Its records get their old origins."""
        for part in [run.part, *self._ahead]:
            ahead = self._ahead[part]
            if len(ahead) < run.count or _checksum(ahead[0], ahead[run.count - 1]) != run.checksum:
                continue
            messages = [ahead.popleft() for _ in range(run.count)]
            if part == run.part:
                return messages
            return [m._replace(origin=f"{run.part}:{m.number}", part=run.part) for m in messages]
        return []

    def rest(self) -> list[Message]:
        """Hand over what was read beyond the batches. The source's position is past it."""
        messages = [each for ahead in self._ahead.values() for each in ahead]
        self._ahead = defaultdict(deque)
        return messages

    def _read_more(self, limit: int, deadline: float) -> None:
        feed = self._feed
        has_room = sum(map(len, self._ahead.values())) < _MOST_AHEAD
        while has_room and feed.is_live and time.monotonic() < deadline and not self._must_stop():
            try:
                messages = feed.read(limit)
            except SourceError as error:
                self.error = error
                break
            for each in messages:
                self._ahead[each.part].append(each)
            if messages:
                return
            if feed.reader.lag() == 0:
                break
        self._has_given_up = True
        if not self._must_stop():
            _log.warning(
                "A source does not give again all that it gave before the job was killed. The "
                "labels from HTTP are taken in without waiting for that."
            )
