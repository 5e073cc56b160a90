"""A connection that lives on its own thread, so that no broker can hold up a job's loop."""

import logging
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TypeVar

from kafka import TopicPartition

from streamborn.plugins import SettingsError, StreambornError, Trouble, TryAgain
from streamborn_connectors.kafka.cluster import Cluster, TopicFacts
from streamborn_connectors.kafka.failures import MissingTopic, explain, may_pass
from streamborn_connectors.kafka.patches import ClientOptions
from streamborn_connectors.kafka.settings import KafkaSettings

PROBE_SECONDS = 1.0  # an idle client cannot tell a quiet broker from a dead one, so it asks

_CLOSE_SECONDS = 2.0
_LONGEST_BACK_OFF = 2.0
_REMINDER_SECONDS = 300
_MISSING_TOPIC_SECONDS = 1.0  # a new topic takes a moment to be known to every broker
_FAILOVER_PATIENCE = 6  # times connect_seconds, once a broker has answered
_STUCK_SECONDS = 60
_REQUESTS_IN_A_STEP = 9
_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class ReconnectingWorker(ABC):
    """After a failure that may pass, it drops its clients and starts over with new ones."""

    cluster: Cluster

    def __init__(
        self, settings: KafkaSettings, topics: Sequence[str], options: ClientOptions
    ) -> None:
        self.settings = settings
        self.topics = topics
        self.options = options
        self.changed = threading.Condition()  # guards all that both threads touch
        self.failure: str | None = None  # why the thread has ended, if it was not asked to
        self.closing = False
        self.leaderless: set[TopicPartition] = set()
        self.name = ", ".join(topics)
        self._contact = 0.0
        self._heartbeat = time.monotonic()
        self._waiting_for: str | None = None
        self._thread: threading.Thread | None = None

    @abstractmethod
    def begin(self, clients: ExitStack) -> None:
        """Open a client, and go on from where the last one left off."""

    @abstractmethod
    def step(self) -> None:
        """Do a moment's work, or wait a moment for some."""

    def finish(self) -> None:  # noqa: B027
        """Do what is left before closing."""

    def probe(self) -> dict[str, TopicFacts]:
        facts = self.cluster.describe(self.topics)
        self.note_contact()
        leaderless = {each for topic in facts.values() for each in topic.leaderless}
        lost = sorted(leaderless - self.leaderless)
        if lost:
            names = ", ".join(f"{topic} partition {number}" for topic, number in lost)
            _log.warning("Waiting for a leader of %s.", names)
        self.leaderless = leaderless
        return facts

    def note_contact(self) -> None:
        self._contact = time.monotonic()

    def silence(self) -> float:
        return time.monotonic() - self._contact

    def trouble(self) -> Trouble | None:
        still = time.monotonic() - self._heartbeat
        if still > self._longest_step():
            return Trouble(f"the client for {self.name} has hung for {still:.0f} s", is_stuck=True)
        reason = self._waiting_for
        return Trouble(reason) if reason else None

    def _longest_step(self) -> float:
        return float(
            max(_STUCK_SECONDS, _REQUESTS_IN_A_STEP * self.options["request_timeout_ms"] / 1000)
        )

    def patiently(self, work: Callable[[], _T]) -> _T:
        """Wait for something other than the brokers, such as a registry."""
        pauses = _back_off()
        reason = None
        while True:
            try:
                result = work()
            except TryAgain as excuse:
                reason = str(excuse)
                if reason != self._waiting_for:
                    _log.warning("Waiting for %s: %s.", self.name, reason)
                self._waiting_for = reason
                if not self._pause(next(pauses)):
                    raise
            else:
                self._waiting_for = None if reason else self._waiting_for
                return result

    def _pause(self, seconds: float) -> bool:
        """Return False if it is closing."""
        self._heartbeat = time.monotonic()
        with self.changed:
            return not self.changed.wait_for(lambda: self.closing, seconds)

    def start(self, is_patient: bool = False) -> None:
        """A job that has reached the cluster before `is_patient`, and waits as in an outage."""
        clients = None if is_patient else self.connect_in_time()
        self._thread = threading.Thread(target=self._run, args=(clients,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self.changed:
            self.closing = True
            self.changed.notify_all()
        if self._thread and self.silence() < _CLOSE_SECONDS:  # else it would wait for nothing
            self._thread.join(_CLOSE_SECONDS)

    def connect_in_time(self) -> ExitStack:
        """Connect for the first time. Unlike an outage, a wrong address must not be waited out."""
        started = time.monotonic()
        pauses = _back_off()
        while True:
            try:
                return self._connect()
            except Exception as error:
                is_missing = isinstance(error, MissingTopic)
                patience = _MISSING_TOPIC_SECONDS if is_missing else self.settings.connect_seconds
                patience *= _FAILOVER_PATIENCE if hasattr(self, "cluster") and not is_missing else 1
                left = started + patience - time.monotonic()
                if left <= 0 or not may_pass(error):
                    kind = SettingsError if isinstance(error, ValueError) else StreambornError
                    raise kind(explain(error, self.settings)) from None
            time.sleep(min(next(pauses), left))

    def _connect(self) -> ExitStack:
        with ExitStack() as clients:
            self.cluster = clients.enter_context(closing(Cluster(self.settings, self.options)))
            self.begin(clients)
            return clients.pop_all()

    def _run(self, clients: ExitStack | None) -> None:
        """An outage ends with a step that works, since some failures come only after connecting."""
        outage: _Outage | None = None
        while True:
            try:
                with clients or self._connect():
                    while not self.closing:
                        self._heartbeat = time.monotonic()
                        self.step()
                        if outage:
                            away = outage.seconds()
                            outage = None
                            self._waiting_for = None
                            _log.info("Reconnected to %s after %.1f s.", self.name, away)
                    self.finish()
                    return
            except Exception as error:
                reason = explain(error, self.settings)
                clients = None
                if not may_pass(error):
                    with self.changed:
                        self.failure = reason
                        self.changed.notify_all()
                    return
                outage = outage or _Outage()
                self._waiting_for = reason
                if outage.is_news(error) and not self.closing:
                    _log.warning("Waiting for %s: %s", self.name, reason)
            if not self._pause(next(outage.pauses)):
                return


class _Outage:
    """A run of failures, of which the log gets the first and a reminder now and then."""

    def __init__(self) -> None:
        self.pauses = _back_off()
        self._started = time.monotonic()
        self._reminder = 0.0
        self._was_missing = False

    def seconds(self) -> float:
        return time.monotonic() - self._started

    def is_news(self, error: Exception) -> bool:
        is_missing = isinstance(error, MissingTopic)
        if self.seconds() < self._reminder and (self._was_missing or not is_missing):
            return False
        self._reminder = self.seconds() + _REMINDER_SECONDS
        self._was_missing = is_missing
        return True


def _back_off() -> Iterator[float]:
    pause = 0.2
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, _LONGEST_BACK_OFF)
