"""Scores models on the validation file, to keep a worse one from being promoted."""

import logging
from dataclasses import replace
from typing import NamedTuple

from streamborn._errors import SettingsError
from streamborn.answers.classifier import Classifier
from streamborn.answers.scores import Scores
from streamborn.documents.document import Parsed, results_in
from streamborn.documents.labels import classes_of
from streamborn.models.evidence import Evidence
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Learner, Source
from streamborn.runtime.collector import Collector
from streamborn.runtime.inputs import files_of
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.sources import Backlog, Feed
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

    def __init__(self, job: Job, validation: Source, learner: Learner) -> None:
        self._fields = job.fields
        self._max_drop = job.retrain.max_drop
        shared = files_of([validation]) & files_of([job.source])
        if shared:
            raise SettingsError(
                f"retrain.validation: {min(shared)} is also in [source], so it would be learned"
            )
        collector = Collector()
        pipeline = Pipeline(
            job.fields,
            stage=collector,
            multi_label=learner.multi_label,
            reads_mail=learner.reads_mail(),
        )
        validation = job.fields.prepared(validation)
        feed = Feed(Backlog(validation, None), validation.codec)
        for _ in feed.drain(pipeline, write=lambda outcomes: None):
            pass
        self._documents = collector.documents
        if not self._documents:
            cause = pipeline.parser().missing_fields(with_label=True)
            hint = f": {cause}" if cause else ""
            raise SettingsError(f"retrain.validation has no labelled document{hint}")
        unused = pipeline.stats.read - len(self._documents)
        if unused:
            _log.warning("%d validation records are unlabelled or bad, and do not count.", unused)

    def judge(self, candidate: TrainedModel, current: Scores | None) -> Verdict:
        classes = set(candidate.learner.labels())
        names = {name for each in self._documents for name in classes_of(each.label)}
        if classes and classes.isdisjoint(map(candidate.learner.class_rules().renamed, names)):
            _log.warning(
                "No label of the validation file is a class, so it cannot show a worse model."
            )
        new, evidence = self.score(candidate)
        passes = not current or current.accuracy() - new.accuracy() <= self._max_drop + _ROUNDING
        return Verdict(new, current, passes, evidence)

    def score(self, model: TrainedModel) -> tuple[Scores, Evidence]:
        """A label that may be no class of the model does not count."""
        classifier = Classifier(replace(model, evidence=None), learns=False, gathers_all=True)
        documents: list[Parsed] = list(self._documents)
        scores = Scores(model.learner.multi_label)
        for result in results_in(Pipeline(self._fields, classifier).process_parsed(documents)):
            if result.prediction and result.document.label:
                scores.add(result.document.label, result.prediction)
        return scores, classifier.scorer.policy.evidence()
