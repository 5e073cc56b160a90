"""Turning inputs down: rolling a version back, and skipping what was refused or rolled back."""

from contextlib import closing
from typing import Any

from msgspec.structs import replace

from streamborn._errors import SettingsError, SourceError
from streamborn.runtime.pipeline import BATCH_RECORDS
from streamborn.runtime.sources import READ_TIMEOUT, Backlog
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import Checkpoint, Refusal
from streamborn.state.folder import StateFolder
from streamborn.state.model_file import read_model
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
        _check_unchanged(job, refusal.end)
        Versions(folder).move_on(replace(last, refused=None).with_source_positions(refusal.end))
    return refusal.inputs


def _check_unchanged(job: Job, positions: dict[str, Any]) -> None:
    """Past a file that has been corrected since, no retraining could go on."""
    for role, source in job.sources().items():
        if source.local_files():
            try:
                with closing(Backlog(source, positions.get(position_key(role, source)))) as reader:
                    while reader.read(BATCH_RECORDS, READ_TIMEOUT) is not None:
                        pass
            except SourceError:
                raise SettingsError(
                    "those inputs have changed since; retrain without --skip"
                ) from None


def roll_back(folder: StateFolder, number: int | None, force: bool) -> Version:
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
        if not force:
            refuse_losing_labels(last, version.checkpoint.http_labels, "add --force")
        read_model(versions.path_of(version.number))  # refuses a damaged one
        # The sinks keep their present positions, so that nothing is cut from them.
        then = replace(version.checkpoint, positions=last.positions)
        then = then.with_source_positions(version.checkpoint.source_positions())
        inputs = f"all that was read after version {version.number}"
        refusal = _refusal_in(last)
        reached = refusal.end if refusal else last.source_positions()
        versions.return_to(version, with_refusal(then, reached, inputs))
    return version


def refuse_losing_labels(last: Checkpoint, kept: int, remedy: str) -> None:
    lost = last.http_labels - kept
    if lost > 0:
        raise SettingsError(
            f"that would drop labels that came over HTTP ({lost:,}), which no source has. Save "
            f"them with GET /v1/labels, and {remedy}."
        )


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
