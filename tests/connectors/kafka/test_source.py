import json
import os
import time
from contextlib import closing
from datetime import UTC, datetime

import confluent_kafka
import pytest
from kafka import KafkaProducer, TopicPartition

from streamborn.plugins import Message, Sink, SourceError, StreambornError
from streamborn_connectors.kafka.cluster import TopicFacts
from streamborn_connectors.kafka.source.bookmark import Bookmark
from tests.connectors.kafka.support import opened, reach_the_end, reading, take, values
from tests.support import eventually


def numbers(*bounds):
    return [str(n) for n in range(*bounds)]


def test_resumes_exactly_over_several_topics_and_partitions(broker):
    topics, found, position = [broker.topic(3), broker.topic(2)], [], None
    broker.send(topics[0], numbers(30))
    broker.send(topics[1], numbers(30, 50))
    for count in (1, 7, 22, 20):
        with reading(broker.settings(topics), position) as reader:
            found += take(reader, count)
            position = reader.position()
    assert sorted(int(message.payload) for message in found) == list(range(50))
    assert {each.payload: each.origin for each in found}[b"33"] == f"{topics[1]}:1:1"
    with reading(broker.settings(topics), position) as reader:
        reach_the_end(reader)


def test_latest_is_where_the_job_first_started(broker):
    settings = broker.settings(topic := broker.topic(2), start="latest")
    broker.send(topic, numbers(4))
    with reading(settings) as reader:
        position = reader.position()
    broker.send(topic, numbers(4, 6))
    with reading(settings, position) as reader:
        assert sorted(values(reader, 2)) == numbers(4, 6)


def test_starts_at_a_time(apache):
    topic, now = apache.topic(2), int(time.time())
    apache.send(topic, ["old", "old"], timestamp=1000 * (now - 60))
    apache.send(topic, ["new"], partition=0, timestamp=1000 * now)
    start = datetime.fromtimestamp(now - 30, UTC).isoformat()
    with reading(apache.settings(topic, start=start)) as reader:
        assert values(reader, 1) == ["new"]
        reach_the_end(reader)


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_reads_every_compression(broker, compression):
    topic, texts = broker.topic(), [f"{n} " * 200 for n in range(20)]
    broker.send(topic, texts, producer=broker.producer(**{"compression.type": compression}))
    with reading(broker.settings(topic)) as reader:
        assert values(reader, 20) == texts


def test_lag_counts_what_the_job_has_not_taken(broker):
    broker.send(topic := broker.topic(2), numbers(10))
    with reading(broker.settings(topic)) as reader:
        take(reader, 3)
        assert reader.lag() == 7


def test_the_group_hears_of_checkpoints_but_does_not_decide_where_to_start(apache):
    apache.send(topic := apache.topic(), numbers(10))
    settings, group = apache.settings(topic, group_id=topic), apache.consumer(topic)
    with reading(settings) as reader:
        take(reader, 4)
        reader.commit(reader.position())
        take(reader, 2)
        partition = confluent_kafka.TopicPartition(topic, 0)
        eventually(lambda: group.committed([partition], 30)[0].offset == 4)
    group.close()
    with reading(settings) as reader:
        assert values(reader, 1) == ["0"]


def transact(broker, topic, outcomes, key=None):
    producer = broker.producer(**{"transactional.id": topic})
    producer.init_transactions(60)
    for texts, outcome in outcomes:
        producer.begin_transaction()
        broker.send(topic, texts, producer=producer, key=key)
        if outcome != "open":
            getattr(producer, f"{outcome}_transaction")(60)
    return producer


def test_aborted_transactions_are_never_read_and_their_markers_cause_no_stall(apache):
    topic, aborted = apache.topic(), (["aborted"] * 3000, "abort")
    transact(apache, topic, [aborted, (["a", "b"], "commit"), aborted, (["c"], "commit"), aborted])
    found, position = [], None
    for _ in range(3):
        with reading(apache.settings(topic), position) as reader:
            found += values(reader, 1)
            position = reader.position()
    with reading(apache.settings(topic), position) as reader:
        reach_the_end(reader)
    assert found == ["a", "b", "c"]


def test_an_open_transaction_is_waited_for(apache):
    topic = apache.topic()
    producer = transact(apache, topic, [(["a"], "commit"), (["b"], "open")])
    with reading(apache.settings(topic)) as reader:
        assert values(reader, 1) == ["a"]
        reach_the_end(reader)
        producer.commit_transaction(60)
        assert values(reader, 1) == ["b"]


def test_compaction_causes_no_stall_and_is_no_gap(apache):
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 0}
    topic = apache.topic(cleanup_policy="compact", **eager)
    transact(apache, topic, [(["aborted"], "abort"), (numbers(50), "commit")], key="k")
    with reading(apache.settings(topic)) as reader:
        position = reader.position()
    apache.send(topic, ["last"], key="k")

    # Each pass of the cleaner removes more: old values, and then the content of their markers.
    for _ in range(4):
        apache.send(topic, ["roll"] * 2, key="roll")
        end = apache.messages(topic)[-1].offset()
        eventually(
            lambda end=end: (
                apache.send(topic, ["roll"], key="roll")
                or all(m.offset() != end for m in apache.messages(topic))
            )
        )
    with reading(apache.settings(topic), position) as reader:
        assert values(reader, 2) == ["last", "roll"]


