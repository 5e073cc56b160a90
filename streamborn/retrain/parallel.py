"""Teaches a candidate on a Dask cluster: workers learn pieces, and their counts add in a tree."""

import logging
from collections.abc import Collection
from contextlib import closing
from functools import partial
from operator import getitem
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from streamborn._errors import StreambornError
from streamborn.plugins import Sink, Source, Splits, Writer
from streamborn.plugins.registry import name_of, resolve
from streamborn.retrain.candidate import Candidate
from streamborn.retrain.lessons import Rejects
from streamborn.retrain.pieces import Assignment, learn_piece
from streamborn.runtime.job import Job
from streamborn.runtime.pipeline import Pipeline, batches_of
from streamborn.runtime.spellings import Spellings
from streamborn.runtime.tally import Watcher
from streamborn.storage.sums import tree_sum, why_no_parts

if TYPE_CHECKING:
    from streamborn.retrain.cluster import Cluster

_log = logging.getLogger(__name__)


def why_not_parallel(job: Job, candidate: Candidate) -> str | None:
    if reason := why_no_parts(candidate.learner):
        return f"the model cannot merge: {reason}"
    if job.keeps_documents():
        return "a job that keeps documents, for [labels] or dedupe, needs them in one place"
    if type(job.source).split is Source.split:
        return f"a source of type {name_of(job.source)!r} cannot be split"
    return None


def teach_on(
    cluster: "Cluster",
    splits: Splits,
    job: Job,
    candidate: Candidate,
    rejects: Rejects,
    forgotten: Collection[str],
    watch: Watcher,
) -> None:
    candidate.note_span(splits.span)
    if not splits.pieces:
        return
    learner, writer = candidate.learner, rejects.writer or resolve(Sink, "stderr").open(None)
    model, is_proven = learner.model, bool(job.rejects or candidate.base.accepted)
    assignment = Assignment(job.source, job.fields, model, forgotten, is_proven)
    total, reports = _submit(cluster.client, assignment, splits)

    for done, piece in enumerate(splits.pieces, 1):  # in the order of one reader's rejects
        report = cluster.result(reports.pop(0))
        for level, notice in report.notices:
            _log.log(level, notice)
        rejects.wait_for_room()
        if report.rejects is None:
            _find_rejects_again(assignment, piece, rejects, writer)
        elif report.rejects:
            writer.write(report.rejects)
        candidate.tally.add(report.tally)
        candidate.inputs.add(report.inputs)
        watch(candidate.tally, done / len(splits.pieces))

    spellings = Spellings(learner.labels())
    state, before = cluster.result(total), model.dump(learner.estimator)
    is_empty = not any(array.size for array in before.arrays.values())
    learner.estimator = model.restore(state if is_empty else model.add(before, state))
    spellings.note(learner.labels())
    spellings.warn()
    if reason := model.why_no_sum(learner.estimator):
        raise StreambornError(f"the workers' sum is not what one process would learn: {reason}")


def _find_rejects_again(
    assignment: Assignment, piece: Any, rejects: Rejects, writer: Writer
) -> None:
    """They were too many to be held, so read the piece here, and learn nothing."""
    source = assignment.source
    pipeline = Pipeline(assignment.fields, lambda *batch: None, rejects=writer)
    with closing(source.open_piece(piece)) as reader:
        for messages in batches_of(reader):
            rejects.wait_for_room()
            pipeline.handle(messages, source.codec)


def _submit(client: Any, assignment: Assignment, splits: Splits) -> tuple[Any, list[Any]]:
    """Keep only the futures that are needed, so that the cluster frees each term once added."""
    states, reports = [], []
    for number, piece in enumerate(splits.pieces):
        task = partial(learn_piece, assignment, piece)
        both = client.submit(task, key=f"learn-{uuid4().hex}", priority=-number)
        states.append(client.submit(getitem, both, 0))
        reports.append(client.submit(getitem, both, 1))
        assignment = assignment._replace(fields_are_proven=True)  # the first piece will tell
    return tree_sum(states, lambda *pair: client.submit(assignment.model.add, *pair)), reports
