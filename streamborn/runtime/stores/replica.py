"""The state of one of several replicas, which share out a job's source and share its folder."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import filelock

from streamborn._errors import SettingsError
from streamborn.answers.classifier import Classifier
from streamborn.models.loading import load_model
from streamborn.models.merging import why_no_parts
from streamborn.models.settings import choose_model, refuse_changes
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Member, Message, Reader, Source, Trouble
from streamborn.runtime.stores.base import Store
from streamborn.runtime.stores.resume import first_model
from streamborn.runtime.stores.shards import Shards
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import ScorerState
from streamborn.state.folder import StateFolder
from streamborn.state.shards import ReplicaManifest, ShardFolder, has_shards

_log = logging.getLogger(__name__)


class ReplicaStore(Store):
    """Saves each part's shard, with that part's position, in a file of its own."""

    is_new_run = False  # its sinks are never cut back

    def __init__(self, job: Job, opened: ExitStack) -> None:
        self.job, base = resume_replica(job)
        self.positions = {}
        self.classifier = Classifier(
            base, job.answers, learns=job.learning.enabled, saved=ScorerState()
        )
        self._folder = ShardFolder(job.state.path.expanduser())
        self._opened = opened
        self._shards = Shards(self.job, self._folder, self.classifier)
        _claim_sink_files(job, opened)

    def stage(self) -> Shards:
        return self._shards

    def open(self, role: str) -> Reader:
        job = self.job
        folder = self._folder
        base = self.classifier.model
        member = self._opened.enter_context(closing(job.source.join_group()))
        if not has_shards(folder.path):
            # Go on from where the first model had got to, and fix once what "latest" means.
            learns = job.learning.enabled
            start = base.ranges.position_in(job.source) if learns else None
            with closing(job.source.open(start)) as reader:
                manifest = ReplicaManifest(job.fields.meaning(), learns, reader.position())
            folder.settle(manifest, base.to_file())
            resume_replica(job)  # refuses the job if another replica was first, with other settings
        folder.tidy()
        self._reader = _PartsReader(job.source, member, self._shards, folder.manifest().start)
        return self._reader

    def save(self, positions: dict[str, Any]) -> dict[str, Any]:
        self._reader.follow_group()  # so that no shard is saved that is no longer this replica's
        self._shards.share_familiarity()
        for shard in self._shards.by_part.values():
            self._reader.has_jumped |= shard.catch_up_with_file()
            shard.save()
        self._reader.is_sum_stale = True
        return {position_key("source", self.job.source): self._reader.position_of_shards()}

    def model_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._folder.model_paths())


class _PartsReader(Reader):
    """Reads the parts that the group has given this replica, each from where its shard stands."""

    def __init__(self, source: Source, member: Member, shards: Shards, start: Any) -> None:
        self._source = source
        self._member = member
        self._shards = shards
        self._start = start
        self._reader: Reader | None = None
        self.has_jumped = self.is_sum_stale = False  # both are set by a checkpoint

    def follow_group(self) -> None:
        parts = self._member.parts()
        if parts != self._shards.by_part.keys():
            self.position()
            self._shards.keep(parts)
            self.has_jumped = True
            _log.info("This replica now reads %s.", ", ".join(sorted(parts)) or "nothing")

    def read(self, limit: int, timeout: float) -> Sequence[Message]:
        self.follow_group()
        if self.has_jumped or self.is_sum_stale:
            self._shards.add_up(even_if_unchanged=self.has_jumped)
        if self.has_jumped:
            self._reopen()
        self.has_jumped = self.is_sum_stale = False
        if not self._reader:
            time.sleep(timeout)
            return []
        messages = [m if m.part else _with_part(m) for m in self._reader.read(limit, timeout) or ()]
        for part, count in Counter(each.part for each in messages).items():
            self._shards.by_part[part].records += count
        return messages

    def position(self) -> Any:
        """Also update each shard's own position, unless one has jumped past the reader."""
        if self._reader and not self.has_jumped:
            position = self._reader.position()
            for part, shard in self._shards.by_part.items():
                shard.position = self._member.position_of(part, position)
        return self.position_of_shards()

    def position_of_shards(self) -> Any:
        positions = [each.position for each in self._shards.by_part.values() if each.position]
        return self._source.joined([self._start, *positions])

    def commit(self, position: Any) -> None:
        self._member.commit(position)

    def wake(self) -> None:
        reader = self._reader
        if reader:
            reader.wake()

    def lag(self) -> int | None:
        return self._reader.lag() if self._reader else 0

    def silence(self) -> float | None:
        return self._member.silence()

    def trouble(self) -> Trouble | None:
        reader = self._reader
        return reader.trouble() if reader else None

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    def _reopen(self) -> None:
        self.close()
        shards = self._shards.by_part
        if shards:
            self._reader = self._member.open(list(shards), self.position_of_shards())
            self.has_jumped = False
            self.position()
            for shard in shards.values():
                shard.start = shard.start or shard.position


def _with_part(message: Message) -> Message:
    """A `Member` may name a message's part only in its origin."""
    return message._replace(part=message.origin.rpartition(":")[0])


def resume_replica(job: Job) -> tuple[Job, TrainedModel]:
    """Settle a job's fields, and give the model that all shards are added to, or refuse the job."""
    folder = ShardFolder(job.state.path.expanduser())
    learns = job.learning.enabled
    if StateFolder(folder.path).last().model_number:
        raise SettingsError(
            f"{folder.path} belongs to a single job. Give the replicas a new state folder, and "
            "this one as learning.start_from."
        )
    manifest = folder.manifest() if has_shards(folder.path) else None
    if manifest:
        refuse_changes("learning", {"enabled": manifest.learns}, {"enabled": learns})
    if manifest and learns:
        first = load_model(folder.base_path)
        base = first.adjusted(job.model)
        refuse_changes(
            "model", {"classes": first.saved_settings().get("classes")}, base.saved_settings()
        )
    else:
        base = TrainedModel.new(choose_model({})) if job.learning.follow else first_model(job)
    if job.learning.start_from:
        job = job.with_defaults(base.fields)
    if learns:
        refuse_changes("fields", manifest.fields if manifest else {}, job.fields.meaning())
        base.teach_from(job.fields)
        reason = why_no_parts(base)
        if reason:
            raise SettingsError(
                f"replicas can only learn a model that can be merged, as a plain `born` can, but "
                f"{reason}. With learning.enabled = false they can serve any type."
            )
    return job, base


def _claim_sink_files(job: Job, opened: ExitStack) -> None:
    for role, sink in job.sinks().items():
        for file in sink.local_files():
            if file.exists() and not file.is_file():
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock = filelock.FileLock(file.with_name(f".{file.name}.lock"))
                opened.enter_context(lock.acquire(timeout=0))
            except filelock.Timeout:
                raise SettingsError(
                    f"another replica writes {file}. Give each its own path in [{role}], as with "
                    "${HOSTNAME}, or use a topic."
                ) from None
