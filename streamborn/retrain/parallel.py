"""Teaches a candidate on a Dask cluster: workers learn pieces, and their counts add in a tree."""

import logging
from contextlib import ExitStack
from operator import getitem
from typing import TYPE_CHECKING, Any

from streamborn._errors import StreambornError
from streamborn.learning.merging import tree_sum, why_no_parts, without_names
from streamborn.learning.processor import Processor
from streamborn.learning.stats import Watcher
from streamborn.plugins import Source, Splits
from streamborn.plugins.registry import name_of
from streamborn.retrain.pieces import Assignment, learn_piece, read_piece
from streamborn.runtime.outputs import JobSinks
from streamborn.runtime.stores.candidate import CandidateStore

if TYPE_CHECKING:
    from streamborn.retrain.cluster import Cluster

_log = logging.getLogger(__name__)


def why_not_parallel(candidate: CandidateStore) -> str | None:
    if reason := why_no_parts(candidate.processor.classifier):
        return f"the model cannot merge: {reason}"
    if (core := candidate.processor.classifier.core) and core.is_selective:
        return "its classes are closed or were edited, which only one process keeps track of"
    if candidate.job.keeps_documents():
        return "a job that keeps documents, for [labels] or dedupe, needs them in one place"
    if type(source := candidate.job.source).split is Source.split:
        return f"a source of type {name_of(source)!r} cannot be split"
    return None


def teach_on(
    cluster: "Cluster", splits: Splits, candidate: CandidateStore, watch: Watcher, opened: ExitStack
) -> dict[str, Any]:
    """Return the positions that the source and the rejects have reached."""
    job, processor, classifier = candidate.job, candidate.processor, candidate.processor.classifier
    sinks = JobSinks(job, False, candidate.positions, opened)
    if candidate.is_new_run:
        candidate.start = splits.span.start
        candidate.save(sinks.flush())  # so that a rerun cuts the rejects back to here
    if not splits.pieces:
        return sinks.flush() | {candidate.source_key: splits.span.end}
    model, holds_rejects = classifier.model, not (job.rejects or candidate.has_accepted)
    assignment = Assignment(
        job.source, job.fields, without_names(model), candidate.forgotten, holds_rejects
    )
    total, reports = _submit(cluster, assignment, splits)

    for done, piece in enumerate(splits.pieces, 1):  # in the order of one reader's rejects
        report = cluster.result(reports.pop(0))
        for level, notice in report.notices:
            _log.log(level, notice)
        sinks.wait_for_room()
        if report.rejects is None:  # they were too many to be held, so find them again
            again = assignment._replace(holds_rejects=False)
            for _ in read_piece(again, piece, Processor(), sinks.write):
                sinks.wait_for_room()
        else:
            sinks.write(report.rejects)
        processor.stats.add(report.stats)
        candidate.inputs.add(report.inputs)
        watch(processor.stats, done / len(splits.pieces))

    state, before = cluster.result(total), classifier.to_file().state
    is_empty = not (any(array.size for array in before.arrays.values()) or classifier.labels())
    classifier.estimator = model.restore(state if is_empty else model.add(before, state))
    processor.variants.note(classifier.labels())
    processor.variants.warn()
    if reason := classifier.why_no_sum():
        raise StreambornError(f"the workers' sum is not what one process would learn: {reason}")
    return sinks.flush() | {candidate.source_key: splits.span.end}


def _submit(cluster: "Cluster", assignment: Assignment, splits: Splits) -> tuple[Any, list[Any]]:
    """Keep only the futures that are needed, so that the cluster frees each term once added."""
    client, states, reports = cluster.client, [], []
    for number, piece in enumerate(splits.pieces):
        both = cluster.submit(learn_piece, assignment, piece, priority=-number)
        states.append(client.submit(getitem, both, 0))
        reports.append(client.submit(getitem, both, 1))
        assignment = assignment._replace(holds_rejects=False)  # the first piece will tell
    return tree_sum(states, lambda *pair: client.submit(assignment.model.add, *pair)), reports
