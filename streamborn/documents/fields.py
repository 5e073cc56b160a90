"""Where a record keeps each part of its document, and how a value there is spelled as text."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import BeforeValidator, Field, model_validator

from streamborn.documents.rich_text import is_rich_text, text_of_rich_text
from streamborn.plugins import Options, Source, field_key
from streamborn.plugins.field_names import unpacked
from streamborn.plugins.options import optional

ALL = "*"  # in `keep` and `numbers`
_WHOLE_NUMBER = re.compile(r"\A(-?\d+)\.0\Z")
_ONE_OR_MORE = BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
_Names = Annotated[tuple[str, ...], _ONE_OR_MORE]


class Fields(Options):
    """The `[fields]` table. Case and spacing do not count in its names."""

    text: _Names = Field(default=("text",), min_length=1)
    label: str = "label"
    id: str = "id"
    fold_labels: bool = False
    vector: str | None = optional(None)
    clean: Annotated[tuple[Literal["html", "email"], ...], _ONE_OR_MORE] = optional(())
    categories: _Names = optional(())
    numbers: _Names = optional(())
    decimal: Literal[".", ","] | None = optional(None)
    label_separator: Annotated[str, Field(min_length=1)] | None = optional(None)
    keep: _Names = optional(())

    @model_validator(mode="after")
    def _check(self) -> Self:
        if field_key(self.label) in map(field_key, self.columns()):
            raise ValueError(f"{self.label!r} is the label, so it cannot be a column too")
        if ALL in self.categories:
            raise ValueError(f"{ALL!r} takes all other fields as numbers; name each category")
        return self

    def columns(self) -> tuple[str, ...]:
        return self.categories + self.numbers

    def numbers_among(self, columns: Collection[str]) -> list[str]:
        if ALL in self.numbers:
            return [name for name in columns if name not in self.categories]
        return [name for name in self.numbers if name in columns]

    def required(self) -> tuple[str, ...]:
        """A record must have one of these. Beside a vector or columns, it needs no text."""
        if self.vector:
            return (self.vector,)
        return self.text if "text" in self.model_fields_set else self.text + self.columns()

    def named(self) -> list[str]:
        """List the fields besides the label that the user relies on."""
        text = self.text if "text" in self.model_fields_set or self.required() == self.text else ()
        id_ = [self.id] if "id" in self.model_fields_set else []
        return [*text, *id_, *self.extras()]

    def extras(self) -> list[str]:
        names = (self.vector, *self.columns(), *self.keep)
        return [name for name in names if name and name != ALL]

    def has_extras(self) -> bool:
        return bool(self.vector or self.columns() or self.keep)

    def model_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Add what these fields imply to a model's settings."""
        implied: dict[str, Any] = {}
        if self.vector:
            implied["encoder"] = "given"
        if self.label_separator:
            implied["multi_label"] = True
        return implied | dict(settings)

    def names(self) -> list[str]:
        return [*self.text, self.label, self.id, *self.left_unnamed(), *self.extras()]

    def prepared(self, source: Source) -> Source:
        """Tell a source which fields are wanted, and its codec which of them is the id."""
        names = self.names()
        outer_names = [name.partition(".")[0] for name in names]  # a table's cell may hold JSON
        source = source.expecting(list(dict.fromkeys(names + outer_names)))
        codec = source.codec.with_id_field(self.id)
        return source if codec is source.codec else source.model_copy(update={"codec": codec})

    def left_unnamed(self) -> set[str]:
        """For these, a record's plain `text`, `label` or `id` can stand in for a model's field."""
        return {"text", "label", "id"} - self.model_fields_set

    def with_defaults(self, taught: "Fields | None") -> "Fields":
        """Take what the user left out from the fields that a model was taught from."""
        values = dict(taught or Fields()) | {
            key: getattr(self, key) for key in self.model_fields_set
        }
        return Fields.model_construct(_fields_set=self.model_fields_set, **values)

    def meaning(self) -> dict[str, Any]:
        """Return the settings that decide what a model learns."""
        text = list(map(field_key, self.text))
        label = field_key(self.label)
        return {"text": text, "label": label, "fold_labels": self.fold_labels}


def folded(label: str) -> str:
    """A data frame writes the label 3 as 3.0 once its column has a gap."""
    return _WHOLE_NUMBER.sub(r"\1", normalize("NFKC", label).lower())


def flattened(record: Mapping[str, Any], depth: int = 3) -> Iterator[tuple[str, Any]]:
    """Yield each value with the name that would select it. A list is one value."""
    for key, value in record.items():
        inner = unpacked(value)
        if is_rich_text(value):
            yield key, text_of_rich_text(value)
        elif isinstance(inner, Mapping) and inner and depth:
            yield from ((f"{key}.{name}", each) for name, each in flattened(inner, depth - 1))
        else:
            yield key, value


def as_text(value: Any, key: str) -> str:
    """Spell one value as text, so that 3, 3.0 and "3" are the same. Null is the empty text."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and abs(value) >= 2**63:  # its last digits are lost
        raise ValueError(f"the field {key!r} holds a number too large to keep; put it in quotes")
    if isinstance(value, int | float):
        return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
    if is_rich_text(value):
        return text_of_rich_text(value)
    if isinstance(value, Mapping) and "0" in value:
        raise ValueError(f"the field {key!r} holds a whole column; in pandas, use orient='records'")
    if isinstance(value, Mapping):
        example = f"{key}.{next(iter(value), 'body')}"
        raise ValueError(f"the field {key!r} holds an object; name a part, as in {example!r:.80}")
    raise ValueError(
        f"the field {key!r} holds a list, or is a repeated column; it must hold one value"
    )
