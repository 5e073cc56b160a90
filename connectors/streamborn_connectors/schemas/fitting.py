"""Fits the values of a line to the types of a user's own schema, and never to another class."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

_PLACEHOLDER = re.compile(r"(.*_)?(UNSPECIFIED|UNKNOWN|UNSET|UNDEFINED|NOT_SET)", re.IGNORECASE)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]*)")
_TEXTS = {"string"}
_INTEGERS = {"int", "long", "integer"}
_REALS = {"float", "double", "number"}


def is_placeholder(symbol: str) -> bool:
    """Tell whether an enum's first symbol stands for no value, as Protobuf's style guide has it."""
    return bool(_PLACEHOLDER.fullmatch(symbol))


def symbol_for(value: Any, symbols: Sequence[str], enum: str) -> str:
    """Find `bug` as BUG, or in the enum Queue as QUEUE_BUG."""
    if value in symbols:
        return str(value)
    for wanted in (_folded(value), f"{_folded(_in_words(enum))}_{_folded(value)}"):
        alike = [each for each in symbols if _folded(each) == wanted]
        if len(alike) == 1:
            return alike[0]
    raise ValueError(f"the enum {enum} has no value for {value!r:.60}")


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)


def _folded(name: Any) -> str:
    return re.sub(r"[\s-]", "_", str(name)).casefold()


def check_has_answer(record: Mapping[str, Any], fields: Collection[str]) -> None:
    for name in ("label", "labels"):
        if name in record and name not in fields:
            raise ValueError(f"it has no field {name!r}, so the answer would be lost")


def fitted_scalar(value: Any, types: Collection[str]) -> Any:
    """Convert between texts, numbers and truth values, if the types lack the value's own."""
    types = set(types)
    if isinstance(value, str) and not types & _TEXTS:
        if types & _INTEGERS and _INTEGER.fullmatch(value):
            return int(value)
        if "boolean" in types and value in ("true", "false"):
            return value == "true"
        if types & _REALS:
            with suppress(ValueError):
                return float(value)
    if type(value) is int and types & _TEXTS and not types & (_INTEGERS | _REALS):
        return str(value)
    return value


class AvroFitter:
    """Fits lines to one Avro schema."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._types = {each["name"]: each["type"] for each in schema["fields"]}
        self._enums = {each["name"].rpartition(".")[2]: each for each in _enums_in(schema)}

    def fitted(self, record: Mapping[str, Any]) -> dict[str, Any]:
        check_has_answer(record, self._types)
        fitted = {"label": None}  # or a line with no answer would get the field's default
        for name, value in record.items():
            fitted[name] = _as_avro(value, self._types.get(name), self._enums)
        return fitted


def _enums_in(schema: Any) -> Iterator[Any]:
    if isinstance(schema, dict) and schema.get("type") == "enum":
        yield schema
    elif isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _enums_in(part)


def _as_avro(value: Any, kind: Any, enums: Mapping[str, Any]) -> Any:
    """After its first use, a schema gives an enum only by its name."""
    choices = [
        each if isinstance(each, dict) else enums.get(str(each).rpartition(".")[2], {"type": each})
        for each in _listed(kind)
    ]
    by_type = {str(each["type"]): each for each in choices}
    if isinstance(value, list) and "array" in by_type:
        return [_as_avro(each, by_type["array"]["items"], enums) for each in value]
    if isinstance(value, str) and "enum" in by_type and "string" not in by_type:
        return symbol_for(value, by_type["enum"]["symbols"], by_type["enum"]["name"])
    return fitted_scalar(value, by_type)


def fitted_to_json(record: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    fitted = dict(record)
    for name, rules in schema.get("properties", {}).items():
        if name in record and isinstance(rules, dict):
            fitted[name] = fitted_scalar(record[name], _listed(rules.get("type")))
    return fitted


def _listed(kind: Any) -> list[Any]:
    return kind if isinstance(kind, list) else [kind]
