"""Teaches a new model what a job has learned, from its sources and its kept labels, in one order.

It only reads the job's state folder, so the job may go on. It can follow again and again.
"""

import math
from contextlib import ExitStack

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.answers.stats import Watcher
from streamborn.documents.answers import Answers
from streamborn.documents.document import Kind, Parsed, Reject
from streamborn.documents.stage import Stage
from streamborn.labels.joiner import Joiner
from streamborn.labels.relearning import Interleaver, Lessons
from streamborn.models.trained import TrainedModel
from streamborn.runtime.diagnosis import Write
from streamborn.runtime.history import open_history, repeatable_sources
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.scheduler import JoinBackpressure, SourceScheduler
from streamborn.runtime.sources import Feed
from streamborn.runtime.stores.base import retention_of
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import Checkpoint, Positions, Tally
from streamborn.state.commands import Reach
from streamborn.state.folder import StateFolder
from streamborn.state.kept_labels import KeptLabels
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry


def _nowhere(*ignored: object) -> None:
    pass


class Replay:
    """It joins the sources' documents and labels in a `scratch` ledger, and never in the job's."""

    def __init__(
        self,
        job: Job,
        model: TrainedModel,
        folder: StateFolder,
        scratch: Ledger | None,
        reach: Reach,
        watch: Watcher = _nowhere,
        learned: int = 0,
    ) -> None:
        """The scratch ledger counts its labels from `learned` on."""
        self.classifier = Classifier(model, Answers(fair_labels=True))
        self.reach = reach
        self.refused: list[Reject] = []  # kept labels that the model does not take
        self._job = job
        self._folder = folder
        self._scratch = scratch
        self._watch = watch
        self._kept_pipeline = Pipeline(job.fields, self.classifier)
        self._since = retention_of(job).deadline()
        self._has_read_on = False
        self._joiner = None
        if scratch:
            self._joiner = Joiner(self.classifier, scratch, retention_of(job), learned)

    def follow(self, last: Checkpoint, kept: KeptLabels | None) -> None:
        """Learn what the job has learned up to this checkpoint, and no more."""
        with ExitStack() as opened:
            start = self.reach.positions
            expected = last.tally() - self.reach.tally if start else None
            end = last.source_positions()
            feeds = open_history(self._job, start, end, opened, expected=expected)
            self._learn(feeds, last, kept, end, _nowhere)  # the job has written those rejects

    def read_everything(self, last: Checkpoint, kept: KeptLabels | None, write: Write) -> None:
        """Learn all that the sources hold now, since they are no longer what the job has read."""
        self._has_read_on = True
        with ExitStack() as opened:
            end = last.source_positions()
            feeds = open_history(self._job, {}, end, opened, is_bounded=False)
            self._learn(feeds, last, kept, end, write)

    def _learn(
        self,
        feeds: dict[str, Feed],
        last: Checkpoint,
        kept: KeptLabels | None,
        end: Positions,
        write: Write,
    ) -> None:
        job = self._job
        classifier = self.classifier
        model = classifier.model
        reach = self.reach
        before = classifier.stats.tally()
        lessons = self._lessons(kept) if kept else None
        if lessons and reach.positions:
            lessons.take_back_outdated(model.learner, last.learned, self._from_sources)

        stage: Stage = self._joiner or classifier
        forgotten = frozenset(self._folder.forgotten_ids())
        needs_unlabelled = bool(job.labels) or self._has_read_on
        place = reach.tally.documents
        stage = Interleaver(
            stage, model.learner, lessons, forgotten, place, needs_unlabelled, self._has_read_on
        )
        inherited = model.ranges.recognizer(job.source)
        self._drain(feeds, Pipeline(job.fields, classifier, stage, recognizer=inherited), write)
        if lessons:
            lessons.teach_before(math.inf)

        found = classifier.stats.tally() - before
        tally = last.tally()
        if self._has_read_on:
            tally = reach.tally + found
            sources = job.sources()
            end = end | {position_key(r, sources[r]): f.reader.position() for r, f in feeds.items()}
        self.reach = Reach(end, tally, kept.last_sequence if kept else 0, reach.found + found)
        source_end = end.get(position_key("source", job.source))
        model.ranges.note(job.source, None, source_end, extends=bool(reach.positions))

    def _from_sources(self, ids: list[str]) -> list[Entry]:
        if not self._scratch:
            return []
        return [each for copies in self._scratch.newest_entries(ids).values() for each in copies]

    def _lessons(self, kept: KeptLabels) -> Lessons:
        after = self.reach.last_label
        fields = self._job.fields
        return Lessons(kept, after, kept.last_sequence, fields, self._teach_kept, self._since)

    def _teach_kept(self, documents: list[Parsed]) -> None:
        outcomes = self._kept_pipeline.process_parsed(documents, Kind.POSTED_LABEL)
        self.refused += [each for each in outcomes if type(each) is Reject]
        self._watch(self.classifier.stats, None)

    def _drain(self, feeds: dict[str, Feed], pipeline: Pipeline, write: Write) -> None:
        joiner = self._joiner
        scheduler = None
        if joiner and len(feeds) > 1:
            backpressure = JoinBackpressure(joiner.ledger, joiner.retention.documents)
            scheduler = SourceScheduler(feeds, backpressure)
        while any(each.is_live for each in feeds.values()):
            for role in (role for role, _ in scheduler.turns()) if scheduler else feeds:
                feed = feeds[role]
                feed.send(feed.read(pipeline.batch_limit()), pipeline, write)
                self._watch(pipeline.stats, feed.reader.progress())
            if joiner:
                joiner.ledger.expire(joiner.retention.documents, 0, has_deadline=False)

    def checkpoint_after(self, last: Checkpoint) -> Checkpoint:
        """Give the checkpoint with which the job goes on from the new model."""
        reach = self.reach
        checkpoint = replace(
            last.in_next_generation(),
            read=replace(reach.found, documents=reach.tally.documents),
            fields=self._job.fields.meaning(),
            start_from=self._job.learning.start_from and str(self._job.learning.start_from),
            http_labels=0,
            expired_labels=0,
        )
        if not self._has_read_on:
            return checkpoint
        return replace(
            checkpoint.with_source_positions(reach.positions),
            learned=self._joiner.learned if self._joiner else last.learned,
            scorer=replace(last.scorer, counted_up_to=None),
            refused=None,
            read_before=[],
        )

    def update(self, ledger: Ledger, last: Checkpoint) -> None:
        """Make the job's ledger agree with the new model, for the same commit."""
        ledger.note_rebuild()
        if self._has_read_on and self._scratch:
            ledger.adopt(self._scratch)
        elif self._has_lost(last.tally()):
            ledger.disown_all_but(self._scratch)

    def _has_lost(self, tally: Tally) -> bool:
        found = self.reach.found
        return found.labels < tally.labels or found.source_records < tally.source_records


def open_scratch(
    job: Job, last: Checkpoint, folder: StateFolder, opened: ExitStack
) -> Ledger | None:
    """Open a ledger in the rebuild's own folder, if the job joins anything that is read again."""
    if job.keeps_documents() and repeatable_sources(job, last.positions):
        return opened.enter_context(folder.ledger())
    return None
