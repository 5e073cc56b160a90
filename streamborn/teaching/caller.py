"""Makes the calls to a teacher, within its budget, and never waits for long."""

import logging
import sqlite3
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack

from streamborn.answers.asking import label_named
from streamborn.answers.stats import TeacherStats
from streamborn.plugins import (
    Label,
    Question,
    QuestionRefused,
    Teacher,
    TeacherBusy,
    TeacherFailed,
)
from streamborn.state.calls import CALLS, Calls

_TRIES = 3
_MOST_REFUSALS = 8
_FIRST_RETRY = 0.25  # seconds, as are the others
_FIRST_REST = 2.0
_LONGEST_REST = 300.0
_LONGEST_RETRY_AFTER = 86_400.0
_BETWEEN_WARNINGS = 300.0

_log = logging.getLogger(__name__)


class Caller:
    """Asks a round of questions at once. When all of them fail, it lets the teacher rest."""

    def __init__(
        self, teacher: Teacher, calls: Calls, stats: TeacherStats, opened: ExitStack
    ) -> None:
        self.round_seconds = teacher.timeout_seconds  # that the last round took
        self._teacher = teacher
        self._calls = calls
        self._stats = stats
        self._budget = (teacher.calls_per_minute, teacher.calls_per_day)
        self._ask = opened.enter_context(teacher.open())
        self._slots = threading.Semaphore(teacher.calls_at_once)
        self._lock = threading.Lock()
        self._under_way: set[str] = set()  # by digest; a call may outlast its round
        self._not_before = 0.0
        self._rest = 0.0
        self._has_heard = False  # from the teacher, in this round
        self._refusals = 0  # in a row
        self._warned: dict[str, float] = {}

    def call(self, questions: Mapping[str, Question]) -> None:
        """Wait for the replies, but not past the timeout. Each goes to `Calls`, by its digest."""
        digests = [each for each in questions if each not in self._under_way]
        if not (digests and self._has_budget() and time.monotonic() >= self._not_before):
            return
        patience = self._teacher.timeout_seconds
        started = time.monotonic()
        deadline = started + patience
        self._has_heard = False
        threads = [self._start(each, questions[each], deadline) for each in digests]
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self.round_seconds = time.monotonic() - started
        if any(each.is_alive() for each in threads):
            self._warn(f"it gave no reply in {patience:g} s")
        if self._has_heard:
            self._rest = 0
        elif self._has_budget():
            self._rest = min(max(2 * self._rest, _FIRST_REST), _LONGEST_REST)
            self._hold_off(self._rest)

    def _has_budget(self) -> bool:
        limit = self._calls.exhausted_limit(*self._budget)
        if limit:
            self._warn(f"its {limit} are used up")
        return not limit

    def _start(self, digest: str, question: Question, deadline: float) -> threading.Thread:
        """A call that hangs must not keep the process from ending, as a pool's thread would."""

        def work() -> None:
            if self._slots.acquire(timeout=self._teacher.timeout_seconds):
                try:
                    self._try(digest, question, deadline)
                except sqlite3.Error as error:
                    self._warn(f"{CALLS} cannot be written ({error})")
                finally:
                    self._slots.release()
            self._under_way.discard(digest)

        self._under_way.add(digest)
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        return thread

    def _try(self, digest: str, question: Question, deadline: float) -> None:
        retry_at = 0.0
        for attempt in range(_TRIES):
            if not (self._wait(retry_at, deadline) and self._calls.try_to_spend(*self._budget)):
                return
            with self._lock:
                self._stats.calls += 1
                self._stats.asked += attempt == 0
            try:
                reply = self._ask(question)
                label = label_named(reply.names, question.classes, question.multi_label)
            except TeacherBusy as busy:
                self._warn(str(busy))
                if busy.seconds > 0:
                    self._hold_off(min(busy.seconds, _LONGEST_RETRY_AFTER))
                retry_at = time.monotonic() + _FIRST_RETRY * 2**attempt
            except Exception as error:
                self._note_failure(error)
                return
            else:
                self._note_reply(digest, label, reply.tokens)
                return

    def _wait(self, retry_at: float, deadline: float) -> bool:
        """Return whether a call may start in time. Another thread may put it off meanwhile."""
        while True:
            now = time.monotonic()
            start = max(retry_at, self._not_before, now)
            if start == now or start >= deadline:
                return start < deadline
            time.sleep(start - now)

    def _note_reply(self, digest: str, label: Label | None, tokens: int) -> None:
        with self._lock:
            self._stats.tokens += max(tokens, 0)
            self._has_heard = True
            self._refusals = 0
        self._calls.note_reply(digest, label)
        if label is None:
            self._warn("its reply was no class")

    def _note_failure(self, error: Exception) -> None:
        """A teacher that refuses every question has a wrong setting, and gets a rest too."""
        if isinstance(error, QuestionRefused):
            with self._lock:
                self._refusals += 1
                self._has_heard |= self._refusals <= _MOST_REFUSALS
        cause = f"the call failed with {type(error).__name__}"  # its message might hold a key
        if isinstance(error, TeacherFailed):
            cause = str(error)
        self._warn(f"{cause}. `streamborn check` may say more")

    def _hold_off(self, seconds: float) -> None:
        with self._lock:
            self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _warn(self, cause: str) -> None:
        now = time.monotonic()
        with self._lock:
            if now < self._warned.get(cause, now):
                return
            self._warned[cause] = now + _BETWEEN_WARNINGS
        _log.warning("Some lines may go out without the teacher's answer: %s.", cause)
