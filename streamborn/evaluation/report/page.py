"""Fills the template. All text from documents goes through its escaping, and it has no script."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jinja2

from streamborn._errors import RecordError
from streamborn.documents.highlights import Passage, excerpt
from streamborn.documents.labels import classes_of
from streamborn.estimators.layer import BornLayerClassifier
from streamborn.evaluation.comparison import ModelRun
from streamborn.evaluation.details import Details, Mistake
from streamborn.evaluation.report import charts
from streamborn.evaluation.suspects import SuspectSearch
from streamborn.features.embedding import GivenVectors
from streamborn.models.settings import choose_model
from streamborn.plugins import Batch, Capability

_LARGEST_MATRIX = 24  # classes
_WORST_CONFUSIONS = 20
_MOST_CLASSES = 100
_MOST_LABELS = 1000
_TOP_WORDS = 8
_SUSPECTS = 20
_POLAR_CLASSES = 3
_POLAR_WORDS = 80
# Control characters, marks that reorder text, and halves of surrogate pairs.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def search_for_report(run: ModelRun) -> SuspectSearch:
    """The hybrid is quick, so it judges the labels whatever is evaluated, unless it cannot."""
    plugin = run.model.plugin
    if not isinstance(run.model.learner.encoder(), GivenVectors):
        plugin = choose_model({"multi_label": run.model.learner.multi_label})
    return SuspectSearch(plugin, _SUSPECTS)


def render(
    runs: Sequence[ModelRun],
    inputs: str,
    method: str,
    warnings: Sequence[str],
    search: SuspectSearch,
) -> bytes:
    suspects = []
    with suppress(RecordError):
        suspects = search.suspects()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamborn.evaluation.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    environment.filters["count"] = lambda number: f"{number:,.0f}"
    environment.filters["labels"] = lambda label: ", ".join(classes_of(label))
    details = [each.details for each in runs if each.details]
    page = environment.get_template("page.html").render(
        inputs=inputs,
        method=method,
        warnings=warnings,
        charts=charts,
        suspects=suspects,
        models=list(map(_section, runs, details)),
        learning=charts.chart([each.curve.points() for each in details], x_is_a_count=True),
        calibration=charts.chart([each.calibration() for each in details], from_zero=True),
        precision=charts.chart([each.precision_by_coverage() for each in details]),
    )
    return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", page).encode()


def _section(run: ModelRun, details: Details) -> dict[str, Any]:
    scores = run.scores.by_class()
    labels = list(scores)[: _MOST_LABELS if run.scores.has_sets else _MOST_CLASSES]
    words = {label: _top_words(run, label) for label in labels}
    wrong = [(pair, n) for pair, n in details.confusions.most_common() if pair[0] != pair[1]]
    return {
        "result": run.result(),
        "labels": labels,
        "scores": scores,
        "words": words if any(words.values()) else None,
        "matrix": details.confusions if len(scores) <= _LARGEST_MATRIX else None,
        "worst": wrong[:_WORST_CONFUSIONS],
        "mistakes": [(each, _passages(run, each)) for each in details.mistakes()],
        "polar": _polar_plots(run, [label for label in labels if words[label]]),
    }


def _top_words(run: ModelRun, label: str) -> list[str]:
    with suppress(RecordError):  # a class that only the test file has
        return run.model.top_words(label, _TOP_WORDS)
    return []


def _passages(run: ModelRun, mistake: Mistake) -> list[Passage]:
    wrong = sorted(classes_of(mistake.guess), key=classes_of(mistake.label).__contains__)
    weights: Sequence[tuple[Any, float]] = ()
    if run.model.can(Capability.EXPLAIN):
        with suppress(RecordError):  # a class that has faded
            weights = run.model.learner.explain(Batch([mistake.text]), wrong[0])
    return excerpt(mistake.text, weights)


def _polar_plots(run: ModelRun, labels: Sequence[str]) -> dict[str, list[charts.Arrow]]:
    layer = run.model.estimator
    if not isinstance(layer, BornLayerClassifier):
        return {}
    return {
        label: charts.polar(layer.top_features(label, _POLAR_WORDS, polar=True))
        for label in labels[:_POLAR_CLASSES]
    }
