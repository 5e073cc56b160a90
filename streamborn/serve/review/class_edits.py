"""Renames, merges and retires classes for the review page, by the command that `classes` sends."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from streamborn._errors import RecordError
from streamborn.documents.labels import classes_of, one_label
from streamborn.plugins import Capability
from streamborn.runtime.commands import send_command
from streamborn.serve.review.job_reader import JobReader
from streamborn.serve.review.overview import label_counts
from streamborn.state.commands import EditClasses


class ClassChange(Struct, forbid_unknown_fields=True):
    """The body of `/v1/review/classes`. With null as the `new` class, the `old` are retired."""

    old: Annotated[list[str], Meta(min_length=1)]
    new: str | None
    merge: bool = False  # without this, `new` must not be a class yet
    preview: bool = False


def change_classes(job: JobReader, change: ClassChange) -> dict[str, Any]:
    """Say how many labels it concerns and, unless it is a preview, make the change."""
    command = job.run(lambda: _command(job, change))
    counts = label_counts(job).items()
    labels = sum(n for label, n in counts if not set(command.old).isdisjoint(classes_of(label)))
    notes: list[str] = []
    if not change.preview:
        reply = send_command(job.folder, command, job.loop.store.job.model)
        if reply.failure:
            raise RecordError(reply.failure)
        notes = reply.notes
    return {"old": command.old, "new": command.new, "labels": labels, "notes": notes}


def _command(job: JobReader, change: ClassChange) -> EditClasses:
    store = job.loop.store
    if not store.classifier.model.can(Capability.EDIT_CLASSES):
        raise RecordError("this type of model cannot change its classes")
    try:
        new = one_label(change.new, "new", store.job.fields)
    except ValueError as error:
        raise RecordError(str(error)) from None
    old = list(dict.fromkeys(change.old))
    names = store.classifier.learner.labels()
    if change.new is not None and new is None:
        raise RecordError("a class needs a name")
    if old == [new]:
        raise RecordError(f"that would change nothing: {new!r:.60} is the only class named")
    for name in old:
        if name not in names:
            raise RecordError(f"there is no class {name!r:.60}")
    if new is None and set(old) == set(names):
        raise RecordError("a model's last class cannot be retired")
    if new is not None and not change.merge and (new in names or len(old) > 1):
        raise RecordError("that would join two classes; to do so, merge them")
    return EditClasses(old, new, is_rename=new is not None and not change.merge)
