"""`streamborn.topics` and `streamborn.suspects`."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from streamborn.documents.document import Kind, documents_in
from streamborn.documents.labels import classes_of
from streamborn.estimators.base import StreamClassifier, checked_count, learner_of
from streamborn.estimators.hybrid import HybridBornClassifier
from streamborn.estimators.thresholded import ThresholdClassifier
from streamborn.evaluation.notebook import documents_of
from streamborn.evaluation.suspects import SuspectSearch
from streamborn.evaluation.topics import USUAL_SHARE, TopicSearch
from streamborn.models.classes import label_as_text
from streamborn.models.trained import TrainedModel
from streamborn.plugins import NO_TAG, Label
from streamborn.plugins.options import as_settings_error


def topics(
    model: StreamClassifier | ThresholdClassifier, X: Any, *, unknown: float = USUAL_SHARE
) -> Any:
    """Group the documents that a model does not know, as `streamborn topics` would.

    Parameters
    ----------
    model
        A Born, hybrid or semantic classifier. It learns nothing here.
    X
        Texts, records or vectors.
    unknown
        The share of the known texts that may be taken for unknown too.

    Returns
    -------
    For each group, the largest first: its `size`, its telling `words`, and its documents' `ids`.
    Those are their places in `X`, or their labels in a pandas index. A series or a data frame gives
    a data frame, and anything else a list of dicts. If there is no group, a `ValueError` says why.

    """
    if isinstance(model, ThresholdClassifier):
        model = model.model
    X = _repeatable(X)
    with as_settings_error():
        search = TopicSearch(TrainedModel(model._plugin, model), unknown)
    search.process(documents_in(documents_of(model, X, None)), Kind.DOCUMENT)
    inputs = model._inputs(X)
    ids = inputs.ids()
    rows = [
        {"size": len(each.ids), "words": each.words, "ids": [ids[int(d)] for d in each.ids]}
        for each in search.topics()
    ]
    return inputs.table(rows, ["size", "words", "ids"])


def suspects(
    X: Any, y: Iterable[Any], *, limit: int = 100, model: StreamClassifier | None = None
) -> Any:
    """Rank the labels that are likely wrong, as `streamborn suspects` would.

    Parameters
    ----------
    X, y
        Texts, records or vectors, and their labels.
    limit
        The most that are listed.
    model
        A classifier whose options are used, by default a hybrid. It is left as it is.

    Returns
    -------
    For each suspect, the likeliest first: its `id`, as in `topics`, its `label`, the `suggested`
    one, and its `text`. A series or a data frame gives a data frame, and anything else a list of
    dicts. If the labels cannot be judged, a `ValueError` says why.

    """
    if model is None:
        has_text_column = "text" in getattr(X, "columns", ())
        model = HybridBornClassifier(text="text" if has_text_column else None)
    X = _repeatable(X)
    labels = _repeatable(y)
    search = SuspectSearch(model._plugin, checked_count(limit))
    documents = documents_in(documents_of(model, X, labels))
    search.process(documents, Kind.DOCUMENT)
    multi_label = learner_of(model).multi_label
    targets = model._targets(labels, len(documents))
    classes = _by_text(targets if multi_label else [targets])

    def as_given(label: Label | None) -> Any:
        own = [classes.get(name, name) for name in classes_of(label)]
        return [each for each in own if each != NO_TAG] if multi_label else own[0]

    inputs = model._inputs(X)
    ids = inputs.ids()
    rows = [
        {
            "id": ids[int(document.id)],
            "label": as_given(document.label),
            "suggested": as_given(suggested),
            "text": document.text,
        }
        for document, suggested, _ in search.suspects()
    ]
    return inputs.table(rows, ["id", "label", "suggested", "text"])


def _repeatable(values: Any) -> Any:
    return list(values) if isinstance(values, Iterator) else values


def _by_text(groups: Iterable[Sequence[Hashable]]) -> dict[str, Hashable]:
    classes = {each for group in groups for each in group if each is not None}
    return {label_as_text(each): each for each in classes}
