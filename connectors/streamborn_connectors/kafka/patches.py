"""Opens and closes kafka-python's clients. All that reaches into the library's insides is here."""

import logging
import random
import ssl
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import (
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.inet import KafkaNetSocket
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.partitioner import default as partitioner
from kafka.protocol.metadata import MetadataRequest
from kafka.record.default_records import DefaultRecordBatch

ClientOptions = Mapping[str, Any]

_RECEIVE_BYTES = 1 << 18
_HANDSHAKE_SECONDS = 8
_POLL_MILLISECONDS = 20
_MURMUR = 0x5BD1E995
_HEADER_BYTES = 10  # for its two lengths
_WORD = 0xFFFFFFFF

# The library logs every retry, and at DEBUG its passwords. The connector says what matters, once.
if logging.getLogger("kafka").level == logging.NOTSET:
    logging.getLogger("kafka").setLevel(logging.CRITICAL)


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """Read what a socket has, in place of the library's method.

    That one drops an answer that arrives with the hang-up, as "wrong password" often does. It also
    reads 4 KiB at a time, and so waits for the GIL hundreds of times a fetch.
    """
    pieces = []
    error = errors.KafkaConnectionError("socket disconnected")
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


async def _connect(
    factory: Any,
    network: Any,
    socket: Any,
    address: Any,
    timeout_at: float | None = None,
    connect: Any = KafkaNetSocket.sock_connect,
) -> Any:
    """The library leaves the socket of each failed attempt open until garbage is collected."""
    try:
        return await connect(factory, network, socket, address, timeout_at)
    except BaseException:
        socket.close()
        raise


async def _shake_hands(transport: Any) -> None:
    """The library's own method waits for ever, and leaves the socket open if it fails."""
    socket = transport._sock
    deadline = time.monotonic() + _HANDSHAKE_SECONDS
    try:
        while True:
            try:
                return socket.do_handshake()  # type: ignore[no-any-return]
            except ssl.SSLWantReadError:
                await transport._net.wait_read(socket, deadline)
            except ssl.SSLWantWriteError:
                await transport._net.wait_write(socket, deadline)
    except errors.KafkaTimeoutError:
        transport.close()
        raise errors.KafkaTimeoutError("the TLS handshake") from None
    except BaseException:
        transport.close()
        raise


def _murmur2(key: bytes) -> int:
    """Kafka's hash of a key, a word at a time. The library's own takes a tenth of a job's time."""
    words, rest = divmod(len(key), 4)
    hashed = 0x9747B28C ^ len(key)
    for word in struct.unpack_from(f"<{words}I", key):
        word = word * _MURMUR & _WORD
        hashed = (hashed * _MURMUR ^ (word ^ word >> 24) * _MURMUR) & _WORD
    if rest:
        hashed = (hashed ^ int.from_bytes(key[-rest:], "little")) * _MURMUR & _WORD
    hashed = (hashed ^ hashed >> 13) * _MURMUR & _WORD
    return hashed ^ hashed >> 15


partitioner.murmur2 = _murmur2
KafkaNetSocket.sock_connect = _connect
KafkaSSLTransport.handshake = _shake_hands
KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
DefaultRecordBatch._read_msg = _read_record


def greet(options: ClientOptions) -> str:
    """Give the first bootstrap server to answer, or raise the true cause.

    A client's own start-up retries a wrong password until it gives up with a mere timeout.
    """
    deadline = time.monotonic() + options["bootstrap_timeout_ms"] / 1000
    with closing(KafkaNetClient(**options)) as network:
        answers = {
            f"[{each.host}]:{each.port}" if ":" in each.host else f"{each.host}:{each.port}": (
                network.send(each.node_id, MetadataRequest(topics=[]))
            )
            for each in network.cluster.bootstrap_brokers()
        }
        while True:
            network.poll(_POLL_MILLISECONDS)
            reached = [server for server, each in answers.items() if each.succeeded()]
            if reached:
                return random.choice(reached)
            failures = [each.exception for each in answers.values() if each.failed()]
            refusals = [e for e in failures if not isinstance(e, errors.RetriableError)]
            if refusals:
                raise refusals[0]
            if len(failures) == len(answers) or time.monotonic() > deadline:
                raise next(iter(failures), errors.KafkaTimeoutError("no answer in time"))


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


class BulkSender:
    """Sends the keyed messages of one flush or transaction, in half of the time of `send`.

    That looks up the topic's partitions four times for each. Here only a partition's first message
    goes through it, and so does a large one. The others go straight into the producer's batches.
    """

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        config = producer.config
        self._is_plain = type(config["partitioner"]) is partitioner.DefaultPartitioner
        self._is_plain &= not (config["key_serializer"] or config["value_serializer"])
        self._small = config["max_request_size"] // 2  # bytes
        self._partitions: dict[str, list[TopicPartition]] = {}
        self._begun: set[TopicPartition] = set()

    def send(self, topic: str, value: bytes, key: bytes, headers: list[tuple[str, bytes]]) -> Any:
        producer = self._producer
        partitions = self._partitions.get(topic)
        size = len(value) + len(key)
        for name, each in headers:
            size += 4 * len(name) + len(each) + _HEADER_BYTES
        if not partitions or size > self._small:
            future = producer.send(topic, value, key, headers)
            if self._is_plain:
                numbers = sorted(producer._metadata.partitions_for_topic(topic) or ())
                self._partitions.setdefault(topic, [TopicPartition(topic, n) for n in numbers])
            return future
        partition = partitions[(_murmur2(key) & _WORD >> 1) % len(partitions)]
        if partition not in self._begun:
            self._begun.add(partition)
            return producer.send(topic, value, key, headers, partition.partition)
        future, _, is_new, _ = producer._accumulator.append(partition, None, key, value, headers)
        if is_new:  # so the batch before it is full
            producer._sender.wakeup()
        return future


def commit_in_time(
    producer: Any, futures: Sequence[Any], offsets: Mapping[Any, Any], group: str, deadline: float
) -> None:
    """Commit a transaction with these offsets. The library's own methods wait for ever."""
    try:
        producer.flush(max(deadline - time.monotonic(), 0))
    except errors.UnknownError as error:
        if "Future not done" in str(error):  # the library has split a batch, and lost track of it
            raise errors.RecordListTooLargeError from None
        raise
    for future in futures:
        if not future.succeeded():
            raise future.exception or errors.KafkaTimeoutError("a message was not acknowledged")
    manager = producer._transaction_manager
    if offsets:
        _wait(producer, manager.send_offsets_to_transaction(offsets, group), deadline)
    _wait(producer, manager.begin_commit(), deadline)


def abort_in_time(producer: Any, offsets: Mapping[Any, Any], group: str, deadline: float) -> None:
    """Add these offsets to a transaction, and abort it."""
    manager = producer._transaction_manager
    _wait(producer, manager.send_offsets_to_transaction(offsets, group), deadline)
    _wait(producer, manager.begin_abort(), deadline)


def _wait(producer: Any, result: Any, deadline: float) -> None:
    producer._sender.wakeup()
    if not result.wait(1000 * max(deadline - time.monotonic(), 0)):
        raise errors.KafkaTimeoutError("no answer in time")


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
