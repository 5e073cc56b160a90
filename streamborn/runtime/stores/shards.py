"""What a replica has learned from its own parts, and the sum that it answers with."""

import json
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from streamborn.answers.classifier import Classifier
from streamborn.answers.details import LineDetails
from streamborn.documents.document import (
    Document,
    Kind,
    Outcome,
    Reject,
    around_rejects,
    results_in,
)
from streamborn.documents.stage import Stage
from streamborn.models.loading import load_model
from streamborn.models.merging import tree_sum, without_names
from streamborn.models.ranges import LearnedRanges
from streamborn.models.settings import settings_of
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Model
from streamborn.plugins.registry import name_of
from streamborn.settings.job import Job
from streamborn.state.atomic import stamp, write_atomically
from streamborn.state.model_file import read_model, write_model
from streamborn.state.permissions import mode_for_writers
from streamborn.state.shards import ShardFolder, read_json


class Shard:
    """One part's position and, if the job learns, its counts."""

    def __init__(self, job: Job, path: Path, plugin: Model) -> None:
        self._path = path
        self._type = name_of(job.source)
        self._plugin = without_names(plugin) if job.learning.enabled else None
        self._load()

    def _load(self) -> None:
        self._stamp = stamp(self._path)
        self.classifier: Classifier | None = None
        saved: dict[str, Any] = {"start": None, "end": None, "records": 0}
        if self._plugin and self._stamp:
            model = load_model(self._path).adjusted(settings_of(self._plugin))
            self.classifier = Classifier(model)
            [saved] = model.ranges.ranges
        elif self._plugin:
            self.classifier = Classifier(TrainedModel.new(self._plugin))
        elif self._stamp:
            saved = read_json(self._path, saved)
        self.start = saved["start"]
        self.position = saved["end"]
        self.records = saved["records"]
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
            self.classifier.model.ranges = LearnedRanges([range_])
            self._stamp = write_model(self._path, self.classifier.model.to_file(), mode=mode)
        else:
            self._stamp = write_atomically(self._path, json.dumps(range_).encode(), mode=mode)
        self._saved = self.position


class Shards(Stage):
    """Has each document learned by its part's shard, and answered and learned by the sum."""

    def __init__(self, job: Job, folder: ShardFolder, total: Classifier) -> None:
        self.by_part: dict[str, Shard] = {}
        self._job = job
        self._folder = folder
        self._total = total
        self._others: dict[Path, Any] | None = None  # the stamps of the files in the sum

    def keep(self, parts: Collection[str]) -> None:
        """Load those that are new, and drop the others with all that they have not saved."""
        plugin = self._total.model.plugin
        self.by_part = {
            part: self.by_part.get(part) or Shard(self._job, self._path_of(part), plugin)
            for part in sorted(parts)
        }

    def add_up(self, even_if_unchanged: bool) -> None:
        """Make the sum anew, from the shards in memory and the other replicas' files."""
        total = self._total
        own = set(map(self._path_of, self.by_part))
        others = {path: stamp(path) for path in self._folder.model_paths() if path not in own}
        if not (total.learns and (even_if_unchanged or others != self._others)):
            return
        self.share_familiarity()
        states = [read_model(path).state for path in others]
        states += [s.classifier.learner.dump() for s in self.by_part.values() if s.classifier]
        plugin = total.model.plugin
        total.model.replace_estimator(plugin.restore(tree_sum(states, plugin.add)))
        total.details = LineDetails(total.model, total.answers)
        self._others = others
        for shard in self.by_part.values():
            if shard.classifier and not shard.classifier.learner.labels():
                shard.classifier.learner.use_feature_version(total.learner.feature_version())

    def share_familiarity(self) -> None:
        """The shards carry what is familiar to the sum, since their own counts know less."""
        for shard in self.by_part.values():
            if shard.classifier and self._total.learner.knows_the_familiar():
                shard.classifier.learner.take_familiarity(self._total.learner)

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        """Only the shard may refuse a document, so that it depends on nothing but its part."""
        total = self._total
        if not total.learns or kind is not Kind.DOCUMENT:
            return total.process(documents, kind)
        learned: list[Outcome] = []
        for part, run in groupby(documents, lambda each: each.message.part):
            shard = self.by_part[part].classifier
            assert shard
            learned += shard.learn(list(run))
        documents = [each.document for each in results_in(learned)]
        answers = total.classify(documents, learn=True)
        for n, answer in enumerate(answers):
            if isinstance(answer, Reject):
                [answers[n]] = total.classify([documents[n]], learn=False)
        return total.decide(around_rejects(learned, answers))

    def warn(self) -> None:
        self._total.warn()

    def _path_of(self, part: str) -> Path:
        return self._folder.shard_path(part, self._total.learns)
