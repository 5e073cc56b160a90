"""Codecs whose schemas are in a registry. Confluent's serializers do the wire format."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any, ClassVar, Literal, Self

import orjson
from pydantic import Field, field_validator

from streamborn.plugins import Codec, StreambornError, TryAgain, read_json
from streamborn_connectors.schemas import line_schemas
from streamborn_connectors.schemas.fitting import AvroFitter, fitted_to_json
from streamborn_connectors.schemas.registry import BY_TOPIC, Registry, client_of

SCHEMA_HEADER = "__value_schema_id"
_Serde = Callable[[Any, Any], Any]  # takes a value, and Confluent's context


class SchemaCodec(Codec):
    """Reads each message by the schema that it names. Writes by its own, or by a topic's latest."""

    framing: ClassVar[Literal["lines", "length"]] = "length"

    registry: Registry
    use_latest: bool = False

    @field_validator("registry", mode="before")
    @classmethod
    def _a_url_will_do(cls, registry: Any) -> Any:
        return {"url": registry} if isinstance(registry, str) else registry

    @abstractmethod
    def _reader(self, client: Any) -> _Serde: ...

    @abstractmethod
    def _writer(self, client: Any, topic: str) -> _Serde: ...

    def decode(self, data: bytes) -> Mapping[str, Any]:
        return self.read(data, "records", [])

    def encode(self, record: Mapping[str, Any]) -> bytes:
        return self.write(record, "predictions")

    def check(self) -> None:
        client_of(self.registry).get_schema_types()

    def read(self, data: bytes, topic: str, headers: list[Any]) -> Mapping[str, Any]:
        reader = _reader_of(self)
        context = _context(topic, headers)
        try:
            value = read_json(orjson.dumps(reader(data, context), _as_text))
        except TryAgain:
            raise
        except Exception as error:  # these parsers raise whatever the damage leads them to
            raise ValueError(f"cannot be decoded by its schema: {_cause(error)}") from None
        if not isinstance(value, dict | str):
            raise ValueError("its schema is neither a record nor a text")
        return value if isinstance(value, dict) else {"text": value}

    def write(self, record: Mapping[str, Any], topic: str) -> bytes:
        try:
            return bytes(_writer_of(self, topic)(line_schemas.plain(record), _context(topic, [])))
        except StreambornError:
            raise
        except Exception as error:
            cause = f"cannot write by the schema of {topic}-value: {_cause(error)}"
            raise StreambornError(cause) from None

    def _options(self) -> dict[str, Any]:
        return BY_TOPIC | {
            "use.latest.version": self.use_latest,
            "auto.register.schemas": not self.use_latest,
        }


class AvroCodec(SchemaCodec):
    """Avro, with a schema registry."""

    def _reader(self, client: Any) -> _Serde:
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        return AvroDeserializer(client, conf=BY_TOPIC)  # type: ignore[no-any-return]

    def _writer(self, client: Any, topic: str) -> _Serde:
        from confluent_kafka.schema_registry.avro import AvroSerializer

        serializer = AvroSerializer(client, line_schemas.avro_schema(), conf=self._options())
        if not self.use_latest:
            return _shaped(serializer, line_schemas.typed)
        return _shaped(serializer, lambda line: _avro_fitter(_latest(client, topic)).fitted(line))


class JsonSchemaCodec(SchemaCodec):
    """JSON, with a schema registry."""

    def _reader(self, client: Any) -> _Serde:
        from confluent_kafka.schema_registry.json_schema import JSONDeserializer

        return JSONDeserializer(None, schema_registry_client=client, conf=BY_TOPIC)  # type: ignore[no-any-return]

    def _writer(self, client: Any, topic: str) -> _Serde:
        from confluent_kafka.schema_registry.json_schema import JSONSerializer

        serializer: _Serde = JSONSerializer(line_schemas.JSON_SCHEMA, client, conf=self._options())
        if not self.use_latest:
            return serializer
        return _shaped(
            serializer, lambda line: fitted_to_json(line, _parsed(_latest(client, topic)))
        )


class ProtobufCodec(SchemaCodec):
    """Protobuf, with a schema registry. It needs no generated class."""

    id_field: str = Field(default="id", exclude=True)

    def with_id_field(self, name: str) -> Self:
        return self.model_copy(update={"id_field": name})

    def _reader(self, client: Any) -> _Serde:
        from streamborn_connectors.schemas.protobuf import Reader

        return Reader(client, self.id_field)

    def _writer(self, client: Any, topic: str) -> _Serde:
        from streamborn_connectors.schemas.protobuf import writer

        return writer(client, topic if self.use_latest else None, self._options())


def _shaped(serializer: _Serde, shape: Callable[[Any], Any]) -> _Serde:
    return lambda line, context: serializer(shape(line), context)


def _latest(client: Any, topic: str) -> str:
    """The client keeps the answer for a while, and gives the serializer the same one."""
    return str(client.get_latest_version(f"{topic}-value").schema.schema_str)


_parsed = lru_cache(maxsize=64)(read_json)


@lru_cache(maxsize=64)
def _avro_fitter(schema: str) -> AvroFitter:
    return AvroFitter(read_json(schema))


@cache
def _reader_of(codec: SchemaCodec) -> _Serde:
    return codec._reader(client_of(codec.registry))


@cache
def _writer_of(codec: SchemaCodec, topic: str) -> _Serde:
    """A serializer remembers the id of only one subject."""
    return codec._writer(client_of(codec.registry), topic)


def _context(topic: str, headers: list[Any]) -> Any:
    from confluent_kafka.serialization import MessageField, SerializationContext

    return SerializationContext(topic, MessageField.VALUE, headers)


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _cause(error: Exception) -> str:
    return f"{str(error) or type(error).__name__:.300}"
