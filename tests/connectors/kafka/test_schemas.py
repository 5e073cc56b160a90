"""Bytes from Confluent's serializers, and a stand-in for the registry."""

import json
import sys
from datetime import UTC, datetime

import fastavro
import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2

from brokers.services import BY_TOPIC, context
from streamborn import iter_source
from streamborn.plugins import Codec, SettingsError, StreambornError
from streamborn.plugins.registry import resolve
from tests.connectors.kafka.support import reading, take
from tests.runtime.support import file
from tests.support import eventually, read, records

KINDS = ["avro", "protobuf", "json-schema"]


def protobuf_class(names):
    """A nested message, in a file that imports one of Google's and one of its own."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(descriptor_pb2.FileDescriptorProto(name="other.proto", syntax="proto3"))
    imports = ["google/protobuf/timestamp.proto", "other.proto"]
    own = descriptor_pb2.FileDescriptorProto(name="t.proto", syntax="proto3", dependency=imports)
    own.message_type.add(name="First")
    message = own.message_type.add(name="Outer").nested_type.add(name="Ticket")
    for number, name in enumerate(names, 1):
        message.field.add(name=name, number=number, type="TYPE_STRING")
    pool.Add(own)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Outer.Ticket"))


def serialized(services, kind, topic, row, headers=None):
    """With a list for `headers`, the schema's id goes there."""
    options = BY_TOPIC | (
        {} if headers is None else {"schema.id.serializer": header_schema_id_serializer}
    )
    if kind == "protobuf":
        message = protobuf_class(row)
        serialize, row = ProtobufSerializer(message, services.registry, options), message(**row)
    elif kind == "avro":
        fields = [{"name": name, "type": "string"} for name in row]
        schema = json.dumps({"type": "record", "name": "Ticket", "fields": fields})
        serialize = AvroSerializer(services.registry, schema, conf=options)
    else:
        schema = json.dumps({"title": "Ticket", "type": "object", "required": list(row)})
        serialize = JSONSerializer(schema, services.registry, conf=options)
    return serialize(row, context(topic, headers))


@pytest.mark.parametrize("kind", KINDS)
def test_schemas_change_in_mid_stream_and_bad_messages_are_rejected(broker, services, kind):
    topic, headers = broker.topic(), []
    rows = [{"text": "é"}, {"id": "", "text": "b", "my_label": "c"}, {"text": "in a header"}]
    good = [serialized(services, kind, topic, row) for row in rows[:2]]
    broker.send(topic, [*good, b"no schema", b"\0\0\0\0\x63\0\0", good[1][:-1]])
    broker.send(topic, [serialized(services, kind, topic, rows[2], headers)], headers=headers)
    with reading(broker.settings(topic, codec=kind, registry=services.url)) as reader:
        messages = take(reader, 6)
    assert [each.payload for each in messages if not each.error] == rows
    assert [each.origin for each in messages if each.error] == [f"{topic}:0:{n}" for n in (2, 3, 4)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_line_comes_back_as_it_was_written(services, kind):
    codec = resolve(Codec, {"type": kind, "registry": services.url})
    line = {"id": 7, "label": "é", "probability": 0.5, "top": [{"label": "é", "probability": 0.5}]}
    line |= {"explanation": [["word", 1.5]], "plan": "pro", "size": [1], "model": 3}
    found = codec.decode(codec.encode(line))
    if kind == "json-schema":
        assert found == line
    else:
        assert {name: value for name, value in found.items() if value} == {
            **{"id": "7", "label": "é", "probability": 0.5, "top": [{"name": "é", "value": 0.5}]},
            "explanation": [{"name": "word", "value": 1.5}],
            "kept": {"plan": "pro", "size": "[1]", "model": "3"},
        }


@pytest.mark.parametrize("kind", ["avro", "json-schema"])
def test_a_line_can_take_a_teams_own_schema(services, kind):
    serialized(services, kind, "predictions", {"id": "a", "plan": "b"})
    codec = resolve(Codec, {"type": kind, "registry": services.url, "use_latest": True})
    assert codec.decode(codec.encode({"id": "T-1", "plan": "pro"})) == {"id": "T-1", "plan": "pro"}
    with pytest.raises(StreambornError, match="by the schema of predictions-value"):
        codec.encode({"id": "T-1"})
    assert len(services.schemas) == 1


def test_protobuf_can_take_a_teams_own_schema(services):
    own = resolve(Codec, {"type": "protobuf", "registry": services.url})
    own.encode({"id": "first"})
    codec = own.model_copy(update={"use_latest": True})
    assert codec.decode(codec.encode({"id": 1, "label": "a", "unknown": 2}))["label"] == "a"


def test_a_registry_that_is_away_is_waited_for(broker, services, daemon):
    source, sink, rows = broker.topic(), broker.topic(), records(20)
    broker.send(source, services.avro(source, rows))
    services.outage, avro = 503, {"codec": "avro", "registry": services.url}
    tables = {"source": broker.settings(source, **avro), "sink": broker.settings(sink, **avro)}
    running = daemon(**tables, rejects=file("rejects.jsonl"))
    running.until(lambda: "cannot use the registry" in running.get("/readyz")[1])
    for services.outage in (401, 404):
        running.until(lambda: f"code {services.outage}" in running.log())
    assert running.get("/healthz")[0] == 200
    services.outage = None
    eventually(lambda: len(broker.messages(sink)) == 20)
    running.ready().stop()
    assert [each["id"] for each in services.from_avro(broker.messages(sink))] == [
        r["id"] for r in rows
    ]
    assert read("rejects.jsonl") == []


def test_avro_files_are_read(tmp_path):
    time = {"type": "long", "logicalType": "timestamp-millis"}
    fields = [
        {"name": k, "type": v} for k, v in {"text": "string", "label": "int", "at": time}.items()
    ]
    with (path := tmp_path / "tickets.avro").open("wb") as out:
        rows = [{"text": "é", "label": n, "at": datetime.now(UTC)} for n in range(3)]
        fastavro.writer(out, {"type": "record", "name": "T", "fields": fields}, rows, "deflate")
    assert list(iter_source(file(str(path)))) == [("é", "0"), ("é", "1"), ("é", "2")]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(StreambornError, match="damaged or unfinished Avro"):
        list(iter_source(file(str(path))))


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises((SettingsError, ValueError), match=r"\[schemas\]"):
        resolve(Codec, {"type": "avro", "registry": "http://127.0.0.1:1"})
