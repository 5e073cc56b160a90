"""`streamborn.evaluate`."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from streamborn._errors import RecordError
from streamborn.documents.answers import Answers
from streamborn.documents.document import Document
from streamborn.documents.labels import label_set
from streamborn.estimators.base import StreamClassifier, core_of
from streamborn.estimators.batches import Inputs
from streamborn.estimators.labels import label_as_text
from streamborn.evaluation.comparison import ModelRun
from streamborn.evaluation.details import Details
from streamborn.learning.model_settings import choose_model
from streamborn.plugins.options import as_settings_error
from streamborn.runtime.feeds import BATCH_RECORDS


class Evaluation(list[dict[str, Any]]):
    """For each model, what `evaluate --json --per-class` prints. A notebook shows the report."""

    runs: list[ModelRun]
    method: str

    def _repr_html_(self) -> str:
        from streamborn.evaluation.report.page import render

        page = escape(render(self.runs, "your documents", self.method, []).decode())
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
    if other := [type(each) for each in models if not isinstance(each, StreamClassifier)]:
        raise TypeError(f"evaluate takes streamborn's own River classifiers, and not {other[0]}")
    if isinstance(targets := answers.get("classes"), Mapping):
        answers["classes"] = {label_as_text(label): each for label, each in targets.items()}
    with as_settings_error():
        settings = Answers.model_validate(answers)
    evaluation, parts = Evaluation(), [(X, y), *([test] if test else [])]
    evaluation.runs = []
    evaluation.method = "Scored on the test set." if test else "Predicted each before learning it."
    parts = [(X, y if hasattr(y, "shape") else list(y)) for X, y in parts]
    for estimator in models:
        core = core_of(estimator)
        model = choose_model({"type": core.type, **core.options.model_dump()})
        run = ModelRun(core.type, model, 0, settings)
        run.details = Details()
        for part in parts:
            documents, learns = _documents(estimator, *part), part is parts[0]
            for at in range(0, len(documents), BATCH_RECORDS):
                batch = documents[at : at + BATCH_RECORDS]
                run.all_or_nothing(run.run(batch, learns, score=part is parts[-1]))
            run.classifier.flush()
        if not run.scores.documents:
            raise RecordError("no document has a label to be scored by")
        run.warn()
        evaluation.runs.append(run)
        evaluation.append(run.result(per_class=True))
    return evaluation


def _documents(estimator: StreamClassifier, X: Any, y: Any) -> list[Document]:
    core = core_of(estimator)
    texts = core.featurizer.read((inputs := Inputs(X, core.featurizer)).documents)
    if len(texts) < inputs.size or not all(isinstance(each, str) for each in texts):
        raise RecordError("evaluate takes texts, records or vectors, and no ready features")
    rows = core.rows_of_labels(y, len(texts))
    labels = rows if core.multi_label else [() if each is None else (each,) for each in rows]
    return [
        Document(
            d,
            str(text),
            label_set(map(label_as_text, label)),
            vector=getattr(text, "vector", None),
            columns=getattr(text, "columns", ()),
        )
        for d, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
