"""What a replica has learned from its own parts, and the sum that it answers with."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from streamborn._errors import RecordError, SettingsError
from streamborn.plugins import State
from streamborn.plugins.registry import name_of
from streamborn.runtime.job import Job
from streamborn.runtime.resume import first_model
from streamborn.runtime.steps import Outcome, isolated, predicting
from streamborn.storage.atomic import stamp, write_atomically
from streamborn.storage.learner import Learner, refuse_changes, settings_of
from streamborn.storage.model_file import read_model, read_stored, write_model
from streamborn.storage.shards import ShardFolder, has_shards, read_json
from streamborn.storage.state_folder import StateFolder
from streamborn.storage.sums import tree_sum, why_no_parts


def model_for_replicas(job: Job) -> Learner:
    """Give the model that all shards are added to, or refuse a job that replicas cannot run."""
    path, learns = job.state.path.expanduser(), job.learning.enabled
    if StateFolder(path).last().model_number:
        raise SettingsError(
            f"{path} belongs to a single job. Give the replicas a new state folder, and this one "
            "as learning.start_from."
        )
    if has_shards(path):
        charter = ShardFolder(path).charter()
        refuse_changes("learning", {"enabled": charter.learns}, {"enabled": learns})
        refuse_changes("fields", charter.fields if learns else {}, job.fields.meaning())
    if not learns:
        return Learner.new({}) if job.learning.follow else first_model(job)

    stored = read_model(ShardFolder(path).base_path).learner if has_shards(path) else None
    learner = stored.adjusted(job.model) if stored else first_model(job)
    if reason := why_no_parts(learner):
        raise SettingsError(
            f"replicas can only learn a model whose shards add up, as a plain `born` does, but "
            f"{reason}. With learning.enabled = false they can serve any type."
        )
    return learner


class Shard:
    """One part's position and, if the job learns, its counts."""

    def __init__(self, job: Job, path: Path, base: Learner) -> None:
        self._path, self._type = path, name_of(job.source)
        self._model = base.model if job.learning.enabled else None
        self._load()

    def _load(self) -> None:
        self._stamp = stamp(self._path)
        self.learner: Learner | None = None
        saved: dict[str, Any] = {"start": None, "end": None, "records": 0}
        if self._model and self._stamp:
            self.learner = read_model(self._path).learner.adjusted(settings_of(self._model))
            [saved] = self.learner.ranges
        elif self._model:
            self.learner = Learner(self._model, self._model.build())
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
        if self.learner:
            self.learner.ranges = [range_]
            self._stamp = write_model(self._path, self.learner)
        else:
            self._stamp = write_atomically(self._path, json.dumps(range_).encode())
        self._saved = self.position


class Shards:
    def __init__(self, job: Job, folder: ShardFolder, base: Learner) -> None:
        self._job, self._folder, self._base = job, folder, base
        self.own: dict[str, Shard] = {}
        self.total = Learner(base.model, base.estimator)
        self.current_part = ""
        self._others: dict[Path, Any] | None = None  # the stamps of the files in the total
        self._predict = predicting(self.total, job.learning.enabled, job.answers.explain)

    def keep(self, parts: Collection[str]) -> None:
        """Load those that are new, and drop the others with all that they have not saved."""
        self.own = {
            part: self.own.get(part) or Shard(self._job, self._path_of(part), self._base)
            for part in sorted(parts)
        }
        self.add_up(even_if_unchanged=True)

    def add_up(self, even_if_unchanged: bool) -> None:
        """Make the total anew, from the shards in memory and the other replicas' files."""
        if not self._job.learning.enabled:
            return
        own = set(map(self._path_of, self.own))
        others = {path: stamp(path) for path in self._folder.model_paths() if path not in own}
        if even_if_unchanged or others != self._others:
            model = self._base.model
            states: list[State] = [read_stored(path).state for path in others]
            states += [model.dump(s.learner.estimator) for s in self.own.values() if s.learner]
            self.total.estimator, self._others = model.restore(tree_sum(states, model.add)), others

    def step(self, texts: Sequence[str], labels: Sequence[str | None]) -> Sequence[Outcome] | None:
        """Only the shard may refuse a document, so that it depends on nothing but its part."""
        if learner := self.own[self.current_part].learner:
            learner.model.learn(learner.estimator, texts, labels)
        try:
            return self._predict(texts, labels)
        except RecordError:
            return isolated(self._predict, texts, [None] * len(texts))

    def _path_of(self, part: str) -> Path:
        return self._folder.shard_path(part, self._job.learning.enabled)
