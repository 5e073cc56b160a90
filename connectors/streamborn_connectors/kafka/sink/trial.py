"""Finds out whether the brokers allow transactions, by trying one."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from streamborn_connectors.kafka.failures import may_pass
from streamborn_connectors.kafka.patches import abort_in_time
from streamborn_connectors.kafka.sink.transactions import TransactionalSender

if TYPE_CHECKING:
    from streamborn_connectors.kafka.sink import KafkaSink


def why_no_transactions(sink: "KafkaSink", sources: Sequence[str], position: Any) -> str | None:
    """Try all that a transaction needs of the brokers, in one that is aborted.

    A job that has used transactions gives them up only if it is refused, and not for an outage.
    """
    trial = _Trial([sink], sources, position)
    trial.connect_in_time().close()
    error = trial.error
    if not error:
        return None
    if isinstance(error, errors.AuthorizationError):
        return (
            f"the access lists of {sink.where()} refuse transactions ({type(error).__name__}). "
            f"They need the transactional ids and the groups that begin with "
            f"{trial.options['client_id']}-, and the source's topics"
        )
    has_used_them = "id" in (position or {})
    if has_used_them and may_pass(error):
        return None
    cause = sink.without_secrets(str(error))
    return f"transactions do not work with {sink.where()} ({cause:.200})"


class _Trial(TransactionalSender):
    """Failing to reach the brokers is an error as ever. What fails after that is only noted."""

    error: Exception | None = None

    def begin(self, clients: ExitStack) -> None:
        self.probe()
        try:
            super().begin(clients)
            offsets = {
                TopicPartition(topic, 0): OffsetAndMetadata(0, "", -1) for topic in self._sources
            }
            self.producer.begin_transaction()
            abort_in_time(self.producer, offsets, self._id, time.monotonic() + self._patience())
            self.cluster.committed(self._id)
        except Exception as error:  # the client can fail in any way on a broker that lacks them
            self.error = error
