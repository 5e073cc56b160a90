"""Several model types on the same documents, which are read only once."""

import time
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from streamborn._errors import SettingsError
from streamborn.answers.classifier import Classifier
from streamborn.answers.scores import Scores
from streamborn.answers.stats import RunStats
from streamborn.documents.answers import Answers
from streamborn.documents.document import Document, Kind, Outcome, Reject, results_in
from streamborn.documents.fields import Fields
from streamborn.documents.stage import Stage
from streamborn.evaluation.baseline import NaiveBayes
from streamborn.evaluation.delay import Delay
from streamborn.evaluation.details import Details
from streamborn.models.capabilities import check_options
from streamborn.models.settings import choose_model
from streamborn.models.trained import TrainedModel
from streamborn.plugins import BLANK_LINE, Capability, ClassRules, Model
from streamborn.plugins.options import as_settings_error, suggest
from streamborn.plugins.registry import find, installed, name_of
from streamborn.runtime.pipeline import Pipeline

BASELINE = "naive-bayes"


class Phase(Enum):
    """What is done with a part of the input."""

    STREAM = auto()  # each document is scored, and then learned
    TRAINING = auto()  # it is only learned
    TEST = auto()  # it is only scored, and no model or threshold sees its label


class ModelRun:
    """One model, and how it has done so far."""

    def __init__(self, plugin: Model, answers: Answers, delay: int, with_details: bool) -> None:
        self.name = name_of(plugin)
        self.model = TrainedModel.new(plugin)
        self.classifier = Classifier(self.model, answers)
        self.scores = Scores(self.model.learner.multi_label, answers)
        self.details = Details(self.model.learner.multi_label) if with_details else None
        self._delay = Delay(self.classifier, delay) if delay else None
        self._documents = 0
        self._seconds = 0.0
        self.model.make_ready()  # which is no part of the rate

    def process(self, documents: Sequence[Document], phase: Phase) -> list[Outcome]:
        outcomes = self._classify(documents, phase)
        for result in results_in(outcomes):
            label = result.document.label
            prediction = result.prediction
            if label is None or prediction is None:
                continue
            if self.details and phase is not Phase.TEST:
                self.details.curve.add(prediction.label == label)
            if phase is not Phase.TRAINING:
                self.scores.add(label, prediction)
                if self.details:
                    self.details.add(result.document.text, label, prediction)
        return outcomes

    def _classify(self, documents: Sequence[Document], phase: Phase) -> list[Outcome]:
        classifier = self.classifier
        needs_predictions = phase is not Phase.TRAINING or classifier.answers.may_abstain
        started = time.perf_counter()
        if self._delay:
            outcomes = self._delay.process(documents, Kind.DOCUMENT)
        elif needs_predictions or self.details:
            outcomes = classifier.classify(documents, learn=phase is not Phase.TEST)
        else:
            outcomes = classifier.learn(documents)
        self._seconds += time.perf_counter() - started
        self._documents += len(documents)
        if self._delay or not (needs_predictions or self.details):
            return outcomes
        withheld = range(len(outcomes)) if phase is Phase.TEST else ()
        return classifier.decide(outcomes, late=withheld)

    def flush(self) -> None:
        started = time.perf_counter()
        self.model.learner.flush()
        self._seconds += time.perf_counter() - started

    def note_rejects(self, outcomes: Sequence[Outcome]) -> None:
        for each in outcomes:
            if isinstance(each, Reject) and each.reason != BLANK_LINE:
                self.scores.add_reject(each.label)

    def result(self, per_class: bool = False) -> dict[str, Any]:
        result: dict[str, Any] = {"type": self.name, **self.scores.summary()}
        result["documents_per_second"] = self._documents / self._seconds
        if not per_class:
            return result
        figures = ["documents", "precision", "recall"]
        if self.scores.has_sets:
            figures.append("f1")
        if self.scores.rejected:
            figures.append("rejected")
        result["classes"] = {
            label: {name: getattr(each, name) for name in figures}
            for label, each in self.scores.by_class().items()
        }
        return result


class Comparison(Stage):
    """Gives each batch to every model. What the first rejects is left out for all of them."""

    def __init__(self, runs: Sequence[ModelRun], phase: Phase, also: Stage | None = None) -> None:
        """Another stage may `also` see the documents."""
        self._also = also
        self._runs = sorted(runs, key=_fewer_causes_to_reject)
        self._phase = phase

    def pipeline(self, fields: Fields) -> Pipeline:
        classifier = self._runs[0].classifier
        classifier.learns = self._phase is not Phase.TEST
        rules = None if classifier.learns else ClassRules()  # a test may have any label
        return Pipeline(fields, classifier, self, needs_labels=True, rules=rules, stats=RunStats())

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        first, *others = self._runs
        outcomes = first.process(documents, self._phase)
        documents = [each.document for each in results_in(outcomes)]
        if self._also:
            self._also.process(documents, kind)
        for run in others:
            own = run.process(documents, self._phase)
            if self._phase is not Phase.TRAINING:
                run.note_rejects(own)
        return outcomes

    def note_rejects(self, outcomes: Sequence[Outcome]) -> None:
        """Hear of the pipeline's outcomes, which include the records that reached no model."""
        if self._phase is not Phase.TRAINING:
            for run in self._runs:
                run.note_rejects(outcomes)

    def flush(self) -> None:
        for run in self._runs:
            run.flush()


def _fewer_causes_to_reject(run: ModelRun) -> tuple[bool, bool]:
    learner = run.model.learner
    return learner.encoder() is None, learner.class_rules() == ClassRules()


def plugins_for(types: Sequence[str], options: Mapping[str, Any]) -> list[Model]:
    """Give each option to the types that have it."""
    known = {name: _class_of(name).model_fields for name in types}
    valid = {option for fields in known.values() for option in fields}
    check_options(types[0], valid, options)
    for option in options:
        if option not in valid:
            raise SettingsError(f"model.{option}: unknown setting; {suggest(option, valid)}")
    plugins = [
        _plugin(name, {key: value for key, value in options.items() if key in fields})
        for name, fields in known.items()
    ]
    if options.get("multi_label"):
        for plugin in plugins:
            plugin.require_support(Capability.SEVERAL_LABELS)
    return plugins


def _class_of(name: str) -> type[Model]:
    types = [*installed("model"), BASELINE]
    if name not in types:
        raise SettingsError(f"there is no model type {name!r}; {suggest(name, types)}")
    return NaiveBayes if name == BASELINE else find(Model, name)


def _plugin(name: str, options: dict[str, Any]) -> Model:
    if name != BASELINE:
        return choose_model({"type": name, **options})
    with as_settings_error("model"):
        baseline = NaiveBayes(**options)
    baseline._name = BASELINE
    return baseline
