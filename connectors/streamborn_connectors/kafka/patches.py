"""Opens and closes kafka-python's clients. All that reaches into the library's insides is here."""

import logging
import random
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol.metadata import MetadataRequest
from kafka.record.default_records import DefaultRecordBatch

ClientOptions = Mapping[str, Any]

_RECEIVE_BYTES = 1 << 18

# The library logs every retry, and at DEBUG its passwords. The connector says what matters, once.
if logging.getLogger("kafka").level == logging.NOTSET:
    logging.getLogger("kafka").setLevel(logging.CRITICAL)


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """Read what a socket has, in place of the library's method.

    That one drops an answer that arrives with the hang-up, as "wrong password" often does. It also
    reads 4 KiB at a time, and so waits for the GIL hundreds of times a fetch.
    """
    pieces, error = [], errors.KafkaConnectionError("socket disconnected")
    try:
        while piece := transport._sock.recv(_RECEIVE_BYTES):
            pieces.append(piece)
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        error = None
    except OSError as cause:
        error = errors.KafkaConnectionError(cause)
    return b"".join(pieces), None if pieces else error  # the next read meets a hang-up again


class _LenientBytes(bytearray):
    """Bytes that decode whatever they hold."""

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _LenientBytes(found) if isinstance(at, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


def _read_record(batch: Any, read: Any = DefaultRecordBatch._read_msg) -> Any:
    """A broker takes a header whose name is not UTF-8, and the library never gets past it."""
    try:
        return read(batch)
    except UnicodeDecodeError:
        batch._buffer = _LenientBytes(batch._buffer)
        return read(batch)


KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
DefaultRecordBatch._read_msg = _read_record


def greet(options: ClientOptions) -> None:
    """Reach one of the bootstrap servers, or raise the true cause.

    A client's own start-up retries a wrong password until it gives up with a mere timeout.
    """
    with closing(KafkaNetClient(**options)) as network:
        servers = network.cluster.bootstrap_brokers()
        for server in random.sample(servers, len(servers)):
            answer = network.send(server.node_id, MetadataRequest(topics=[]))
            network.poll(options["bootstrap_timeout_ms"] / len(servers), answer)
            if answer.succeeded():
                return
            if answer.failed() and not answer.retriable():
                break
        raise answer.exception or errors.KafkaTimeoutError("no answer in time")


def open_admin(options: ClientOptions) -> Any:
    known = KafkaAdminClient.DEFAULT_CONFIG
    return _open(KafkaAdminClient, {name: options[name] for name in options if name in known})


@contextmanager
def consuming(options: ClientOptions) -> Iterator[Any]:
    with closing(_open(KafkaConsumer, options)) as consumer:
        consumer._fetcher.PartitionRecords = _PartitionRecords
        yield consumer


def seek(consumer: Any, partition: Any, offset: int, epoch: int) -> None:
    """With the leader epoch of the message before, the client notices a log that was cut since."""
    consumer._subscription.seek(partition, OffsetAndMetadata(offset, "", epoch))


def keep_joining(consumer: Any) -> None:
    """Have the next poll finish a join that the last one left under way.

    A leader that rejoins over new partitions forgets why once it has shared them out. If its poll
    times out just then, it sends no heartbeat again and never learns that it was evicted.
    """
    if consumer._coordinator.rejoining:
        consumer._coordinator.request_rejoin()


@contextmanager
def producing(options: ClientOptions) -> Iterator[Any]:
    producer = _open(KafkaProducer, options)
    try:
        yield producer
    finally:
        # With sends pending, `close` raises and leaves its thread to go on with them.
        producer._sender.force_close()
        producer._sender.join(timeout=1)
        with suppress(errors.KafkaError):
            producer.close(timeout=0)
        producer._closed = True


def _open(client: Any, options: ClientOptions) -> Any:
    """Make a client. One that fails to start would otherwise leak its thread and sockets."""
    networks = []

    def network(**config: Any) -> Any:
        networks.append(KafkaNetClient(**config))
        # The library does not pass this option on.
        networks[-1].cluster.config["allow_auto_create_topics"] = False
        return networks[-1]

    try:
        return client(**options, kafka_client=network)
    except BaseException:
        for each in networks:
            each.close()
        raise


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """The library's fetched records, with a repair."""

    def _contains_abort_marker(self, batch: Any) -> bool:
        # Compaction can empty a marker's batch, and the library never gets past such a one.
        return bool(batch.records_count and super()._contains_abort_marker(batch))
