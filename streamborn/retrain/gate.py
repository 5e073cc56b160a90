"""Scores models on the validation file, to keep a worse one from being promoted."""

import logging
from collections import deque
from typing import NamedTuple

from streamborn._errors import SettingsError
from streamborn.documents.document import Document, accepted
from streamborn.documents.labels import members
from streamborn.documents.parser import Parser
from streamborn.learning.abstention import Evidence
from streamborn.learning.classifier import Classifier
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.processor import DocumentCollector
from streamborn.learning.scores import Scores
from streamborn.plugins import Source
from streamborn.runtime.feeds import Backlog, Feed
from streamborn.runtime.inputs import files_of
from streamborn.runtime.pipeline import Pipeline
from streamborn.settings.job import Job

_ROUNDING = 1e-12
_log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    """How a candidate did beside the current model."""

    candidate: Scores
    current: Scores | None
    passes: bool
    evidence: Evidence  # for a follower that abstains, which sees no labels of its own


class Gate:
    """Holds the validation documents. It reads them before any learning, to fail early."""

    def __init__(self, job: Job, validation: Source, multi_label: bool) -> None:
        self._max_drop = job.retrain.max_drop
        if shared := files_of([validation]) & files_of([job.source]):
            raise SettingsError(
                f"retrain.validation: {min(shared)} is also in [source], so it would be learned"
            )
        parser, collector = Parser(job.fields, True, multi_label), DocumentCollector()
        pipeline = Pipeline(parser, collector, write=len, holds_rejects=False)  # writes nothing
        validation = job.fields.prepared(validation)
        reader = Backlog(validation, None)
        deque(pipeline.drain(Feed(reader, validation.codec)), maxlen=0)
        self._documents = collector.documents
        if not self._documents:
            cause = parser.missing_fields(with_label=True)
            hint = f": {cause}" if cause else ""
            raise SettingsError(f"retrain.validation has no labelled document{hint}")
        if unused := collector.stats.read - len(self._documents):
            _log.warning("%d validation records are unlabelled or bad, and do not count.", unused)

    def judge(self, candidate: Classifier, current: Scores | None) -> Verdict:
        if (known := set(candidate.labels())) and known.isdisjoint(
            candidate.present_name(name) for d in self._documents for name in members(d.label)
        ):
            _log.warning(
                "No label of the validation file is a class, so the gate can stop nothing."
            )
        new, evidence = self.score(candidate)
        passes = not current or current.accuracy() - new.accuracy() <= self._max_drop + _ROUNDING
        return Verdict(new, current, passes, evidence)

    def score(self, classifier: Classifier) -> tuple[Scores, Evidence]:
        scores, policy = Scores(), AnswerPolicy(gathers_all=True)
        admitted = classifier.admitted([*self._documents], learns=True)
        documents = [each for each in admitted if isinstance(each, Document)] or self._documents
        for result in accepted(classifier.predict(documents, False, policy.wanted())):
            if result.prediction and (label := result.document.label):
                scores.add(label, result.prediction)
                policy.observe([result.prediction], [label])
        return scores, policy.evidence()
