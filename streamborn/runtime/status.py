"""How a running job is doing. Its loop writes here, and other threads read."""

import time
from bisect import bisect_left
from dataclasses import dataclass, field

from streamborn.answers.stats import RunStats
from streamborn.answers.thresholds import Threshold
from streamborn.plugins import Reader, Writer
from streamborn.settings.job import StateSettings
from streamborn.state.journal import Journal

LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)

_PATIENCE_SECONDS = 5.0


@dataclass
class Status:
    """What the metrics, the health checks and the log report. Times are monotonic."""

    stats: RunStats = field(default_factory=RunStats)
    connectors: dict[str, Reader | Writer] = field(default_factory=dict)  # once all open
    is_serving: bool = False  # whether it can answer over HTTP yet
    journal: Journal | None = None
    url: str | None = None
    lag: int | None = None
    threshold: Threshold | None = None
    heartbeat: float = field(default_factory=time.monotonic)
    waiting_for_sinks_since: float | None = None

    is_saving: bool = False
    checkpoint_time: float = field(default_factory=time.monotonic)
    checkpoint_pause: float = 0.0
    unsaved: int = 0  # records read since the last checkpoint
    model_bytes: int | None = None

    latency_counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BOUNDS) + 1))
    latency_sum: float = 0.0
    _unwritten: list[tuple[float, int]] = field(default_factory=list)  # when, and how many

    def is_checkpoint_due(self, settings: StateSettings) -> bool:
        return (
            self.unsaved >= settings.checkpoint_documents
            or time.monotonic() - self.checkpoint_time >= settings.checkpoint_seconds
        )

    def until_checkpoint(self, settings: StateSettings) -> int:
        """Count the records that may be read before a checkpoint is due."""
        interval = settings.checkpoint_documents
        return interval - self.unsaved % interval

    def note_checkpoint(self, started: float) -> None:
        self.checkpoint_time = time.monotonic()
        self.checkpoint_pause = self.checkpoint_time - started
        self.unsaved = 0
        self.is_saving = False

    def note_read(self, records: int) -> None:
        self.unsaved += records
        self._unwritten.append((time.monotonic(), records))

    def note_written(self, but_for_last_read: bool) -> None:
        while len(self._unwritten) > int(but_for_last_read):
            read_at, records = self._unwritten.pop(0)
            seconds = time.monotonic() - read_at
            self.latency_counts[bisect_left(LATENCY_BOUNDS, seconds)] += records
            self.latency_sum += seconds * records

    def silences(self) -> dict[str, float]:
        silences = {role: each.silence() for role, each in self.connectors.items()}
        return {role: seconds for role, seconds in silences.items() if seconds is not None}

    def why_not_healthy(self, stuck_seconds: float) -> str | None:
        """A job that waits out an outage is healthy: a restart would not help it."""
        still = time.monotonic() - self.heartbeat
        if still > stuck_seconds:
            return f"the loop has been stuck for {still:.0f} s"
        return self.trouble(is_stuck=True)

    def trouble(self, is_stuck: bool) -> str | None:
        found = ((role, each.trouble()) for role, each in self.connectors.items())
        return next((f"[{k}]: {t.reason}" for k, t in found if t and t.is_stuck == is_stuck), None)

    def why_not_ready(self) -> str | None:
        if not self.connectors:
            return "starting"
        if self.journal and self.journal.failure:
            return self.journal.failure
        trouble = self.trouble(is_stuck=False)
        if trouble:
            return trouble
        for role, seconds in self.silences().items():
            if seconds > _PATIENCE_SECONDS:
                return f"no contact with the broker of [{role}] for {seconds:.0f} s"
        since = self.waiting_for_sinks_since
        if since is not None and time.monotonic() - since > _PATIENCE_SECONDS:
            return "waiting for a sink"
        return None
