"""The classifiers with scikit-learn's interface. They need the extra `[sklearn]`.

`X` is a list or series of texts, a frame of records if `text`, `categories` or `numbers` name its
columns, or a matrix. A sparse matrix holds non-negative features. So does a dense one for the two
that count words, while the others take it for a vector in each row. With
`numbers="*"`, a dense matrix or a frame holds measurements.

>>> from streamborn.sklearn import HybridBornClassifier
>>> model = HybridBornClassifier().fit(["card charged twice", "app crashed"], ["billing", "bug"])
>>> model.predict(["charged again"]).tolist()
['billing']
"""

from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from scipy import sparse

from streamborn._errors import require
from streamborn.engines.tasks import answer_sets
from streamborn.estimators import born, hybrid, layer, semantic, sphere
from streamborn.estimators.base import StreamClassifier, initializer, learner_of
from streamborn.estimators.stepping import SteppingClassifier, epochs
from streamborn.features.mappings import IF_MEASUREMENTS
from streamborn.kernels.arrays import Array
from streamborn.plugins import NO_TAG

require("sklearn", "sklearn", "streamborn.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import _safe_indexing, check_array, multiclass, validation  # noqa: E402

__all__ = [
    "BornClassifier",
    "BornLayerClassifier",
    "HybridBornClassifier",
    "SemanticBornClassifier",
    "SphereLogisticRegression",
]

_SAMPLE = 100  # rows, by which texts are told from a matrix


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Once fitted, `estimator_` is the River classifier, which can explain and be saved."""

    _river: ClassVar[type[StreamClassifier]]
    _takes_vectors: ClassVar[bool] = True
    _takes_sparse: ClassVar[bool] = True
    estimator_: StreamClassifier
    classes_: Array

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and learn the documents in order, or in `epochs` shuffled passes."""
        if hasattr(self, "estimator_"):
            del self.estimator_
        X, y = self._prepared(X, y, None)
        if not isinstance(self.estimator_, SteppingClassifier):
            self.estimator_.learn_many(X, y)
        elif len(y):
            list(islice(epochs(self.estimator_, X, y), self.get_params()["epochs"]))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Go on learning. New classes may come at any time, so `classes` can be left out."""
        X, y = self._prepared(X, y, classes)
        self.estimator_.learn_many(X, y)
        if isinstance(self.estimator_, SteppingClassifier):
            self.estimator_.flush()
        return self

    def predict_proba(self, X: Any) -> Array:
        """Give a row for each document, and a column for each of `classes_`."""
        rows = self._probabilities(X)[:, :-1]
        if not self._is_multi_label():
            rows[~rows.any(1)] = 1 / len(self.classes_)
        return rows

    def predict(self, X: Any) -> Array:
        """With `multi_label`, give a row of 0 and 1 for each document."""
        if self._is_multi_label():
            return answer_sets(self._probabilities(X))[:, :-1].astype(int)
        best = self.predict_proba(X).argmax(1)
        return cast(Array, self.classes_[best])

    def _probabilities(self, X: Any) -> Array:
        """With `multi_label`, one more column is for the documents that have no tag."""
        validation.check_is_fitted(self, "estimator_")
        X, is_usable = self._documents(X, reset=False)
        _, scored = self.estimator_._run(X, proba=True)
        aliases = learner_of(self.estimator_).aliases
        if aliases:  # its classes were edited
            now = {aliases.get(label, label) for label in self.classes_.tolist()} - {None}
            now |= set(scored.classes) - {NO_TAG}
            self.classes_ = np.array(sorted(now))  # type: ignore[type-var]
        places = {NO_TAG: -1} | {label: k for k, label in enumerate(self.classes_.tolist())}
        rows = np.zeros((len(is_usable), len(self.classes_) + 1))
        columns = np.array([places[cast(Any, label)] for label in scored.classes], int)
        rows[np.ix_(is_usable, columns)] = scored.probabilities
        return rows

    def _is_multi_label(self) -> bool:
        return bool(getattr(self, "multi_label", False))

    def _prepared(self, X: Any, y: Any, classes: Any) -> tuple[Any, list[Any]]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        is_new = not hasattr(self, "estimator_")
        if is_new:
            options = {k: v for k, v in self.get_params().items() if k != "epochs"}
            if self._takes_vectors and _is_matrix(X, self) and not sparse.issparse(X):
                options["encoder"] = "given"
            estimator = self._river(**options)
        else:
            estimator = self.estimator_
        X, is_usable = self._documents(X, is_new, estimator)
        if self._is_multi_label():
            if multiclass.type_of_target(y) != "multilabel-indicator":
                raise ValueError("y needs a column for each label, as MultiLabelBinarizer gives")
            y = check_array(y.toarray() if sparse.issparse(y) else y, input_name="y")
            known = np.arange(y.shape[1])
            labels = [np.flatnonzero(row).tolist() for row in y]
        else:
            y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
            y = validation.column_or_1d(y, warn=True)
            multiclass.check_classification_targets(y)
            known = np.unique(y)
            labels = y.tolist()
        validation.check_consistent_length(is_usable, y)
        named = learner_of(estimator).classes.labels if is_new else self.classes_
        for more in (named, [] if classes is None else classes):
            known = multiclass.unique_labels(known, more) if len(more) else known
        self.estimator_ = estimator
        self.classes_ = known
        return X, _safe_indexing(labels, np.flatnonzero(is_usable))

    def _documents(
        self, X: Any, reset: bool, estimator: StreamClassifier | None = None
    ) -> tuple[Any, Array]:
        """A vector of zeros says nothing. Leave those out, and say which documents are left."""
        if not _is_matrix(X, self):
            if isinstance(X, np.ndarray) and X.size == len(X) and X.dtype.kind in "OU":
                X = np.ravel(X).tolist()
            return X, np.ones(len(X), bool)
        formats = "csr" if self._takes_sparse else False
        X = validation.validate_data(self, X, reset=reset, accept_sparse=formats, dtype=np.float64)
        if not learner_of(estimator or self.estimator_).featurizer.embedder:
            validation.check_non_negative(X, f"{type(self).__name__}; {IF_MEASUREMENTS}")
            return sparse.csr_array(X), np.ones(X.shape[0], bool)
        X = X.toarray() if sparse.issparse(X) else X
        return X[X.any(1)], X.any(1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.input_tags.string = True
        tags.input_tags.positive_only = not self._takes_vectors
        tags.classifier_tags.poor_score = True  # on points in a plane, whose lengths it cannot see
        return tags


def _is_matrix(X: Any, model: Any) -> bool:
    if sparse.issparse(X):
        return True
    if model.text or model.categories or model.numbers or model.vector:
        return False
    rows = list(X[:_SAMPLE]) if isinstance(X, list | tuple) else np.asarray(X)[:_SAMPLE]
    if not any(isinstance(each, str | dict) for each in np.asarray(rows, object).flat):
        return True
    if hasattr(X, "columns") and len(X.columns) > 1:
        raise ValueError("name the frame's columns with `text`, `categories` and `numbers`")
    return np.ndim(rows[0]) == 1 and len(rows[0]) > 1


_C = TypeVar("_C", bound=type[_Classifier])


def _like(river: type[StreamClassifier], **more: Any) -> Callable[[_C], _C]:
    """Give a class the River classifier's parameters, so that the two cannot drift apart."""

    def decorate(cls: _C) -> _C:
        cls.__init__ = initializer(cls, {**river._defaults, **more})  # type: ignore[method-assign]
        cls._river = river
        return cls

    return decorate


@_like(born.BornClassifier)
class BornClassifier(_Classifier):
    """`streamborn.BornClassifier`, with the same parameters."""

    _takes_vectors = False


@_like(hybrid.HybridBornClassifier)
class HybridBornClassifier(_Classifier):
    """`streamborn.HybridBornClassifier`, with the same parameters."""

    _takes_vectors = False


@_like(semantic.SemanticBornClassifier)
class SemanticBornClassifier(_Classifier):
    """`streamborn.SemanticBornClassifier`, with the same parameters. It takes no sparse matrix."""

    _takes_sparse = False


@_like(layer.BornLayerClassifier, epochs=10)
class BornLayerClassifier(_Classifier):
    """`streamborn.BornLayerClassifier`, with its parameters and the `epochs` that `fit` makes."""


@_like(sphere.SphereLogisticRegression, epochs=10)
class SphereLogisticRegression(_Classifier):
    """`streamborn.SphereLogisticRegression`, with its parameters and the `epochs` of `fit`."""
