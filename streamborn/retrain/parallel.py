"""Teaches a candidate on a Dask cluster: workers learn pieces, and their counts add in a tree."""

import logging
from contextlib import ExitStack
from operator import getitem
from typing import TYPE_CHECKING, Any

from streamborn._errors import StreambornError
from streamborn.answers.label_checks import LabelVariants
from streamborn.answers.stats import Watcher
from streamborn.models.merging import tree_sum, why_no_parts, why_no_sum, without_names
from streamborn.plugins import Source, Splits
from streamborn.plugins.registry import name_of
from streamborn.retrain.pieces import Assignment, learn_piece, read_piece
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.sinks import JobSinks
from streamborn.runtime.stores.candidate import CandidateStore

if TYPE_CHECKING:
    from streamborn.retrain.cluster import Cluster

_log = logging.getLogger(__name__)


def why_not_parallel(candidate: CandidateStore) -> str | None:
    reason = why_no_parts(candidate.classifier.model)
    if reason:
        return f"the model cannot merge: {reason}"
    if candidate.job.keeps_documents():
        return "a job that keeps documents, for [labels] or dedupe, needs them in one place"
    source = candidate.job.source
    if type(source).split is Source.split:
        return f"a source of type {name_of(source)!r} cannot be split"
    return None


def teach_on(
    cluster: "Cluster", splits: Splits, candidate: CandidateStore, watch: Watcher, opened: ExitStack
) -> dict[str, Any]:
    """Return the positions that the source and the rejects have reached."""
    job = candidate.job
    model = candidate.classifier.model
    stats = candidate.classifier.stats
    sinks = JobSinks(job, None, candidate.positions, opened)
    if candidate.is_new_run:
        candidate.start = splits.span.start
        candidate.save(sinks.flush())  # so that a rerun cuts the rejects back to here
    if not splits.pieces:
        return sinks.flush() | {candidate.source_key: splits.span.end}
    variants = LabelVariants(model.learner.labels())
    assignment = Assignment(
        job.source,
        job.fields,
        without_names(model.plugin),
        model.learner.class_rules(),
        model.learner.feature_version(),
        candidate.forgotten,
        holds_rejects=not (job.rejects or candidate.has_accepted),
    )
    total, reports = _submit(cluster, assignment, splits)

    for done, piece in enumerate(splits.pieces, 1):  # in the order of one reader's rejects
        report = cluster.result(reports.pop(0))
        for level, notice in report.notices:
            _log.log(level, notice)
        sinks.wait_for_room()
        if report.rejects is None:  # they were too many to be held, so find them again
            again = assignment._replace(holds_rejects=False)
            pipeline = Pipeline(job.fields, rules=assignment.rules)
            for _ in read_piece(again, piece, pipeline, sinks.write):
                sinks.wait_for_room()
        else:
            sinks.write(report.rejects)
        stats.add(report.stats)
        candidate.inputs.add(report.inputs)
        watch(stats, done / len(splits.pieces))

    state = cluster.result(total)
    before = model.learner.dump()
    if any(array.size for array in before.arrays.values()) or model.learner.labels():
        state = model.plugin.add(before, state)
    model.replace_estimator(model.plugin.restore(state))
    variants.note_classes(model.learner.labels(), stats.labelled)
    variants.warn()
    reason = why_no_sum(model)
    if reason:
        raise StreambornError(f"the workers' sum is not what one process would learn: {reason}")
    return sinks.flush() | {candidate.source_key: splits.span.end}


def _submit(cluster: "Cluster", assignment: Assignment, splits: Splits) -> tuple[Any, list[Any]]:
    """Keep only the futures that are needed, so that the cluster frees each term once added."""
    client = cluster.client
    states = []
    reports = []
    for number, piece in enumerate(splits.pieces):
        both = cluster.submit(learn_piece, assignment, piece, priority=-number)
        states.append(client.submit(getitem, both, 0))
        reports.append(client.submit(getitem, both, 1))
        assignment = assignment._replace(holds_rejects=False)  # the first piece will tell
    return tree_sum(states, lambda *pair: client.submit(assignment.plugin.add, *pair)), reports
