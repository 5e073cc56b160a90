"""Makes the calls to a teacher, within its budget, and never waits for long."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from streamborn.answers.asking import label_named
from streamborn.answers.stats import TeacherStats
from streamborn.plugins import (
    Question,
    QuestionRefused,
    Reply,
    Teacher,
    TeacherBusy,
    TeacherFailed,
)
from streamborn.state.calls import Calls

_TRIES = 3
_FIRST_RETRY = 0.25  # seconds, as are the others
_FIRST_REST = 2.0
_LONGEST_REST = 300.0
_LONGEST_RETRY_AFTER = 86_400.0
_BETWEEN_WARNINGS = 300.0

_log = logging.getLogger(__name__)


class Caller:
    """After a round in which all calls fail, the teacher rests, each time for twice as long."""

    def __init__(
        self, teacher: Teacher, calls: Calls, stats: TeacherStats, opened: ExitStack
    ) -> None:
        self._teacher = teacher
        self._calls = calls
        self._stats = stats
        self._budget = (teacher.calls_per_minute, teacher.calls_per_day)
        self._ask = opened.enter_context(teacher.open())
        self._threads = ThreadPoolExecutor(teacher.calls_at_once, "teacher")
        opened.callback(self._threads.shutdown, wait=False, cancel_futures=True)
        self._lock = threading.Lock()
        self._not_before = 0.0
        self._rest = 0.0
        self._warned: dict[str, float] = {}

    def is_available(self) -> bool:
        spent = self._calls.spent(*self._budget)
        if spent:
            self._warn(f"its {spent} are used up")
        return not spent and time.monotonic() >= self._not_before

    def call(self, questions: Mapping[str, Question]) -> None:
        """Ask these at once. Each reply goes to `Calls`, under its digest."""
        if not (questions and self.is_available()):
            return
        patience = self._teacher.timeout_seconds
        deadline = time.monotonic() + patience
        futures = [self._threads.submit(self._try, *each, deadline) for each in questions.items()]
        done, late = wait(futures, patience)
        for each in late:
            each.cancel()
            self._warn(f"it gave no reply in {patience:g} s")
        if any(each.result() for each in done):
            self._rest = 0
        elif not self._calls.spent(*self._budget):
            self._rest = min(max(2 * self._rest, _FIRST_REST), _LONGEST_REST)
            self._hold_off(self._rest)

    def _try(self, digest: str, question: Question, deadline: float) -> bool:
        """Return whether the teacher has been heard from."""
        start = self._not_before
        for attempt in range(_TRIES):
            if start >= deadline:
                break
            time.sleep(max(start - time.monotonic(), 0))
            try:
                return self._call_once(digest, question, is_first=not attempt)
            except TeacherBusy as busy:
                self._warn(str(busy))
                if busy.seconds > 0:
                    self._hold_off(min(busy.seconds, _LONGEST_RETRY_AFTER))
                start = max(self._not_before, time.monotonic() + _FIRST_RETRY * 2**attempt)
            except TeacherFailed as failure:
                self._warn(str(failure))
                return isinstance(failure, QuestionRefused)
            except Exception as error:  # whose message might hold a key or a text
                self._warn(f"the call failed with {type(error).__name__}")
                break
        return False

    def _call_once(self, digest: str, question: Question, is_first: bool) -> bool:
        if self._calls.spend(*self._budget):
            return False
        with self._lock:
            self._stats.calls += 1
            self._stats.asked += is_first
        self._note(digest, question, self._ask(question))
        return True

    def _note(self, digest: str, question: Question, reply: Reply) -> None:
        label = label_named(reply.names, question.classes, question.multi_label)
        self._calls.note_reply(digest, label)
        with self._lock:
            self._stats.tokens += max(reply.tokens, 0)
        if label is None:
            self._warn("its reply was no class")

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
