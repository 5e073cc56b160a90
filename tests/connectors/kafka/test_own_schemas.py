"""A team's own schema never turns one class into another."""

import json

import pytest
from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from brokers.services import BY_TOPIC, context
from streamborn.documents.fields import Fields
from streamborn.documents.parser import Parser
from streamborn.plugins import Codec, Message, Source, StreambornError
from streamborn.plugins.registry import resolve


def ticket_class(symbols, is_optional=False, id_field="id"):
    own = descriptor_pb2.FileDescriptorProto(name="t.proto", syntax="proto3")
    own.enum_type.add(name="Queue", value=[{"name": k, "number": n} for n, k in enumerate(symbols)])
    message = own.message_type.add(name="Ticket")
    message.field.add(name=id_field, number=1, type="TYPE_INT64")
    message.field.add(name="text", number=2, type="TYPE_STRING")
    message.field.add(name="amount", number=3, type="TYPE_INT32")
    optional = {"proto3_optional": True, "oneof_index": 0} if is_optional else {}
    message.field.add(name="label", number=4, type="TYPE_ENUM", type_name=".Queue", **optional)
    if is_optional:
        message.oneof_decl.add(name="_label")
    (pool := descriptor_pool.DescriptorPool()).Add(own)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Ticket"))


def serialized(services, message):
    return ProtobufSerializer(type(message), services.registry, BY_TOPIC)(
        message, context("predictions")
    )


def latest(services, kind):
    return resolve(Codec, {"type": kind, "registry": services.url, "use_latest": True})


def written(services, kind, label):
    """Give the message as a consumer with generated classes would read it."""
    serialized(services, kind())
    return kind.FromString(latest(services, "protobuf").encode({"id": 7, "label": label})[6:])


@pytest.mark.parametrize(
    ("symbols", "label", "number"),
    [
        (["BILLING", "BUG"], "bug", 1),
        (["BILLING", "BUG"], "BILLING", 0),
        (["QUEUE_UNSPECIFIED", "QUEUE_BUG", "QUEUE_LATE_FEE"], "late fee", 2),
        (["QUEUE_UNSPECIFIED", "QUEUE_BUG"], None, 0),
    ],
)
def test_protobuf_writes_the_right_value(services, symbols, label, number):
    message = written(services, ticket_class(symbols), label)
    assert (message.id, message.label) == (7, number)


def test_protobuf_leaves_an_optional_field_unset(services):
    assert not written(services, ticket_class(["BILLING", "BUG"], True), None).HasField("label")


@pytest.mark.parametrize(
    ("label", "reason"),
    [("SALES", "no value for 'SALES'"), ("1", "no value for '1'"), (None, "as the class BILLING")],
)
def test_protobuf_stops_before_it_writes_another_class(services, label, reason):
    with pytest.raises(StreambornError, match=reason):
        written(services, ticket_class(["BILLING", "BUG"]), label)


@pytest.mark.parametrize("id_field", ["id", "ticket"])
def test_what_a_proto3_message_lacks_is_no_label_and_no_id(services, id_field):
    kind = ticket_class(["Q_UNSPECIFIED", "BUG"], id_field=id_field)
    messages = [kind(text="a"), kind(text="b", label=1, **{id_field: 5})]
    fields = Fields(id=id_field, numbers=["amount"])
    table = {"type": "stdin", "codec": {"type": "protobuf", "registry": services.url}}
    codec = fields.prepared(resolve(Source, table)).codec
    documents = Parser(fields).parse(
        [Message(serialized(services, m), "t:0") for m in messages], codec
    )
    assert [(each.id, each.label) for each in documents] == [("t:0", None), ("5", "BUG")]
    assert documents[0].columns == ("amount=0", "amount~0", "amount~~0")


def avro(services, **types):
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = json.dumps({"type": "record", "name": "Routed", "fields": fields})
    services.registry.register_schema("predictions-value", Schema(schema, "AVRO"))
    return latest(services, "avro")


@pytest.mark.parametrize("id_", [7, "7"])
@pytest.mark.parametrize(("kind", "expected"), [("long", 7), (["null", "int"], 7), ("string", "7")])
def test_avro_writes_the_id_in_the_schemas_type(services, id_, kind, expected):
    queue = {"type": "enum", "name": "Queue", "symbols": ["BILLING", "BUG"]}
    codec = avro(services, id=kind, label=["null", queue])
    line = codec.decode(codec.encode({"id": id_, "label": "bug", "probability": 1.0}))
    assert line == {"id": expected, "label": "BUG"}


def test_avro_finds_an_enum_by_its_name(services):
    queue = {"type": "enum", "name": "Queue", "symbols": ["BILLING", "BUG"]}
    codec = avro(services, guess=["null", queue], label=["null", "Queue"])
    assert codec.decode(codec.encode({"label": "bug", "guess": None}))["label"] == "BUG"


def test_json_schema_writes_the_id_in_the_schemas_type(services):
    schema = json.dumps({"title": "Routed", "properties": {"id": {"type": "string"}}})
    services.registry.register_schema("predictions-value", Schema(schema, "JSON"))
    codec = latest(services, "json-schema")
    assert codec.decode(codec.encode({"id": 7, "label": "a"})) == {"id": "7", "label": "a"}


def test_a_schema_with_no_place_for_the_answer_is_refused(services):
    with pytest.raises(StreambornError, match="no field 'label'"):
        avro(services, id="string", queue=["null", "string"]).encode({"id": "a", "label": "bug"})
