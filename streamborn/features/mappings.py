"""Features that the caller has named and weighed: how they are checked and spelled."""

import json
import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamborn._errors import RecordError
from streamborn.features.bags import Bags, make_bags

IF_MEASUREMENTS = 'for measurements, make the model with numbers="*"'

_NOT_TEXT = b"\xfe"  # no UTF-8 starts with this, so the feature 1 differs from "1"


def spell(feature: object) -> bytes:
    if isinstance(feature, str):
        return feature.encode(errors="surrogatepass")
    if type(feature) is int:  # a matrix has one for each column
        return b"%s%d" % (_NOT_TEXT, feature)
    return _NOT_TEXT + json.dumps(_plain(feature), separators=(",", ":")).encode()


def unspell(spelling: bytes) -> Hashable:
    try:
        if spelling.startswith(_NOT_TEXT):
            return as_tuples(json.loads(spelling[1:]))
        return spelling.decode(errors="surrogatepass")
    except (ValueError, RecursionError):  # a model file's words go unchecked, so it loads fast
        return spelling.decode(errors="backslashreplace")


def _plain(feature: object) -> object:
    if isinstance(feature, str):
        return feature
    if isinstance(feature, numbers.Integral):
        return int(feature)
    if isinstance(feature, tuple):
        return [_plain(part) for part in feature]
    raise RecordError(f"the feature {feature!r} is not a str, an int or a tuple of these")


def as_tuples(parsed: Any) -> Hashable:
    """Undo JSON's turning of tuples into lists."""
    value: Hashable = tuple(map(as_tuples, parsed)) if isinstance(parsed, list) else parsed
    return value


def checked(feature: object, value: Any) -> float:
    """Return a feature's value as a float, if it is one that can be learned."""
    try:
        if 0 <= value < math.inf:
            return float(value)
    except (TypeError, ValueError, ArithmeticError):
        pass
    hint = "; pass a text as a plain str" if isinstance(value, str) else f"; {IF_MEASUREMENTS}"
    raise RecordError(
        f"the feature {feature!r} must be a finite, non-negative number, not {value!r:.40}{hint}"
    )


def _sort_key(spelling: bytes) -> bytes:
    """Any order would do, but this one numbers new words as in the models that users have."""
    return spelling + b"\xff" * (-len(spelling) % 8)


def bags_of_mappings(documents: Iterable[Mapping[Any, Any]]) -> Bags:
    """Check and spell each document's features. Those valued at 0 are left out."""
    terms: list[tuple[bytes, float]] = []
    bounds = [0]
    for document in documents:
        spelled = [(spell(name), checked(name, value)) for name, value in document.items()]
        # Sorted, so that not even a rounding depends on the order of a dict or of columns.
        terms += sorted((term for term in spelled if term[1]), key=lambda term: _sort_key(term[0]))
        bounds.append(len(terms))
    values = np.array([value for _, value in terms], np.float64)
    return make_bags([spelling for spelling, _ in terms], values, np.array(bounds, np.int64))


def bags_of_matrix(matrix: Any, features: Sequence[Any] | None = None) -> Bags:
    """Do the same for the rows of a SciPy sparse matrix. Unnamed columns go by their number."""
    entries = matrix.tocsr().astype(np.float64)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    used, columns = np.unique(entries.indices, return_inverse=True)
    names = used.tolist() if features is None else [features[column] for column in used]
    for bad in np.flatnonzero(~np.isfinite(entries.data) | (entries.data < 0))[:1]:
        checked(names[columns[bad]], float(entries.data[bad]))

    spellings = list(map(spell, names))
    order = np.array(sorted(range(len(names)), key=lambda i: _sort_key(spellings[i])), np.int64)
    # With the columns in the order of their spellings, SciPy sorts each row.
    ranked = (entries.data, order.argsort()[columns], entries.indptr)
    entries = type(entries)(ranked, (entries.shape[0], max(len(names), 1))).sorted_indices()
    octets, columns, _ = make_bags(spellings, np.ones(len(names)), np.array([0, len(names)]))
    terms = columns[order][entries.indices]
    terms["value"] = entries.data
    return Bags(octets, terms, entries.indptr.astype(np.int64))
