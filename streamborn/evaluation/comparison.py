"""Several model types on the same documents, which are read only once."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from msgspec.structs import replace

from streamborn._errors import SettingsError, StreambornError
from streamborn.documents.answers import Answers
from streamborn.documents.document import (
    Document,
    Outcome,
    Parsed,
    Reject,
    Result,
    accepted,
    around_rejects,
)
from streamborn.evaluation.baseline import NaiveBayes
from streamborn.evaluation.details import Details
from streamborn.learning.classifier import Classifier
from streamborn.learning.labels import ClassLimit
from streamborn.learning.model_settings import NO_VECTORS, ONE_LABEL, choose_model
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.processor import Processor
from streamborn.learning.scores import Scores
from streamborn.plugins import BLANK_LINE, Model
from streamborn.plugins.options import as_settings_error, suggest
from streamborn.plugins.registry import find, installed

BASELINE = "naive-bayes"

_Outcomes = list[Outcome]


class ModelRun:
    """One model, and how it has done so far."""

    def __init__(self, name: str, model: Model, delay: int, answers: Answers) -> None:
        self.name, self.classifier = name, Classifier(model, model.build())
        self.scores, self.documents, self.seconds = Scores(answers), 0, 0.0
        self.details: Details | None = None  # only for a report
        self._delay, self._policy = delay, AnswerPolicy(answers, delay=delay)
        self._waiting: deque[Document] = deque(maxlen=delay)  # for their labels
        self.classifier.warm_up()  # which is no part of the rate

    def run(self, documents: Sequence[Document], learn: bool, score: bool) -> _Outcomes:
        started = time.perf_counter()
        if self._delay:
            outcomes = self._with_late_labels(documents)
        elif score or self._policy.answers.may_abstain or self.details:
            outcomes = self.classifier.predict(documents, learn, self._policy.wanted())
        else:
            outcomes = self.classifier.learn(documents)
        self.seconds += time.perf_counter() - started
        self.documents += len(documents)

        results = accepted(outcomes)
        if not (predictions := [each.prediction for each in results if each.prediction]):
            return outcomes
        decided = self._policy.decide(
            predictions, [r.document.label if learn else None for r in results]
        )
        for result, prediction in zip(results, decided, strict=True):
            document = result.document
            if (label := document.label) is not None and learn and self.details:
                self.details.curve.add(prediction.label == label)
            if label is not None and score:
                self.scores.add(label, prediction)
                if self.details:
                    self.details.add(document.text, label, prediction)
        pairs = zip(results, decided, strict=True)
        return around_rejects(
            outcomes, [Result(r.document, p if score else None) for r, p in pairs]
        )

    def result(self, per_class: bool = False) -> dict[str, Any]:
        rate = self.documents / self.seconds
        result = {"type": self.name, **self.scores.summary(), "documents_per_second": rate}
        figures = ["documents", "precision", "recall"]
        figures += ["f1"] if self.scores.has_sets else []
        figures += ["rejected"] if self.scores.rejected else []
        classes = {
            label: {name: getattr(each, name) for name in figures}
            for label, each in self.scores.by_class().items()
        }
        return result | ({"classes": classes} if per_class else {})

    def warn(self) -> None:
        self._policy.warn(self.classifier.labels())

    def _with_late_labels(self, documents: Sequence[Document]) -> _Outcomes:
        """After each document is predicted, learn the one that came `delay` before it."""
        unripe = repeat(None, self._delay - len(self._waiting))
        earlier = chain(unripe, self._waiting, documents)
        steps = [
            step
            for now, late in zip(documents, earlier, strict=False)
            for step in (replace(now, label=None), late or replace(now, text="", label=None))
        ]
        outcomes = self.all_or_nothing(self.classifier.predict(steps, True, self._policy.wanted()))
        self._waiting.extend(documents)
        return [Result(d, r.prediction) for d, r in zip(documents, outcomes[::2], strict=True)]

    def all_or_nothing(self, outcomes: _Outcomes) -> list[Result]:
        """For documents that it is too late to reject."""
        for each in outcomes:
            if isinstance(each, Reject):
                raise StreambornError(f"{self.name} cannot take this input: {each.reason}")
        return accepted(outcomes)


class ComparingProcessor(Processor):
    """Gives each batch to every model, and returns the first one's outcomes."""

    def __init__(self, runs: list[ModelRun], learn: bool, score: bool, labels: list[str]) -> None:
        super().__init__(labels=labels)
        # Only the first can reject a document, and those with vectors have the most cause to.
        self._runs = sorted(runs, key=lambda run: run.classifier.embedder() is None)
        self._learn, self._score_them = learn, score

    def batch_limit(self) -> int | None:
        return self._runs[0].classifier.load_encoder()

    def class_limit(self) -> ClassLimit | None:
        return self._runs[0].classifier.class_limit() if self._learn else None

    def process(self, parsed: Sequence[Parsed], classified: _Outcomes | None = None) -> _Outcomes:
        outcomes = super().process(parsed, classified)
        for outcome in outcomes if self._score_them else ():
            if isinstance(outcome, Reject) and outcome.reason != BLANK_LINE:
                for run in self._runs:
                    run.scores.add_reject(outcome.label)
        return outcomes

    def classify(self, documents: Sequence[Document]) -> _Outcomes:
        outcomes = self._runs[0].run(documents, self._learn, self._score_them)
        documents = [each.document for each in accepted(outcomes)]
        for other in self._runs[1:]:
            other.all_or_nothing(other.run(documents, self._learn, self._score_them))
        return outcomes


class ModelComparison:
    """A run of each of several model types. Each option goes to the types that have it."""

    def __init__(
        self,
        types: Sequence[str],
        options: Mapping[str, Any],
        delay: int,
        answers: Answers,
        with_details: bool,
    ) -> None:
        known = {name: _class_of(name).model_fields for name in types}
        for key in options:
            if not any(key in fields for fields in known.values()):
                if refusal := {"encoder": NO_VECTORS, "multi_label": ONE_LABEL}.get(key):
                    raise SettingsError(refusal.format(types[0]))
                valid = {each for fields in known.values() for each in fields}
                raise SettingsError(f"model.{key}: unknown setting; {suggest(key, valid)}")
        self.runs = [
            ModelRun(
                name,
                _model(name, {k: v for k, v in options.items() if k in fields}),
                delay,
                answers,
            )
            for name, fields in known.items()
        ]
        self.multi_label = any(run.classifier.multi_label for run in self.runs)
        for run in self.runs if self.multi_label else ():
            if not run.classifier.multi_label:
                raise SettingsError(ONE_LABEL.format(run.name))
        for run in self.runs if with_details else ():
            run.details = Details()

    def flush(self) -> None:
        for run in self.runs:
            started = time.perf_counter()
            run.classifier.flush()
            run.seconds += time.perf_counter() - started


def _class_of(name: str) -> type[Model]:
    if name not in (types := [*installed("model"), BASELINE]):
        raise SettingsError(f"there is no model type {name!r}; {suggest(name, types)}")
    return NaiveBayes if name == BASELINE else find(Model, name)


def _model(name: str, options: dict[str, Any]) -> Model:
    with as_settings_error("model"):
        return (
            NaiveBayes(**options) if name == BASELINE else choose_model({"type": name, **options})
        )
