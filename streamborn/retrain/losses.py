"""What a rebuild could not learn again. It stops for that, unless it is told to go on."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from streamborn._errors import StreambornError
from streamborn.documents.document import Document, Kind, Outcome, content_id, content_ids
from streamborn.documents.stage import Stage
from streamborn.models.loading import load_model
from streamborn.models.settings import settings_of
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability
from streamborn.plugins.registry import name_of
from streamborn.retrain.fresh_model import Fresh
from streamborn.runtime.history import open_history, recognizers
from streamborn.runtime.pipeline import Pipeline
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import Checkpoint, Positions, Tally

_log = logging.getLogger(__name__)


def stop_for(losses: Sequence[str], force: bool) -> None:
    if losses and not force:
        raise StreambornError(
            "the rebuild would lose what the model has learned, so nothing was changed.\n"
            + "".join(f"{each}\n" for each in losses)
            + "To rebuild without that, run `streamborn retrain JOB --from-scratch --force`."
        )
    for each in losses:
        _log.warning(each)


def count_in_sources(
    job: Job, model: TrainedModel, end: Positions, is_bounded: bool, stage: Stage | None = None
) -> Tally:
    """Count what the sources still have of all before `end` or, if not bounded, in all."""
    learner = model.learner
    pipeline = Pipeline(
        job.fields, stage=stage, multi_label=learner.multi_label, rules=learner.class_rules()
    )
    with ExitStack() as opened:
        for feed in open_history(job, {}, end, opened, is_bounded).values():
            while feed.is_live:
                feed.send(feed.read(pipeline.batch_limit()), pipeline, lambda outcomes: None)
    return pipeline.stats.tally()


class IdSearch(Stage):
    """Notes which of some ids the sources have, and which of them with a label."""

    def __init__(self, ids: Collection[str], aliases: Mapping[str, str | None]) -> None:
        self.found: dict[str, str] = {}  # each with the name under which it is to be listed
        self._aliases = aliases
        self.labelled: set[str] = set()
        self._ids = set(ids)

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        for each in documents:
            for id_ in self._ids.intersection([str(each.id), *content_ids(each, self._aliases)]):
                self.found[id_] = id_
                if id_ == each.id and not each.has_id:
                    self.found[id_] = content_id(each, None)
                if each.label:
                    self.labelled.add(id_)
        return super().process(documents, kind)


def missing_from_sources(job: Job, read: Tally, found: Tally, excused: int) -> list[str]:
    """So many records are `excused`, since they were forgotten and may have been deleted too."""
    losses = []
    labels = read.labels - found.labels
    if labels > excused:
        losses.append(
            f"The sources no longer have {labels:,} of the {read.labels:,} labels that the job has "
            "read. A file may be gone, or have been rotated out of the source's path, which a glob "
            'would mend. A topic may have dropped them, or have the start "latest".'
        )
    documents = read.source_records - found.source_records
    if job.labels and documents > excused:
        losses.append(
            f"The source no longer has {documents:,} of the {read.source_records:,} documents that "
            "the job has read, so their late labels cannot be learned."
        )
    return losses


def missing_from_model(fresh: Fresh, current: TrainedModel | None, last: Checkpoint) -> list[str]:
    """List what only the current model has."""
    losses = []
    if last.http_labels:
        losses.append(
            f"Up to {last.http_labels:,} labels from HTTP or a pipe expired before the upgrade."
        )
    if fresh.why_no_start and not last.has_left_start:
        count = _learned_elsewhere(Path(last.start_from or "").expanduser(), fresh)
        if count != 0:
            what = "whatever it had learned" if count is None else f"its {count:,} documents"
            losses.append(
                f"The job began with the model {last.start_from}, and {fresh.why_no_start}. So the "
                f"new model would lack {what}, unless those have been posted as labels too."
            )
    has_edits = current and current.learner.class_rules().aliases
    if has_edits and not fresh.model.can(Capability.EDIT_CLASSES):
        new_type = name_of(fresh.model.plugin)
        losses.append(f"A model of type {new_type!r} cannot take over the edits of the classes.")
    return losses


def _learned_elsewhere(path: Path, fresh: Fresh) -> int | None:
    """Count the documents of a model that are neither class names nor in the job's source."""
    try:
        start = load_model(path)
    except (StreambornError, OSError):
        return None
    if not start.can(Capability.DESCRIBE):
        return None
    job = fresh.job
    count = start.learner.describe().documents - len(settings_of(start.plugin).get("classes", ()))
    end = {position_key("source", job.source): start.ranges.position_in(job.source)}
    if recognizers(job, [end]):
        count -= count_in_sources(job, fresh.model, end, is_bounded=True).inline_labels
    return max(count, 0)
