"""The many shapes of `X`, and results in a shape that matches."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from streamborn._errors import RecordError
from streamborn.estimators.records import Records
from streamborn.features.embedding import natural_order
from streamborn.features.mappings import bags_of_matrix, checked
from streamborn.kernels.arrays import Array
from streamborn.models.learner import EngineLearner
from streamborn.plugins.mail import has_mail, is_mail, read_mail

_FEWEST_ROWS = 20
_FULL = 0.9  # the share of a table that is not zero


class Inputs:
    """Checked documents. Results go back as a list, or in the frame library that they came from."""

    def __init__(self, X: Any, learner: EngineLearner[Any], records: Records | None) -> None:
        featurizer = learner.featurizer
        reads_mail = learner.reads_mail()
        self._frame = None if isinstance(X, list | tuple | np.ndarray) else _wrap(X)
        self.documents: list[Any] = []  # unless they are a table of numbers
        self.are_measurements = False  # as it seems, though they are taken as counts
        if records and records.takes_all and isinstance(X, np.ndarray):
            X = X.tolist()
        elif records and records.names_any(getattr(self._frame, "columns", ())):
            X = cast(Any, self._frame).rows(named=True)
        elif featurizer.embedder and featurizer.embedder.is_given:
            X = self._rows(X)
        numbers = self._numbers(X)
        if numbers:
            self.features = featurizer.of_table(bags_of_matrix(*numbers))
            self.are_measurements = _is_full(numbers[0])
            return
        self.documents = self._list(X)
        if records:
            self.documents = [records.read(each, reads_mail) for each in self.documents]
        elif reads_mail and has_mail(self.documents):
            self.documents = list(map(_text_if_mail, self.documents))
        self.features = featurizer.of_inputs(self.documents)

    def _rows(self, X: Any) -> list[Any]:
        """A table holds a vector a row. Its columns are sorted, as the keys of a dict are."""
        names = getattr(self._frame, "columns", ())
        if self._frame is not None and len(names) > 1:
            order = sorted(range(len(names)), key=lambda column: natural_order(names[column]))
            X = self._frame[:, order].to_numpy()
        return list(X) if isinstance(X, np.ndarray) else self._list(X)

    def _numbers(self, X: Any) -> tuple[Any, Sequence[Any] | None] | None:
        """Return a table of numbers as a sparse matrix and its column names."""
        sparse = sys.modules.get("scipy.sparse")
        if sparse and sparse.issparse(X):
            return X, None
        if isinstance(X, np.ndarray) and X.ndim == 2:
            return _matrix(X, range(X.shape[1])), None
        if isinstance(X, list) or self._frame is None or _is_one_column_of_documents(self._frame):
            return None
        columns = self._frame.columns
        if columns and hasattr(X, "sparse"):  # as River's vectorisers give
            return X.sparse.to_coo(), columns
        return _matrix(self._frame.to_numpy() if columns else np.zeros(X.shape), columns), columns

    def _list(self, X: Any) -> list[Any]:
        if self._frame is not None and not isinstance(X, list):
            column = self._frame[:, 0] if hasattr(self._frame, "columns") else self._frame
            return list(column.to_list())
        if isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable):
            raise RecordError(f"X is a list, series or table of documents, not {X!r:.40}")
        return list(X)

    def labels(self, labels: list[Hashable]) -> Any:
        if self._frame is None:
            return labels
        library, index = self._library_and_index()
        if index is None:
            kinds = set(map(type, labels)) - {type(None)}
            is_plain = len(kinds) <= 1 and kinds <= {str, int, float, bool}
            dtype = None if is_plain else _narwhals().Object
            return _narwhals().new_series("label", labels, dtype, backend=library).to_native()
        # Left to itself, pandas would turn None into NaN, and the integers beside it into floats.
        return library.Series(labels, index, dtype=object if None in labels else None, name="label")

    def probabilities(self, rows: Array, n_classes: Array, classes: list[Hashable]) -> Any:
        """Row `d` of `rows` is over the first `n_classes[d]` classes, and zero for the others."""
        if self._frame is None:
            return [
                dict(zip(classes, row[:n].tolist(), strict=False))
                for row, n in zip(rows, n_classes, strict=True)
            ]
        library, index = self._library_and_index()
        if index is not None:
            return library.DataFrame(rows[:, : len(classes)], index, classes)
        columns = {str(label): rows[:, k] for k, label in enumerate(classes)}
        if len(columns) < len(classes):
            columns = {repr(label): rows[:, k] for k, label in enumerate(classes)}
        return _narwhals().from_dict(columns, backend=library).to_native()

    def ids(self) -> Sequence[Any]:
        """Name each document by its label in a pandas index, or else by its place."""
        index = None if self._frame is None else self._library_and_index()[1]
        return range(self.features.size) if index is None else index.tolist()

    def table(self, rows: list[dict[str, Any]], columns: list[str]) -> Any:
        if self._frame is None:
            return rows
        library, index = self._library_and_index()
        if index is not None:
            return library.DataFrame(rows, columns=columns)
        values = {name: [row[name] for row in rows] for name in columns}
        return _narwhals().from_dict(values, backend=library).to_native()

    def _library_and_index(self) -> tuple[Any, Any]:
        narwhals = _narwhals()
        return narwhals.get_native_namespace(self._frame), narwhals.maybe_get_index(self._frame)


def _narwhals() -> Any:
    import narwhals.stable.v2  # slow to import, and lists do not need it

    return narwhals.stable.v2


def _wrap(X: Any) -> Any:
    frame = _narwhals().from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return None if frame is X and not hasattr(X, "to_native") else frame


def _is_one_column_of_documents(frame: Any) -> bool:
    if not hasattr(frame, "columns"):
        return True
    return len(frame.columns) == 1 and len(frame) > 0 and isinstance(frame.item(0, 0), str)


def _is_full(matrix: Any) -> bool:
    rows, columns = matrix.shape
    return bool(rows >= _FEWEST_ROWS and columns and matrix.nnz >= _FULL * rows * columns)


def _text_if_mail(document: Any) -> Any:
    if isinstance(document, str) and is_mail(document):
        return read_mail(document)["text"]
    return document


def _matrix(table: Array, features: Sequence[Any]) -> Any:
    from scipy.sparse import csr_array

    if table.dtype.kind not in "biuf":
        checked_rows = [list(map(checked, features, row)) for row in table.tolist()]
        table = np.reshape(checked_rows, table.shape)
    return csr_array(table.astype(np.float64))
