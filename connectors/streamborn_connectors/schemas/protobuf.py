"""Message classes that are built from a registry's descriptors, or from the schema of a line."""

import base64
from collections.abc import Callable
from functools import partial
from typing import Any

from confluent_kafka.schema_registry import dual_schema_id_deserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from streamborn.plugins import field_key
from streamborn_connectors.schemas import line_schemas
from streamborn_connectors.schemas.fitting import (
    check_has_answer,
    fitted_scalar,
    is_placeholder,
    symbol_for,
)
from streamborn_connectors.schemas.registry import BY_TOPIC

_SERIALIZED = "serialized"
_TYPES = {"string": "TYPE_STRING", "double": "TYPE_DOUBLE", "boolean": "TYPE_BOOL"}
_KEPT_NUMBER = 100


class Reader:
    """Has a deserializer for each schema and message that it has met."""

    def __init__(self, client: Any, id_field: str) -> None:
        self._client = client
        self._deserializers: dict[Any, Any] = {}
        self._id_fields = {field_key(id_field), "id"}

    def __call__(self, data: bytes, context: Any) -> dict[str, Any]:
        named = SchemaId("PROTOBUF")
        dual_schema_id_deserializer(data, context, named)
        key = (named.id, named.guid, *(named.message_indexes or ()))
        if key not in self._deserializers:
            if named.id is None:
                schema = self._client.get_schema_by_guid(str(named.guid), _SERIALIZED)
            else:
                schema = self._client.get_schema(named.id, f"{context.topic}-value", _SERIALIZED)
            kind = _class_in(self._client, schema, key[2:])
            self._deserializers[key] = ProtobufDeserializer(kind, BY_TOPIC)
        message = self._deserializers[key](data, context)
        # The wire leaves out an empty text, a class or an amount of 0, and an enum's first value.
        record = json_format.MessageToDict(
            message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        self._clear_unset(record, message, path="")
        return dict(record)

    def _clear_unset(self, record: Any, message: Any, path: str) -> None:
        """Give null for an enum's placeholder, and for an id of 0 that was not on the wire."""
        if not isinstance(record, dict):  # a type with a spelling of its own, such as a time
            return
        on_the_wire = {field.name for field, _ in message.ListFields()}
        for field in message.DESCRIPTOR.fields:
            name = field.name
            value = record.get(field.name)
            if field.message_type and isinstance(value, dict) and not _is_map(field):
                self._clear_unset(value, getattr(message, name), f"{path}{name}.")
            elif field.enum_type and isinstance(value, str) and not getattr(message, name):
                record[name] = None if is_placeholder(value) else value
            elif value in (0, "0") and field_key(path + name) in self._id_fields:
                record[name] = value if name in on_the_wire else None


def _is_map(field: Any) -> bool:
    return bool(field.message_type.GetOptions().map_entry)


def writer(client: Any, topic: str | None, options: dict[str, Any]) -> Callable[[Any, Any], Any]:
    """Write the first message of a topic's latest schema or, with no topic, a `Line`."""
    if topic:
        latest = client.get_latest_version(f"{topic}-value", _SERIALIZED)
        kind = _class_in(client, latest.schema, [0])
        shape: Callable[[Any], Any] = partial(_fitted_line, descriptor=kind.DESCRIPTOR)
    else:
        kind = _class_of(descriptor_pool.DescriptorPool(), _line_file(), [0])
        shape = line_schemas.typed
    # The class is of the latest schema as it is now, so its id must not change under it.
    pinned = {"use.latest.version": False, "use.schema.id": latest.schema_id} if topic else {}
    serializer = ProtobufSerializer(kind, client, options | pinned)
    return lambda record, context: serializer(
        json_format.ParseDict(shape(record), kind(), ignore_unknown_fields=True), context
    )


def _fitted_line(record: dict[str, Any], descriptor: Any) -> dict[str, Any]:
    check_has_answer(record, descriptor.fields_by_name)
    shows_guess = "reason" in record  # only then would a reader look at it
    for name in ("label", "guess") if shows_guess else ("label",):
        field = descriptor.fields_by_name.get(name)
        if field and record.get(name) is None and not _can_be_empty(field):
            raise ValueError(
                f"a line with no {name} would be read as the class {_default_of(field)}. Make that "
                "field optional, or begin its enum with a value such as UNSPECIFIED"
            )
    return _fitted(record, descriptor)


def _can_be_empty(field: Any) -> bool:
    default = _default_of(field)
    return bool(field.has_presence or default in ("", []) or is_placeholder(str(default)))


def _default_of(field: Any) -> Any:
    if field.enum_type and field.default_value != []:
        return field.enum_type.values[0].name
    return field.default_value


def _fitted(record: dict[str, Any], descriptor: Any) -> dict[str, Any]:
    """The library would leave an enum unset for a name that it lacks, and read "1" as a number."""
    fields = {**descriptor.fields_by_camelcase_name, **descriptor.fields_by_name}
    return {
        name: _fitted_value(value, fields[name]) for name, value in record.items() if name in fields
    }


def _fitted_value(value: Any, field: Any) -> Any:
    if isinstance(value, list):
        return [_fitted_value(each, field) for each in value]
    if field.enum_type and value is not None:
        symbols = [each.name for each in field.enum_type.values]
        return symbol_for(value, symbols, field.enum_type.name)
    if isinstance(value, dict) and field.message_type and not _is_map(field):
        is_googles = field.message_type.full_name.startswith("google.protobuf.")
        return value if is_googles else _fitted(value, field.message_type)
    return fitted_scalar(
        value, [name for name, kind in _TYPES.items() if field.type == getattr(field, kind)]
    )


def _class_in(client: Any, schema: Any, indexes: Any) -> Any:
    pool = descriptor_pool.DescriptorPool()
    added: set[str] = set()

    def add_imports(file: Any, references: Any) -> Any:
        known = {each.name: each for each in references or ()}
        for name in set(file.dependency) - added:
            added.add(name)
            reference = known.get(name)
            if reference:
                own = client.get_version(reference.subject, reference.version, True, _SERIALIZED)
                pool.Add(add_imports(_file_of(own.schema, name), own.schema.references))
            else:  # one of Google's or Confluent's, which the imports above have loaded
                built_in = descriptor_pool.Default().FindFileByName(name).serialized_pb
                pool.Add(add_imports(FileDescriptorProto.FromString(built_in), ()))
        return file

    return _class_of(pool, add_imports(_file_of(schema, "default"), schema.references), indexes)


def _file_of(schema: Any, name: str) -> Any:
    file = FileDescriptorProto.FromString(base64.b64decode(schema.schema_str))
    file.name = name
    return file


def _class_of(pool: Any, file: Any, indexes: Any) -> Any:
    pool.Add(file)
    message = pool.FindFileByName(file.name).message_types_by_name[
        file.message_type[indexes[0]].name
    ]
    for index in indexes[1:]:
        message = message.nested_types[index]
    return message_factory.GetMessageClass(message)


def _line_file() -> Any:
    file = FileDescriptorProto(name="line.proto", package=line_schemas.NAMESPACE, syntax="proto3")
    line, score = (file.message_type.add(name=name) for name in (line_schemas.NAME, "Score"))
    entry = line.nested_type.add(name="KeptEntry", options={"map_entry": True})
    for message, fields in (
        (score, line_schemas.SCORE),
        (entry, {"key": "string", "value": "string"}),
    ):
        for number, (name, kind) in enumerate(fields.items(), 1):
            message.field.add(name=name, number=number, type=_TYPES[kind])
    repeated = {"label": FieldDescriptorProto.LABEL_REPEATED}
    for number, (name, kind) in enumerate(line_schemas.FIELDS.items(), 1):
        if kind == [line_schemas.SCORE]:
            line.field.add(
                name=name,
                number=number,
                type="TYPE_MESSAGE",
                type_name=f".{line_schemas.NAMESPACE}.Score",
                **repeated,
            )
        elif isinstance(kind, list):
            line.field.add(name=name, number=number, type=_TYPES[kind[0]], **repeated)
        else:
            line.field.add(name=name, number=number, type=_TYPES[kind])
    entries = f".{line_schemas.NAMESPACE}.{line_schemas.NAME}.KeptEntry"
    line.field.add(
        name="kept", number=_KEPT_NUMBER, type="TYPE_MESSAGE", type_name=entries, **repeated
    )
    return file
