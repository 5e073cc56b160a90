"""Turning inputs down: rolling a version back, and skipping what was refused or rolled back."""

from contextlib import closing
from typing import Any

from streamborn._errors import SettingsError, SourceError
from streamborn.runtime.feeds import BATCH_RECORDS, READ_TIMEOUT, Backlog
from streamborn.settings.job import Job, position_key
from streamborn.storage.model_file import read_model
from streamborn.storage.state_folder import HTTP_LABELS, Checkpoint, StateFolder
from streamborn.storage.versions import Version, Versions

_REFUSED = "refused"


def with_refusal(checkpoint: Checkpoint, reached: dict[str, Any], inputs: str) -> Checkpoint:
    """Note how far the refused inputs go, so that `skip` passes those and none that came later."""
    refusal = {"from": checkpoint.source_positions(), "to": reached, "inputs": inputs}
    return checkpoint._replace(settings=checkpoint.settings | {_REFUSED: refusal})


def without_refusal(checkpoint: Checkpoint) -> Checkpoint:
    settings = {key: value for key, value in checkpoint.settings.items() if key != _REFUSED}
    return checkpoint._replace(settings=settings)


def _refusal_in(checkpoint: Checkpoint) -> Any:
    """It lapses once anything else has moved the positions."""
    refusal = checkpoint.settings.get(_REFUSED)
    return refusal if refusal and refusal["from"] == checkpoint.source_positions() else None


def skip(job: Job) -> str:
    """Mark the refused inputs as read, and name them."""
    _require_a_model(folder := StateFolder(job.state.path.expanduser()))
    with folder.locked():
        if not (refusal := _refusal_in(last := folder.last())):
            raise SettingsError("there is nothing to skip: no inputs were refused or rolled back")
        _check_unchanged(job, refusal["to"])
        Versions(folder).move_on(without_refusal(last).with_source_positions(refusal["to"]))
    return str(refusal["inputs"])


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
        versions, last = Versions(folder), folder.last()
        version = _chosen(versions, number)
        if version.holds_forgotten and not force:
            raise SettingsError(
                f"version {version.number} may hold documents that were forgotten since. Rebuild "
                "with `retrain --from-scratch`, or add --force and forget them again."
            )
        if not force:
            refuse_losing_labels(last, version.checkpoint.settings, "add --force")
        read_model(versions.path_of(version.number))  # refuses a damaged one
        # The sinks keep their present positions, so that nothing is cut from them.
        then = version.checkpoint._replace(positions=last.positions)
        then = then.with_source_positions(version.checkpoint.source_positions())
        inputs = f"all that was read after version {version.number}"
        reached = refusal["to"] if (refusal := _refusal_in(last)) else last.source_positions()
        versions.return_to(version, with_refusal(then, reached, inputs))
    return version


def refuse_losing_labels(last: Checkpoint, kept: dict[str, Any], remedy: str) -> None:
    if (lost := last.settings.get(HTTP_LABELS, 0) - kept.get(HTTP_LABELS, 0)) > 0:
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