def test_a_partition_added_while_running_is_read_from_its_start(apache):
    topic = apache.topic()
    with reading(apache.settings(topic, start="latest")) as reader:
        apache.add_partitions(topic, 3)
        apache.send(topic, numbers(3))
        assert sorted(values(reader, 3)) == numbers(3)


def position_after(broker, topic, count):
    with reading(broker.settings(topic)) as reader:
        take(reader, count)
        return reader.position()


def test_offsets_that_retention_deleted_are_named(apache, caplog):
    apache.send(topic := apache.topic(), numbers(10))
    position = position_after(apache, topic, 3)
    apache.delete_before(topic, 7)
    gap = f"offsets 3 to 6 of {topic} partition 0 were deleted unread"
    with pytest.raises(StreambornError, match=f'{gap}.*on_gap = "skip"'):
        reading(apache.settings(topic), position)
    with reading(apache.settings(topic, on_gap="skip"), position) as reader:
        assert values(reader, 3) == numbers(7, 10)
    assert gap in caplog.text


def test_retention_that_overtakes_a_running_reader_stops_it_after_what_it_has(apache):
    apache.send(topic := apache.topic(), [f"{n:<5000}" for n in range(4000)])
    with reading(apache.settings(topic)) as reader:
        apache.delete_before(topic, 3999)
        found = []
        with pytest.raises(SourceError, match="deleted unread") as error:
            eventually(lambda: found.extend(reader.read(1000, 0.2)))
        assert [int(message.payload) for message in found] == list(range(len(found)))
        assert f"offsets {len(found)} to 3998" in str(error.value)


def recreate(broker, topic, texts):
    broker.delete(topic)
    broker.create(topic)
    broker.send(topic, texts)


@pytest.mark.parametrize("count", [1, 20], ids=["shorter", "longer"])
def test_a_recreated_topic_is_named(apache, count):
    apache.send(topic := apache.topic(), ["old"] * 5)
    position = position_after(apache, topic, 5)
    recreate(apache, topic, numbers(count))
    with pytest.raises(StreambornError, match=r"deleted and recreated.* 0:5 "):
        reading(apache.settings(topic), position)
    with reading(apache.settings(topic, on_gap="skip"), position) as reader:
        assert values(reader, count) == numbers(count)


def test_a_topic_recreated_under_a_running_reader(apache):
    apache.send(topic := apache.topic(), ["old"] * 5)
    strict, lenient = (apache.settings(topic, on_gap=each) for each in ("stop", "skip"))
    with reading(strict) as stopping, reading(lenient) as skipping:
        assert values(stopping, 5) == values(skipping, 5)
        recreate(apache, topic, numbers(20))
        assert values(skipping, 20) == numbers(20)
        with pytest.raises(SourceError, match="deleted and recreated"):
            take(stopping, 1)
        assert '"0": 5' in json.dumps(stopping.position())


def test_a_broker_that_lacks_a_new_partition_is_no_gap():
    partitions = [TopicPartition("t", n) for n in range(3)]
    bookmark = Bookmark({"t": "id"}, dict.fromkeys(partitions, 7))
    stale = TopicFacts("id", partitions[:2], [])
    assert bookmark.gap_if_recreated("t", stale) is None
    assert bookmark.with_new_partitions("t", stale) == bookmark
    assert bookmark.gap_if_recreated("t", stale._replace(id=None))


def test_a_log_that_was_cut_and_has_grown_again_is_named(apache):
    apache.send(topic := apache.topic(), numbers(10))
    [log] = (apache.folder / "data-1" / f"{topic}-0").glob("*.log")
    size = log.stat().st_size
    apache.send(topic, numbers(10, 20))
    position = position_after(apache, topic, 20)
    apache.kill()
    os.truncate(log, size)
    apache.start()
    apache.send(topic, numbers(100, 115))
    with (
        pytest.raises(StreambornError, match=f"truncated {topic} partition 0 to offset 10"),
        reading(apache.settings(topic), position) as reader,
    ):
        take(reader, 1)
    with reading(apache.settings(topic, on_gap="skip"), position) as reader:
        assert values(reader, 15) == numbers(100, 115)


def test_a_header_whose_name_is_not_text_is_passed_over(broker):
    class NotText(str):
        def encode(self, *encoding):
            return b"\xff\xfe"

    topic, options = broker.topic(), {key: tuple(value) for key, value in broker.client.items()}
    with closing(KafkaProducer(bootstrap_servers=broker.address, **options)) as producer:
        producer.send(topic, b"odd", headers=[(NotText("ab"), b"value")]).get(60)
    broker.send(topic, ["next"])
    with reading(broker.settings(topic)) as reader:
        assert values(reader, 2) == ["odd", "next"]


def test_a_deleted_topic_is_not_created_again(apache, caplog):
    topic = apache.topic()
    with reading(apache.settings(topic)), opened(Sink, apache.settings(topic)) as writer:
        apache.delete(topic)
        writer.write([Message({"id": "a"}, "origin")])
        eventually(lambda: caplog.text.count("there is no topic") >= 2)
        assert topic not in apache.producer().list_topics(timeout=30).topics
        apache.create(topic)
        writer.flush()
    assert apache.records(topic) == [{"id": "a"}]
