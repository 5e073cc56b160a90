"""Several model types on the same documents, which are read only once."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from streamborn._errors import RecordError, SettingsError, StreambornError
from streamborn.evaluation.baseline import NaiveBayes
from streamborn.evaluation.scores import Scores
from streamborn.plugins import Model, Prediction
from streamborn.plugins.options import explained, suggest
from streamborn.plugins.registry import find, installed
from streamborn.storage.learner import choose_model

BASELINE = "naive-bayes"

_Labels = Sequence[str | None]


class _Entrant:
    def __init__(self, name: str, model: Model) -> None:
        self.name, self.model, self.estimator = name, model, model.build()
        self.scores, self.documents, self.seconds = Scores(), 0, 0.0
        # A throw-away model pays for loading or compiling kernels, which is no part of the rate.
        model.predict_learn(model.build(), ["warm up", "déjà vu"], ["a", "a"])

    def run(
        self, texts: Sequence[str], labels: _Labels, learn: bool, score: bool
    ) -> Sequence[Prediction] | None:
        started, predictions = time.perf_counter(), None
        if score:
            taught = labels if learn else [None] * len(texts)
            predictions = self.model.predict_learn(self.estimator, texts, taught)
        else:
            self.model.learn(self.estimator, texts, labels)
        self.seconds += time.perf_counter() - started
        self.documents += len(texts)
        for label, prediction in zip(labels, predictions or (), strict=False):
            if label is not None:
                self.scores.add(label, prediction)
        return predictions


class Contest:
    """Each option goes to the types that have it."""

    def __init__(self, types: Sequence[str], options: Mapping[str, Any]) -> None:
        known = {name: _class_of(name).model_fields for name in types}
        for key in options:
            if not any(key in fields for fields in known.values()):
                valid = {each for fields in known.values() for each in fields}
                raise SettingsError(f"model.{key}: unknown setting; {suggest(key, valid)}")
        self._entrants = [
            _Entrant(name, _model(name, {k: v for k, v in options.items() if k in fields}))
            for name, fields in known.items()
        ]

    def step(
        self, texts: Sequence[str], labels: _Labels, *, learn: bool, score: bool
    ) -> Sequence[Prediction] | None:
        """Give a batch to every model, and return the first one's predictions."""
        first, *others = self._entrants
        predictions = first.run(texts, labels, learn, score)
        for entrant in others:
            try:
                entrant.run(texts, labels, learn, score)
            except RecordError as error:  # too late to reject it: the first has learned it
                raise StreambornError(f"{entrant.name} cannot take this input: {error}") from None
        return predictions

    def flush(self) -> None:
        for entrant in self._entrants:
            started = time.perf_counter()
            entrant.model.flush(entrant.estimator)
            entrant.seconds += time.perf_counter() - started

    def results(self) -> list[dict[str, Any]]:
        return [
            {
                "type": entrant.name,
                **entrant.scores.summary(),
                "documents_per_second": entrant.documents / entrant.seconds,
            }
            for entrant in self._entrants
        ]


def _class_of(name: str) -> type[Model]:
    if name not in (types := [*installed("model"), BASELINE]):
        raise SettingsError(f"there is no model type {name!r}; {suggest(name, types)}")
    return NaiveBayes if name == BASELINE else find(Model, name)


def _model(name: str, options: dict[str, Any]) -> Model:
    with explained("model"):
        return (
            NaiveBayes(**options) if name == BASELINE else choose_model({"type": name, **options})
        )
