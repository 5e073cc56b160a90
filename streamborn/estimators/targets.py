"""Labels and document weights, in the many shapes in which callers pass them."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streamborn._errors import RecordError
from streamborn.kernels.arrays import Array
from streamborn.plugins import NO_TAG

_PLAIN = frozenset({str, int, bool, type(None)})


def plain_label(label: Any) -> Hashable:
    """Unwrap NumPy scalars, and turn a data frame's marks for a missing value into None."""
    if type(label) in _PLAIN:
        return label  # type: ignore[no-any-return]
    if isinstance(label, np.generic):
        label = label.item()
    if type(label) is tuple:
        return tuple(map(plain_label, label))
    if not isinstance(label, Hashable):
        raise RecordError(f"a label is one value, such as a str or an int, not {label!r:.40}")
    # Only NaN and pandas' NA fail to equal themselves.
    return label if (label == label) is True else None


def required_label(y: Any) -> Hashable:
    label = plain_label(y)
    if label is None:
        raise RecordError(f"a document needs a label to be learned or forgotten, not {y!r}")
    return label


def label_sets(y: Any, n: int) -> list[tuple[Hashable, ...]]:
    """A frame has a column of truth values for each label, and so has a matrix."""
    y = y.toarray() if hasattr(y, "toarray") else y
    if hasattr(y, "columns"):
        y = [dict(zip(y.columns, row, strict=True)) for row in y.to_numpy().tolist()]
    elif isinstance(y, np.ndarray) and y.ndim == 2:
        y = [dict(enumerate(row)) for row in y.tolist()]
    return list(map(taught_classes, _one_for_each(y, n)))


def taught_classes(y: Any) -> tuple[Hashable, ...]:
    """An empty collection says that no tag applies, and so does a dict in which all are False."""
    labels = plain_label_set(y)
    if isinstance(y, Mapping):
        has_no_tag = not y or any(plain_label(each) is not None for each in y.values())
    else:
        has_no_tag = isinstance(y, Collection) and not isinstance(y, str) and len(y) == 0
    return (NO_TAG,) if has_no_tag and not labels else labels


def plain_label_set(y: Any) -> tuple[Hashable, ...]:
    """Take River's dict of truth values, a collection of labels, or a single one."""
    if isinstance(y, Mapping):
        y = [label for label, has_it in y.items() if plain_label(has_it)]
    labels = y if isinstance(y, Iterable) and not isinstance(y, str | bytes) else [y]
    return tuple(sorted(set(map(plain_label, labels)) - {None}, key=repr))


def plain_labels(y: Any, n: int) -> list[Hashable]:
    labels = _one_for_each(y, n)
    return labels if set(map(type, labels)) <= _PLAIN else list(map(plain_label, labels))


def _one_for_each(y: Any, n: int) -> list[Any]:
    if isinstance(y, str | bytes | Mapping) or not isinstance(y, Iterable) or hasattr(y, "columns"):
        raise RecordError(f"y is a list or series of labels, not a {type(y).__name__}")
    labels = _as_list(y)
    if len(labels) != n:
        raise RecordError(f"there are {n} documents and {len(labels)} labels")
    return labels


def checked_weight(w: Any) -> float:
    try:
        if 0 <= w < math.inf:
            return float(w)
    except (TypeError, ValueError, ArithmeticError):
        pass
    raise RecordError(f"the weight w must be a finite, non-negative number, not {w!r:.40}")


def checked_weights(w: Any, n: int) -> Array:
    if not isinstance(w, Iterable):
        return np.full(n, checked_weight(w))
    weights = np.array([checked_weight(each) for each in _as_list(w)])
    if len(weights) != n:
        raise RecordError(f"there are {n} documents and {len(weights)} weights")
    return weights


def _as_list(values: Any) -> list[Any]:
    return list(values.to_pylist() if hasattr(values, "to_pylist") else values)  # Arrow's scalars
