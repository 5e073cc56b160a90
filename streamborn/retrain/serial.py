"""Teaches a candidate in this process."""

import time

from streamborn.retrain.candidate import Candidate
from streamborn.retrain.lessons import Rejects, without
from streamborn.runtime.feeds import Feeds
from streamborn.runtime.job import Job
from streamborn.runtime.joining import Joiner
from streamborn.runtime.judge import Judge
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.status import Status
from streamborn.runtime.steps import learning, predicting
from streamborn.runtime.tally import Watcher
from streamborn.runtime.turns import Turns
from streamborn.storage.ledger import Ledger

_MOST_TIME_IN_CHECKPOINTS = 0.05  # they only shorten a rerun, and no line waits for them


def teach_here(
    job: Job,
    candidate: Candidate,
    feeds: Feeds,
    rejects: Rejects,
    ledger: Ledger | None,
    watch: Watcher,
) -> None:
    learner, judge, status = candidate.learner, Judge(), Status(candidate.tally)
    judge.tally, status.read_at_checkpoint = candidate.tally, candidate.tally.read
    candidate.note_start(feeds.positions()[candidate.source_key])

    joiner = None
    if ledger and job.keeps_documents():
        if candidate.from_scratch:
            ledger.clear()
        joiner = Joiner(job, learner, ledger, judge, candidate.learned)
    pipeline = Pipeline(
        job.fields,
        predicting(learner, learn=True) if joiner else learning(learner),  # the ledger keeps those
        rejects=rejects.writer,
        judge=judge,
        route=joiner.documents if joiner else without(ledger.all_forgotten() if ledger else ()),
        fields_are_proven=candidate.base.accepted + candidate.tally.accepted > 0,
        known_labels=learner.labels(),
    )
    feeds.on_read = candidate.inputs.note
    turns = Turns(job, feeds, pipeline, joiner, status)
    while feeds.live:
        rejects.wait_for_room()
        turns.take()
        watch(candidate.tally, feeds.progress())
        # The ledger's changes can be committed only with the promotion.
        if not joiner and candidate.tally.accepted and feeds.live and _is_due(job, status):
            started = time.monotonic()
            candidate.positions |= rejects.flush() | feeds.positions()
            candidate.save(with_model=True)
            status.note_checkpoint(started, 0)
    candidate.positions |= feeds.positions()
    if candidate.tally.accepted:
        pipeline.give_warnings(with_label=job.expects_inline_labels())
    else:
        pipeline.handle([], job.source.codec)  # lets go of the rejects that it held back


def _is_due(job: Job, status: Status) -> bool:
    worked = time.monotonic() - status.checkpoint_time
    is_cheap = status.checkpoint_pause <= _MOST_TIME_IN_CHECKPOINTS * worked
    return is_cheap and status.is_checkpoint_due(job.state)
