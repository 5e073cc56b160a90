"""What `patches.py` reaches into. A release of kafka-python that moves any of it must fail here."""

import inspect
import random
import subprocess
import sys
import threading
from contextlib import closing
from functools import reduce

import pytest
from kafka import errors
from kafka.net.inet import KafkaNetSocket
from kafka.partitioner import murmur2

from brokers.broker import free_ports
from streamborn.plugins import Sink, Source
from streamborn.plugins.registry import resolve
from streamborn.runtime.status import Status
from streamborn_connectors.kafka import connection, patches
from streamborn_connectors.kafka.source.fetcher import Fetcher
from tests.connectors.kafka.support import reading, values
from tests.support import eventually

# Run where nothing is patched yet. Assigning to a name that has gone would raise nothing.
REPLACED = """
from inspect import getsource as source
from kafka.consumer.fetcher import Fetcher
from kafka.net.manager import KafkaConnectionManager as Manager
from kafka.net.transport import KafkaSSLTransport as Tls, KafkaTCPTransport as Tcp
from kafka.partitioner.default import DefaultPartitioner
from kafka.record.default_records import DefaultRecordBatch as Batch

assert "self._sock_recv()" in source(Tcp._read_from_sock)
assert "self._sock." in source(Tls._sock_recv)
assert "transport.handshake()" in source(Manager) and "self._net.wait_read" in source(Tls.handshake)
assert "self._read_msg()" in source(Batch.__next__) and "self._buffer" in source(Batch._read_msg)
assert "murmur2(" in source(DefaultPartitioner)
assert "self.PartitionRecords(" in source(Fetcher)
assert "self._contains_abort_marker(" in source(Fetcher.PartitionRecords)
"""


def has(thing, *paths):
    for path in paths:
        reduce(getattr, path.split("."), thing)


def test_the_replaced_methods_are_still_the_ones_in_use():
    subprocess.run([sys.executable, "-c", REPLACED], check=True)
    with closing(patches.KafkaNetClient()) as network:
        assert "allow_auto_create_topics" in inspect.getsource(type(network.cluster))


def test_keys_hash_as_in_the_library():
    keys = [random.Random(length).randbytes(length) for length in range(50)]
    assert list(map(patches._murmur2, keys)) == list(map(murmur2, keys))
    assert murmur2 is not patches._murmur2


def test_a_refused_connection_leaves_no_socket_open(monkeypatch):
    sockets, make_socket = [], KafkaNetSocket.socket

    def noted_socket(*arguments):
        sockets.append(make_socket(*arguments))
        return sockets[-1]

    monkeypatch.setattr(KafkaNetSocket, "socket", noted_socket)
    table = {"type": "kafka", "bootstrap_servers": f"127.0.0.1:{free_ports(1)[0]}", "topic": "t"}
    with pytest.raises(errors.KafkaConnectionError):
        patches.greet(resolve(Source, table).client_options())
    assert {each.fileno() for each in sockets} == {-1}


def test_the_clients_still_have_the_parts_that_are_reached(broker):
    table = broker.settings(broker.topic())
    with patches.consuming(resolve(Source, table).client_options(group_id="g")) as consumer:
        has(consumer, "_subscription.seek", "_coordinator.rejoining", "_coordinator.request_rejoin")
    with patches.producing(resolve(Sink, table).client_options()) as producer:
        has(producer, "_closed", "_sender.force_close", "_sender.join", "_sender.wakeup")
        has(producer._transaction_manager, "send_offsets_to_transaction", "begin_commit")


def test_sending_in_bulk_chooses_the_librarys_partitions_and_keeps_the_order(broker):
    topic = broker.topic(partitions=4)
    keys = [b"%d" % (number % 30) for number in range(120)]
    with patches.producing(resolve(Sink, broker.settings(topic)).client_options()) as producer:
        plain = [producer.send(topic, b"a", key, []) for key in keys]
        sender = patches.BulkSender(producer)
        in_bulk = [sender.send(topic, b"a", key, [("name", b"value")]) for key in keys]
        expected = [future.get(30).partition for future in plain]
        sent = [future.get(30) for future in in_bulk]
    assert [each.partition for each in sent] == expected
    for partition in range(4):
        offsets = [each.offset for each in sent if each.partition == partition]
        assert offsets
        assert offsets == sorted(offsets)


def test_an_unknown_error_is_retried_and_a_hung_client_is_reported(broker, monkeypatch):
    broker.send(topic := broker.topic(), ["a"])
    failures, hold, step = [errors.UnknownError()], threading.Event(), Fetcher.step

    def faulty_step(fetcher):
        if failures:
            raise failures.pop()
        hold.wait()
        step(fetcher)

    monkeypatch.setattr(Fetcher, "step", faulty_step)
    monkeypatch.setattr(connection.ReconnectingWorker, "_longest_step", lambda worker: 1)
    with reading(broker.settings(topic)) as reader:
        status = Status(connectors={"source": reader})
        assert "has hung" in eventually(lambda: status.why_not_healthy(stuck_seconds=1000))
        hold.set()
        assert values(reader, 1) == ["a"]
