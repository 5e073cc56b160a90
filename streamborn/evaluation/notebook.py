"""`streamborn.evaluate`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.documents.answers import Answers
from streamborn.documents.document import Kind, Parsed, Reject, documents_in
from streamborn.documents.fields import Fields
from streamborn.documents.labels import label_of
from streamborn.estimators.base import StreamClassifier, learner_of
from streamborn.evaluation.comparison import Comparison, ModelRun, Phase
from streamborn.features.embedding import with_own_vector
from streamborn.features.featurizer import as_document
from streamborn.models.classes import label_as_text
from streamborn.plugins import Message
from streamborn.plugins.options import as_settings_error

_log = logging.getLogger(__name__)


class Evaluation(list[dict[str, Any]]):
    """For each model, what `evaluate --json --per-class` prints. A notebook shows the report."""

    def __init__(self, runs: list[ModelRun], method: str, documents: list[Parsed]) -> None:
        super().__init__(each.result(per_class=True) for each in runs)
        self._runs = runs
        self._method = method
        self._documents = documents

    def _repr_html_(self) -> str:
        from streamborn.evaluation.report.page import render, search_for_report

        search = search_for_report(self._runs[0])
        search.process(documents_in(self._documents), Kind.DOCUMENT)
        page = escape(render(self._runs, "your documents", self._method, [], search).decode())
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 50em"></iframe>'


def evaluate(
    models: StreamClassifier | Sequence[StreamClassifier],
    X: Any,
    y: Iterable[Any],
    *,
    test: tuple[Any, Iterable[Any]] | None = None,
    **answers: Any,
) -> Evaluation:
    """Measure how well new models with these ones' options do, as `streamborn evaluate` would.

    Parameters
    ----------
    models
        One of streamborn's classifiers, or several. They are left as they are.
    X, y
        Texts, records or vectors, and their labels. Each is predicted and then learned.
    test
        Further `(X, y)`. Then the first are only learned, and these only predicted.
    answers
        Settings of a job's `[answers]`, such as `top=3`.

    """
    models = models if isinstance(models, Sequence) else [models]
    other = [type(each) for each in models if not isinstance(each, StreamClassifier)]
    if other:
        raise TypeError(f"evaluate takes streamborn's own River classifiers, and not {other[0]}")
    targets = answers.get("classes")
    if isinstance(targets, Mapping):
        answers["classes"] = {label_as_text(label): each for label, each in targets.items()}
    with as_settings_error():
        settings = Answers.model_validate(answers)
    labels = y if hasattr(y, "shape") else list(y)
    if test:
        test_labels = test[1] if hasattr(test[1], "shape") else list(test[1])
        parts = {Phase.TRAINING: (X, labels), Phase.TEST: (test[0], test_labels)}
        method = "Scored on the test set."
    else:
        parts = {Phase.STREAM: (X, labels)}
        method = "Predicted each before learning it."
    runs = []
    documents = [each for part in parts.values() for each in documents_of(models[0], *part)]
    for estimator in models:
        run = ModelRun(estimator._plugin, settings, delay=0, with_details=True)
        for phase, part in parts.items():
            _run_phase(run, phase, documents_of(estimator, *part))
        if not run.scores.documents:
            raise RecordError("no document has a label to be scored by")
        run.classifier.warn()
        runs.append(run)
    return Evaluation(runs, method, documents)


def _run_phase(run: ModelRun, phase: Phase, documents: list[Parsed]) -> None:
    comparison = Comparison([run], phase)
    outcomes = comparison.pipeline(Fields()).process_parsed(documents)
    comparison.note_rejects(outcomes)
    comparison.flush()
    for each in outcomes:
        if isinstance(each, Reject):
            _log.warning("Rejected %s: %s", each.message.origin, each.reason)


def documents_of(estimator: StreamClassifier, X: Any, y: Any) -> list[Parsed]:
    inputs = estimator._inputs(X)
    texts = inputs.documents
    embedder = learner_of(estimator).featurizer.embedder
    if embedder and embedder.is_given:
        texts = list(map(with_own_vector, texts))
    if len(texts) < inputs.features.size or any(isinstance(each, Mapping) for each in texts):
        raise RecordError("this takes texts, records or vectors, and no dicts or tables of counts")
    documents: list[Parsed] = []
    targets = estimator._targets([None] * len(texts) if y is None else y, len(texts))
    for d, (text, target) in enumerate(zip(texts, targets, strict=True)):
        classes = target if learner_of(estimator).multi_label else [target]
        label = label_of(label_as_text(each) for each in classes if each is not None)
        message = Message(None, f"document {d}")
        documents.append(replace(as_document(text), id=d, label=label, message=message))
    return documents
