"""The base of the small records that pass between a job and its plugins."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

from msgspec import Struct, structs


class Record(Struct, frozen=True, gc=False):
    """A struct, which is quick to make. Like a named tuple, it unpacks into its main fields."""

    main_fields: ClassVar[int]

    def __iter__(self) -> Iterator[Any]:
        return iter(structs.astuple(self)[: self.main_fields])

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def _replace(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)
