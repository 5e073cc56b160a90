"""How a running job is doing. Its loop writes here, and other threads read."""

import time
from bisect import bisect_left
from dataclasses import dataclass, field

from streamborn.plugins import Member, Reader, Writer
from streamborn.runtime.abstention import Threshold
from streamborn.runtime.job import StateSettings
from streamborn.runtime.pipeline import BATCH_RECORDS
from streamborn.runtime.tally import Tally

LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)

_PATIENCE_SECONDS = 5.0


@dataclass
class Status:
    """Its times are those of `time.monotonic`."""

    tally: Tally = field(default_factory=Tally)
    connectors: dict[str, Reader | Writer | Member] = field(default_factory=dict)  # once all open
    under_way: int = 0  # records that have been read, but are not yet in the tally
    lag: int | None = None
    threshold: Threshold | None = None
    heartbeat: float = field(default_factory=time.monotonic)
    waiting_for_sinks_since: float | None = None

    is_saving: bool = False
    checkpoint_time: float = field(default_factory=time.monotonic)
    checkpoint_pause: float = 0.0
    read_at_checkpoint: int = 0
    model_bytes: int | None = None

    latency_counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BOUNDS) + 1))
    latency_sum: float = 0.0

    @property
    def unsaved(self) -> int:
        return self.tally.read + self.under_way - self.read_at_checkpoint

    def is_checkpoint_due(self, settings: StateSettings) -> bool:
        return (
            self.unsaved >= settings.checkpoint_documents
            or time.monotonic() - self.checkpoint_time >= settings.checkpoint_seconds
        )

    def batch_limit(self, settings: StateSettings) -> int:
        """Size the next read, so that no batch runs past a checkpoint."""
        interval = settings.checkpoint_documents
        return min(BATCH_RECORDS, interval - self.unsaved % interval)

    def note_checkpoint(self, started: float, model_bytes: int) -> None:
        self.checkpoint_time, self.model_bytes = time.monotonic(), model_bytes
        self.checkpoint_pause = self.checkpoint_time - started
        self.read_at_checkpoint, self.is_saving = self.tally.read, False

    def note_latency(self, seconds: float, records: int) -> None:
        self.latency_counts[bisect_left(LATENCY_BOUNDS, seconds)] += records
        self.latency_sum += seconds * records

    def silences(self) -> dict[str, float]:
        silences = {role: each.silence() for role, each in self.connectors.items()}
        return {role: seconds for role, seconds in silences.items() if seconds is not None}

    def why_not_healthy(self, stuck_seconds: float) -> str | None:
        """A job that waits out an outage is healthy: a restart would not help it."""
        still = time.monotonic() - self.heartbeat
        return f"the loop has been stuck for {still:.0f} s" if still > stuck_seconds else None

    def why_not_ready(self) -> str | None:
        if not self.connectors:
            return "starting"
        for role, seconds in self.silences().items():
            if seconds > _PATIENCE_SECONDS:
                return f"no contact with the broker of [{role}] for {seconds:.0f} s"
        since = self.waiting_for_sinks_since
        if since is not None and time.monotonic() - since > _PATIENCE_SECONDS:
            return "waiting for a sink"
        return None
