"""A connection that lives on its own thread, so that no broker can hold up a job's loop."""

import logging
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

from kafka import TopicPartition

from streamborn.plugins import SettingsError, StreambornError
from streamborn_connectors.kafka.cluster import Cluster, TopicFacts
from streamborn_connectors.kafka.failures import MissingTopic, explain, may_pass
from streamborn_connectors.kafka.patches import ClientOptions
from streamborn_connectors.kafka.settings import KafkaSettings

PROBE_SECONDS = 1.0  # an idle client cannot tell a quiet broker from a dead one, so it asks

_CLOSE_SECONDS = 2.0
_LONGEST_BACK_OFF = 2.0
_REMINDER_SECONDS = 300
_MISSING_TOPIC_SECONDS = 1.0  # a new topic takes a moment to be known to every broker
_log = logging.getLogger(__name__)


class ReconnectingWorker(ABC):
    """After a failure that may pass, it drops its clients and starts over with new ones."""

    cluster: Cluster

    def __init__(
        self, settings: KafkaSettings, topics: Sequence[str], options: ClientOptions
    ) -> None:
        self.settings, self.topics, self.options = settings, topics, options
        self.changed = threading.Condition()  # guards all that both threads touch
        self.failure: str | None = None  # why the thread has ended, if it was not asked to
        self.closing = False
        self.leaderless: set[TopicPartition] = set()
        self._contact = 0.0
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
        if lost := sorted(leaderless - self.leaderless):
            names = ", ".join(f"{topic} partition {number}" for topic, number in lost)
            _log.warning("Waiting for a leader of %s.", names)
        self.leaderless = leaderless
        return facts

    def note_contact(self) -> None:
        self._contact = time.monotonic()

    def silence(self) -> float:
        return time.monotonic() - self._contact

    def start(self) -> None:
        clients = self.connect_in_time()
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
        started, pauses = time.monotonic(), _back_off()
        while True:
            try:
                return self._connect()
            except Exception as error:
                is_missing = isinstance(error, MissingTopic)
                patience = _MISSING_TOPIC_SECONDS if is_missing else self.settings.connect_seconds
                left = started + patience - time.monotonic()
                if left <= 0 or not may_pass(error):
                    kind = SettingsError if isinstance(error, ValueError) else StreambornError
                    raise kind(explain(error, self.settings)) from None
            time.sleep(min(next(pauses), left))

    def _connect(self) -> ExitStack:
        with ExitStack() as clients:
            cluster = Cluster(self.options, self.settings.where())
            self.cluster = clients.enter_context(closing(cluster))
            self.begin(clients)
            return clients.pop_all()

    def _run(self, clients: ExitStack | None) -> None:
        try:
            while clients:
                try:
                    with clients:
                        while not self.closing:
                            self.step()
                        self.finish()
                        return
                except Exception as error:
                    clients = self._reconnect(error)
        except Exception as error:
            with self.changed:
                self.failure = explain(error, self.settings)
                self.changed.notify_all()

    def _reconnect(self, error: Exception) -> ExitStack | None:
        """Try until it works, the link is closed, or the failure is one that will not pass."""
        name, pauses = ", ".join(self.topics), _back_off()
        started = reminder = time.monotonic()
        told_of_missing_topic = False
        while may_pass(error):
            is_missing = isinstance(error, MissingTopic)
            if time.monotonic() >= reminder or (is_missing and not told_of_missing_topic):
                _log.warning("Waiting for %s: %s", name, explain(error, self.settings))
                reminder, told_of_missing_topic = time.monotonic() + _REMINDER_SECONDS, is_missing
            with self.changed:
                if self.changed.wait_for(lambda: self.closing, next(pauses)):
                    return None
            try:
                clients = self._connect()
            except Exception as another:
                error = another
            else:
                _log.info("Reconnected to %s after %.1f s.", name, time.monotonic() - started)
                return clients
        raise error


def _back_off() -> Iterator[float]:
    pause = 0.2
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, _LONGEST_BACK_OFF)
