"""Turning inputs down: rolling a version back, and skipping what was refused or rolled back."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn._errors import SettingsError
from streamborn.answers.classifier import Classifier
from streamborn.documents.document import Kind, Parsed, Reject
from streamborn.documents.fields import Fields
from streamborn.labels.relearning import Lessons
from streamborn.models.trained import TrainedModel
from streamborn.runtime.history import can_go_on
from streamborn.runtime.pipeline import Pipeline
from streamborn.settings.job import Job
from streamborn.state.checkpoint import Checkpoint, Refusal
from streamborn.state.folder import StateFolder
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry
from streamborn.state.model_file import ModelFile, read_model
from streamborn.state.versions import Version, Versions


def with_refusal(checkpoint: Checkpoint, reached: dict[str, Any], inputs: str) -> Checkpoint:
    """Note how far the refused inputs go, so that `skip` passes those and none that came later."""
    return replace(checkpoint, refused=Refusal(checkpoint.source_positions(), reached, inputs))


def _refusal_in(checkpoint: Checkpoint) -> Refusal | None:
    """It lapses once anything else has moved the positions."""
    refusal = checkpoint.refused
    return refusal if refusal and refusal.start == checkpoint.source_positions() else None


def skip(job: Job) -> str:
    """Mark the refused inputs as read, and name them."""
    folder = StateFolder(job.state.path.expanduser())
    _require_a_model(folder)
    with folder.locked():
        last = folder.last()
        refusal = _refusal_in(last)
        if not refusal:
            raise SettingsError("there is nothing to skip: no inputs were refused or rolled back")
        if not can_go_on(job, refusal.end):  # no retraining could, past a file that was corrected
            raise SettingsError("those inputs have changed since; retrain without --skip")
        Versions(folder).move_on(replace(last, refused=None).with_source_positions(refusal.end))
    return refusal.inputs


class RolledBack(NamedTuple):
    """The version that was returned to, and the one that it has become, if it had to catch up."""

    version: Version
    with_labels: int | None


def roll_back(
    folder: StateFolder, number: int | None, force: bool, settings: Mapping[str, Any]
) -> RolledBack:
    """Of the `settings` of the job's model, it needs those that a model file leaves out."""
    _require_a_model(folder)
    with folder.locked():
        versions = Versions(folder)
        last = folder.last()
        version = _chosen(versions, number)
        if version.holds_forgotten and not force:
            raise SettingsError(
                f"version {version.number} may hold documents that were forgotten since. Rebuild "
                "with `retrain --from-scratch`, or add --force and forget them again."
            )
        path = versions.path_of(version.number)
        file = read_model(path)  # refuses a damaged one
        then = _checkpoint_of(version, last)
        with folder.kept_labels() as (_, kept):
            last_label = kept.last_sequence if kept else 0
        if last_label and then.refused:
            then = replace(then, read_before=[*last.read_before, then.refused.end])
        if last_label <= version.last_label:
            versions.return_to(version, then)
            return RolledBack(version, None)
        model = TrainedModel.from_file(file, path).with_unsaved(settings)
        with folder.ledger() as ledger:
            catch_up = partial(_with_kept_labels, model, ledger, version, force)
            then = replace(then, learned=last.learned)  # the kept labels go by this count
            return RolledBack(version, versions.return_with(version, then, catch_up))


def _checkpoint_of(version: Version, last: Checkpoint) -> Checkpoint:
    """The sinks keep their present positions, so that nothing is cut from them."""
    then = replace(
        version.checkpoint,
        positions=last.positions,
        read=version.checkpoint.tally(),
        http_labels=last.http_labels,
        taken_back=last.taken_back,
        previous=None,
    )
    then = then.with_source_positions(version.checkpoint.source_positions())
    refusal = _refusal_in(last)
    reached = refusal.end if refusal else last.source_positions()
    return with_refusal(then, reached, f"all that was read after version {version.number}")


def _with_kept_labels(
    model: TrainedModel, ledger: Ledger, version: Version, force: bool
) -> ModelFile:
    """Teach a version's model the labels that were kept since, which no source would bring."""
    fields = model.fields or Fields()
    pipeline = Pipeline(fields, Classifier(model, predicts=False))

    def teach(documents: list[Parsed]) -> None:
        for outcome in pipeline.process_parsed(documents, Kind.POSTED_LABEL):
            if isinstance(outcome, Reject) and not force:
                raise SettingsError(
                    f"version {version.number} refuses a label that was kept since: "
                    f"{outcome.reason}. Add --force to return to it without such labels."
                )

    def from_sources(ids: list[str]) -> list[Entry]:
        """If the ledger's window has moved on, the first row of a kept label tells."""
        found = ledger.newest_entries(ids)
        entries = list(chain.from_iterable(found.values()))
        for rows in kept.histories([id_ for id_ in ids if id_ not in found]).values():
            entries += {row.entry.number: row.entry for row in reversed(rows)}.values()
        return [each for each in entries if (each.learned_at or 0) < learned]

    learned = version.checkpoint.learned
    kept = ledger.kept_labels
    lessons = Lessons(kept, version.last_label, kept.last_sequence, fields, teach)
    lessons.take_back_outdated(model.learner, learned, from_sources)
    lessons.teach_before(math.inf)
    return model.to_file()


def _chosen(versions: Versions, number: int | None) -> Version:
    current = versions.current()
    earlier = {each.number: each for each in versions.kept() if each != current}
    if current and number == current.number:
        raise SettingsError(f"version {number} is the current one")
    if not earlier:
        raise SettingsError("there is no earlier version to return to; `retrain` makes them")
    if number is not None and number not in earlier:
        raise SettingsError(f"there is no version {number}; choose from {list(earlier)}")
    return earlier[max(earlier) if number is None else number]


def _require_a_model(folder: StateFolder) -> None:
    """Before the lock, which would create the folder."""
    folder.refuse_shards()
    if not folder.last().model_number:
        raise SettingsError(f"the job has no model yet in {folder.path}")
