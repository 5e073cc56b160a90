import json

import pytest

from streamborn.plugins import Message, Sink
from tests.connectors.kafka.support import deliver, opened
from tests.support import eventually


@pytest.mark.parametrize("compression", [None, "gzip", "snappy", "lz4", "zstd"])
def test_writes_in_order_and_keyed_by_id(broker, compression):
    topic, records = broker.topic(), [{"id": f"é{n}", "label": "x" * 99} for n in range(500)]
    deliver(broker.settings(topic, compression=compression), records)
    found = [(each.key().decode(), json.loads(each.value())) for each in broker.messages(topic)]
    assert found == [(record["id"], record) for record in records]


def test_the_text_codec_writes_labels_alone(broker):
    topic = broker.topic()
    deliver(broker.settings(topic, codec="text"), [{"label": "billing"}, {"raw": "?"}])
    assert [each.value() for each in broker.messages(topic)] == [b"billing", b'{"raw":"?"}']


def test_a_message_too_large_for_the_client_is_cut_and_says_so(broker):
    deliver(broker.settings(topic := broker.topic()), [{"origin": "o", "raw": "x" * 3_000_000}])
    [record] = broker.records(topic)
    assert record == {"origin": "o", "raw": "x" * 750_000, "cut": True}


def test_a_topic_with_a_small_limit_gets_every_message(apache):
    topic, small = apache.topic(max_message_bytes=2000), [{"id": str(n)} for n in range(300)]
    deliver(apache.settings(topic), [*small[:100], {"raw": "x" * 9000}, *small[100:]])
    found = apache.records(topic)
    assert [each for each in found if "id" in each] == small
    assert [each["cut"] for each in found if "raw" in each] == [True]


def test_an_outage_pushes_back_and_loses_nothing(broker):
    topic, written = broker.topic(), 0
    with opened(Sink, broker.settings(topic)) as writer:
        broker.stop()
        while writer.ready(0, to_flush=False):
            writer.write([Message({"n": written + n}, "origin") for n in range(1000)])
            written += 1000
            assert written < 50_000
        assert not writer.ready(1, to_flush=True)
        broker.start()
        eventually(lambda: writer.ready(1, to_flush=True))
    assert {record["n"] for record in broker.records(topic)} == set(range(written))


def test_a_large_list_is_cut_too(broker):
    deliver(broker.settings(topic := broker.topic()), [{"id": "1", "tags": ["x" * 99] * 20_000}])
    [record] = broker.records(topic)
    assert (record["id"], record["tags"][:4], record["cut"]) == ("1", '["xx', True)
