"""What a replica has learned from its own parts, and the sum that it answers with."""

import json
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, cast

from streamborn.documents.document import (
    Document,
    Outcome,
    Reject,
    Result,
    accepted,
    around_rejects,
)
from streamborn.learning.classifier import Classifier
from streamborn.learning.details import LineDetails
from streamborn.learning.loading import read_classifier
from streamborn.learning.merging import tree_sum, without_names
from streamborn.learning.model_settings import settings_of
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.ranges import LearnedRanges
from streamborn.learning.scorer import PredictionScorer
from streamborn.plugins import Message, Model
from streamborn.plugins.registry import name_of
from streamborn.settings.job import Job
from streamborn.storage.atomic import stamp, write_atomically
from streamborn.storage.model_file import read_model, write_model
from streamborn.storage.permissions import mode_for_writers
from streamborn.storage.shards import ShardFolder, read_json


def part_of(message: Message) -> str:
    return message.origin.rpartition(":")[0]


class Shard:
    """One part's position and, if the job learns, its counts."""

    def __init__(self, job: Job, path: Path, model: Model) -> None:
        self._path, self._type = path, name_of(job.source)
        self._model = without_names(model) if job.learning.enabled else None
        self._load()

    def _load(self) -> None:
        self._stamp = stamp(self._path)
        self.classifier: Classifier | None = None
        saved: dict[str, Any] = {"start": None, "end": None, "records": 0}
        if self._model and self._stamp:
            self.classifier = read_classifier(self._path).adjusted(settings_of(self._model))
            [saved] = self.classifier.ranges
        elif self._model:
            self.classifier = Classifier(self._model, self._model.build())
        elif self._stamp:
            saved = read_json(self._path, saved)
        self.start, self.position, self.records = saved["start"], saved["end"], saved["records"]
        self._saved = self.position

    def catch_up_with_file(self) -> bool:
        """Take over what another replica has written, if that got further. Return whether so."""
        if stamp(self._path) == self._stamp:
            return False
        ours = dict(vars(self))
        self._load()
        if self.records > ours["records"]:
            return True
        vars(self).update(ours, _saved=None)  # a stale writer was here, so write it again
        return False

    def save(self) -> None:
        if self.position == self._saved:
            return
        range_ = {"type": self._type, "start": self.start, "end": self.position}
        range_["records"] = self.records
        mode = mode_for_writers(self._path.parent)
        if self.classifier:
            self.classifier.ranges = LearnedRanges([range_])
            self._stamp = write_model(self._path, self.classifier.to_file(), mode=mode)
        else:
            self._stamp = write_atomically(self._path, json.dumps(range_).encode(), mode=mode)
        self._saved = self.position


class ShardProcessor(ModelProcessor):
    """Has each document learned by its part's shard, and answered and learned by the sum."""

    def __init__(
        self, job: Job, folder: ShardFolder, base: Classifier, scorer: PredictionScorer
    ) -> None:
        super().__init__(base, scorer, learns=job.learning.enabled)
        self._job, self._folder = job, folder
        self.shards: dict[str, Shard] = {}
        self._others: dict[Path, Any] | None = None  # the stamps of the files in the sum

    def keep(self, parts: Collection[str]) -> None:
        """Load those that are new, and drop the others with all that they have not saved."""
        model = self.classifier.model
        self.shards = {
            part: self.shards.get(part) or Shard(self._job, self._path_of(part), model)
            for part in sorted(parts)
        }

    def add_up(self, even_if_unchanged: bool) -> None:
        """Make the sum anew, from the shards in memory and the other replicas' files."""
        own, model = set(map(self._path_of, self.shards)), self.classifier.model
        others = {path: stamp(path) for path in self._folder.model_paths() if path not in own}
        if self.learns and (even_if_unchanged or others != self._others):
            states = [read_model(path).state for path in others]
            states += [s.classifier.to_file().state for s in self.shards.values() if s.classifier]
            self.classifier.estimator = model.restore(tree_sum(states, model.add))
            self._others = others
            self.details = LineDetails(self.classifier, self.scorer.policy.answers)

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        """Only the shard may refuse a document, so that it depends on nothing but its part."""
        if not self.learns:
            return super().classify(documents)
        learned: list[Outcome] = []
        for part, run in groupby(documents, lambda each: part_of(each.message)):
            shard = self.shards.get(part)  # a request over HTTP has none, and no label
            own = list(run)
            learned += cast(Classifier, shard.classifier).learn(own) if shard else map(Result, own)
        documents = [each.document for each in accepted(learned)]
        answers = [
            self._predict_one(document, learn=False) if isinstance(outcome, Reject) else outcome
            for document, outcome in zip(documents, super().classify(documents), strict=True)
        ]
        return around_rejects(learned, answers)

    def _path_of(self, part: str) -> Path:
        return self._folder.shard_path(part, self.learns)
