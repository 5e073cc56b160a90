"""Scores models on the validation file, to keep a worse one from being promoted."""

import logging
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

from streamborn._errors import SettingsError
from streamborn.evaluation.scores import Scores
from streamborn.plugins import Prediction, Source
from streamborn.runtime.abstention import Threshold
from streamborn.runtime.backlog import Backlog
from streamborn.runtime.inputs import files_of
from streamborn.runtime.job import Job
from streamborn.runtime.pipeline import batches_of
from streamborn.runtime.records import Document, Parser
from streamborn.storage.learner import Learner

_ROUNDING = 1e-12
_log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    candidate: Scores
    current: Scores | None
    passes: bool
    window: Any  # for a follower that abstains, which sees no labels of its own


class Gate:
    """It reads the validation file first, so that a mistake in it costs no night's work."""

    def __init__(self, job: Job, validation: Source) -> None:
        self._max_drop = job.retrain.max_drop
        if shared := files_of([validation]) & files_of([job.source]):
            raise SettingsError(
                f"retrain.validation: {min(shared)} is also in [source], so it would be learned"
            )
        parser, self._texts, self._labels, read = Parser(job.fields), [], [], 0
        with closing(Backlog(validation.expecting(job.fields.names()), None)) as reader:
            for messages in batches_of(reader):
                read += len(messages)
                for parsed in (parser.parse(each, validation.codec) for each in messages):
                    if isinstance(parsed, Document) and parsed.label is not None:
                        self._texts.append(parsed.text)
                        self._labels.append(parsed.label)
        if not self._texts:
            cause = parser.unseen(with_label=True)
            hint = f": {cause}" if cause else ""
            raise SettingsError(f"retrain.validation has no labelled document{hint}")
        if unused := read - len(self._texts):
            _log.warning("%d validation records are unlabelled or bad, and do not count.", unused)

    def score(self, learner: Learner) -> Scores:
        return self._scores(self._predictions(learner))

    def judge(self, candidate: Learner, current: Scores | None) -> Verdict:
        if (known := set(candidate.labels())) and known.isdisjoint(self._labels):
            _log.warning(
                "No label of the validation file is a class, so the gate can stop nothing."
            )
        threshold = Threshold(0.5)  # its window is the same for any target
        predictions = self._predictions(candidate)
        for prediction, label in zip(predictions, self._labels, strict=True):
            threshold.observe(prediction, label)
        new = self._scores(predictions)
        passes = not current or current.accuracy() - new.accuracy() <= self._max_drop + _ROUNDING
        return Verdict(new, current, passes, threshold.state())

    def _predictions(self, learner: Learner) -> Sequence[Prediction]:
        return learner.model.predict_learn(
            learner.estimator, self._texts, [None] * len(self._texts)
        )

    def _scores(self, predictions: Sequence[Prediction]) -> Scores:
        scores = Scores()
        for label, prediction in zip(self._labels, predictions, strict=True):
            scores.add(label, prediction)
        return scores
