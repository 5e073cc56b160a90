"""A job's status as Prometheus metrics."""

import time
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from streamborn.answers.feedback import RECENT
from streamborn.runtime.status import LATENCY_BOUNDS, Status


class JobCollector(Collector):
    """Reads the status when it is asked, so the loop pays nothing for being watched."""

    def __init__(self, status: Status, learns: bool) -> None:
        self._status = status
        self._learns = learns

    def collect(self) -> Iterator[Metric]:
        yield from self._counters()
        yield from self._gauges()
        yield from self._of_the_teacher()
        yield self._latency()
        yield self._contacts()

    def _counters(self) -> Iterator[Metric]:
        stats = self._status.stats
        for name, meaning, value in [
            ("read", "Records read.", stats.read),
            ("predicted", "Records that got a prediction line.", stats.accepted),
            ("unanswered", "Prediction lines with no label.", stats.unanswered),
            ("learned", "Documents learned.", stats.labelled if self._learns else 0),
            ("rejected", "Records rejected.", stats.rejected),
            ("unsure", "Prediction lines whose guess was below its threshold.", stats.unsure),
            ("unknown", "Prediction lines for unfamiliar texts.", stats.unknown),
            ("labels", "Records accepted from [labels].", stats.labels),
            ("corrected", "Labels that replaced another.", stats.corrected),
            ("repeated", "Labels that changed nothing.", stats.repeated),
            ("expired_documents", "Documents that waited in vain.", stats.expired_documents),
            ("expired_labels", "Labels that waited in vain.", stats.expired_labels),
            ("drifts", "Times that errors were found to have risen.", stats.drifts),
        ]:
            yield CounterMetricFamily(f"streamborn_{name}", meaning, value)

    def _gauges(self) -> Iterator[Metric]:
        status = self._status
        age = time.monotonic() - status.checkpoint_time
        recent = status.stats.recent()
        threshold = status.threshold.value if status.threshold and status.threshold.target else None
        for name, meaning, value in [
            ("lag_records", "Records that the source holds unread.", status.lag),
            *(
                (f"rolling_{name}", f"Over the last {RECENT} or so.", recent[name])
                for name in recent
            ),
            ("answer_threshold", "The probability needed.", threshold),
            ("waiting_documents", "Kept, and with no label yet.", status.stats.waiting_documents),
            ("waiting_labels", "Kept, and with no document yet.", status.stats.waiting_labels),
            ("checkpoint_age_seconds", "Since all that was read was last found saved.", age),
            ("checkpoint_pause_seconds", "Of the last checkpoint.", status.checkpoint_pause),
            ("model_size_bytes", "Of the current model file.", status.model_bytes),
        ]:
            yield GaugeMetricFamily(f"streamborn_{name}", meaning, value)

    def _of_the_teacher(self) -> Iterator[Metric]:
        stats = self._status.stats.teacher
        if not stats:
            return
        for name, meaning, count in [
            ("documents", "Documents that came with no label.", stats.documents),
            ("asked", "Those of them that took a call.", stats.asked),
            ("answers", "Lines that the teacher answered.", stats.answers),
            ("missed", "Lines that wanted its answer, and got none.", stats.missed),
            ("calls", "Calls, with the retries.", stats.calls),
            ("tokens", "Tokens, as its server counts them.", stats.tokens),
            ("sampled", "Its answers about the random share.", stats.sampled),
            ("agreed", "Those of them that were the model's guess.", stats.agreed),
        ]:
            yield CounterMetricFamily(f"streamborn_teacher_{name}", meaning, count)
        for name, meaning, share in [
            ("asked_share", "Of this run's documents with no label.", stats.share_asked()),
            ("agreement", "With the model, on this run's random share.", stats.agreement()),
        ]:
            yield GaugeMetricFamily(f"streamborn_teacher_{name}", meaning, share)

    def _latency(self) -> Metric:
        bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
        return HistogramMetricFamily(
            "streamborn_latency_seconds",
            "From reading a record to handing its line to the sink.",
            list(zip(bounds, accumulate(self._status.latency_counts), strict=True)),
            self._status.latency_sum,
        )

    def _contacts(self) -> Metric:
        name = "streamborn_last_broker_contact_timestamp_seconds"
        contacts = GaugeMetricFamily(name, "When a connector's server answered.", labels=["role"])
        for role, seconds in self._status.silences().items():
            contacts.add_metric([role], time.time() - seconds)
        return contacts
