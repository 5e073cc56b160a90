"""What the parts of the semantic model share: all that each has learned is a few named arrays."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from streamborn.kernels.arrays import Array, Layout, group_means, group_sums


class Table(NamedTuple):
    """An array's type, what each of its axes counts, and the value that new items start with."""

    dtype: type[np.generic]
    axes: tuple[str | int, ...] = (1,)
    start: float = 0
    adds: bool = False  # when classes merge; otherwise their mean is taken


class Part:
    """Each of `tables` is an attribute. Their names are part of the model file's format."""

    prefix: ClassVar[str]
    tables: ClassVar[dict[str, Table]]

    def __init__(self) -> None:
        for name, (dtype, shape) in self.layout({}).items():
            name = name.removeprefix(self.prefix)
            setattr(self, name, np.full(shape, self.tables[name].start, dtype))

    @classmethod
    def layout(cls, sizes: Mapping[str, int]) -> Layout:
        """An axis that is a name has the size given here, or else 0."""
        return {
            cls.prefix + name: (dtype, tuple(_size(axis, sizes) for axis in axes))
            for name, (dtype, axes, *_) in cls.tables.items()
        }

    def snapshot(self) -> dict[str, Array]:
        return {self.prefix + name: getattr(self, name).copy() for name in self.tables}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        for name in self.tables:
            setattr(self, name, snapshot[self.prefix + name].copy())

    def grow(self, **sizes: int) -> None:
        """Lengthen these axes wherever they are shorter."""
        for name, (_, axes, start, _) in self.tables.items():
            array = getattr(self, name)
            shape = array.shape
            added = [
                (0, max(_size(axis, sizes) - n, 0)) for axis, n in zip(axes, shape, strict=True)
            ]
            if any(after for _, after in added):
                setattr(self, name, np.pad(array, added, constant_values=start))

    def regroup(self, groups: Array, weights: Array) -> None:
        """Class `k` becomes class `groups[k]`, or goes if that is -1."""
        for name, table in self.tables.items():
            if table.axes[0] == "classes":
                old = getattr(self, name)
                new = group_sums(old, groups) if table.adds else group_means(old, groups, weights)
                setattr(self, name, new)


class Entries(Part):
    """A part whose entries each belong to a class. One that is unused is all zeros."""

    axis: ClassVar[str]
    classes: Array
    weights: Array

    def clear(self, places: Array | int) -> None:
        for name, table in self.tables.items():
            if table.axes[0] == self.axis:
                getattr(self, name)[places] = 0

    def regroup(self, groups: Array, weights: Array) -> None:
        is_used = self.weights > 0
        self.classes[is_used] = groups[self.classes[is_used]]
        self.clear(~is_used | (self.classes < 0))


def _size(axis: str | int, sizes: Mapping[str, int]) -> int:
    return sizes.get(axis, 0) if isinstance(axis, str) else axis
