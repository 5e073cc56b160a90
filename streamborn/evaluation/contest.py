"""Several model types on the same documents, which are read only once."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from streamborn._errors import RecordError, SettingsError, StreambornError
from streamborn.evaluation.baseline import NaiveBayes
from streamborn.evaluation.details import Details
from streamborn.evaluation.scores import Scores
from streamborn.plugins import Model, Prediction
from streamborn.plugins.options import explained, suggest
from streamborn.plugins.registry import find, installed
from streamborn.runtime.abstention import Threshold
from streamborn.storage.learner import choose_model

BASELINE = "naive-bayes"

_Labels = Sequence[str | None]


class Entrant:
    def __init__(self, name: str, model: Model, delay: int, target: float | None) -> None:
        self.name, self.model, self.estimator = name, model, model.build()
        self.scores, self.documents, self.seconds = Scores(), 0, 0.0
        self.details: Details | None = None  # only for a report
        self._delay, self._threshold = delay, Threshold(target) if target else None
        self._waiting: deque[tuple[str, str | None, Prediction]] = deque()  # for their labels
        # A throw-away model pays for loading or compiling kernels, which is no part of the rate.
        model.predict_learn(model.build(), ["warm up", "déjà vu"], ["a", "a"])

    def run(
        self, texts: Sequence[str], labels: _Labels, learn: bool, score: bool
    ) -> Sequence[Prediction] | None:
        started, predictions = time.perf_counter(), None
        if self._delay:
            predictions = self._with_late_labels(texts, labels)
        elif score or self._threshold or self.details:
            taught = labels if learn else [None] * len(texts)
            predictions = self.model.predict_learn(self.estimator, texts, taught)
        else:
            self.model.learn(self.estimator, texts, labels)
        self.seconds += time.perf_counter() - started
        self.documents += len(texts)

        judged = []
        for text, label, prediction in zip(texts, labels, predictions or (), strict=False):
            judged.append(self._threshold.applied(prediction) if self._threshold else prediction)
            if label is not None and score:
                self.scores.add(label, judged[-1])
            if label is not None and self.details:
                if learn:
                    self.details.curve.add(prediction.label == label)
                if score:
                    self.details.add(text, label, prediction)
            self._waiting.append((text, label, prediction))
            if len(self._waiting) > self._delay:
                _, label, prediction = self._waiting.popleft()
                if self._threshold and learn and label is not None:
                    self._threshold.observe(prediction, label)
        return judged if score else None

    def result(self) -> dict[str, Any]:
        rate = self.documents / self.seconds
        return {"type": self.name, **self.scores.summary(), "documents_per_second": rate}

    def _with_late_labels(self, texts: Sequence[str], labels: _Labels) -> Sequence[Prediction]:
        """After each document is predicted, learn the one that came `delay` before it."""
        unripe = repeat(("", None), self._delay - len(self._waiting))
        earlier = chain(
            unripe,
            ((text, label) for text, label, _ in self._waiting),
            zip(texts, labels, strict=True),
        )
        pairs = [
            pair
            for text, late in zip(texts, earlier, strict=False)
            for pair in ((text, None), late)
        ]
        try:
            return self.model.predict_learn(self.estimator, *zip(*pairs, strict=True))[::2]
        except RecordError as error:  # the record that is at fault has long been accepted
            raise StreambornError(f"{self.name} cannot take this input: {error}") from None


class Contest:
    """Each option goes to the types that have it."""

    def __init__(
        self,
        types: Sequence[str],
        options: Mapping[str, Any],
        delay: int,
        target: float | None,
        with_details: bool,
    ) -> None:
        known = {name: _class_of(name).model_fields for name in types}
        for key in options:
            if not any(key in fields for fields in known.values()):
                valid = {each for fields in known.values() for each in fields}
                raise SettingsError(f"model.{key}: unknown setting; {suggest(key, valid)}")
        self.entrants = [
            Entrant(
                name, _model(name, {k: v for k, v in options.items() if k in fields}), delay, target
            )
            for name, fields in known.items()
        ]
        for entrant in self.entrants if with_details else ():
            entrant.details = Details()

    def step(
        self, texts: Sequence[str], labels: _Labels, *, learn: bool, score: bool
    ) -> Sequence[Prediction] | None:
        """Give a batch to every model, and return the first one's predictions."""
        first, *others = self.entrants
        predictions = first.run(texts, labels, learn, score)
        for entrant in others:
            try:
                entrant.run(texts, labels, learn, score)
            except RecordError as error:  # too late to reject it: the first has learned it
                raise StreambornError(f"{entrant.name} cannot take this input: {error}") from None
        return predictions

    def flush(self) -> None:
        for entrant in self.entrants:
            started = time.perf_counter()
            entrant.model.flush(entrant.estimator)
            entrant.seconds += time.perf_counter() - started


def _class_of(name: str) -> type[Model]:
    if name not in (types := [*installed("model"), BASELINE]):
        raise SettingsError(f"there is no model type {name!r}; {suggest(name, types)}")
    return NaiveBayes if name == BASELINE else find(Model, name)


def _model(name: str, options: dict[str, Any]) -> Model:
    with explained("model"):
        return (
            NaiveBayes(**options) if name == BASELINE else choose_model({"type": name, **options})
        )
