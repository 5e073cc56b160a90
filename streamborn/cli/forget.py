"""streamborn forget"""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli import arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import counted, say, warn

if TYPE_CHECKING:
    from streamborn.retrain.losses import IdSearch
    from streamborn.runtime.inputs import InputOptions
    from streamborn.state.commands import Forget, Reply


@reads_files
def forget(
    reading: "InputOptions",
    inputs: Annotated[list[str], Argument(metavar="INPUT... | JOB")],
    path: Annotated[
        Path | None,
        Option("--model", "-m", metavar="MODEL", help="A model file, or a stopped job's folder."),
    ] = None,
    id_: Annotated[
        list[str] | None,
        Option("--id", metavar="ID", help="The ids to forget. With -m, the id's field."),
    ] = None,
    as_in: Annotated[
        Path | None,
        Option(metavar="JOB", help="Forget all that this other job has forgotten."),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Also block ids that the job has not seen yet, and exit 0.")
    ] = False,
    drop_checkpoints: Annotated[
        bool, Option("--drop-checkpoints", help="Also delete the older models that never saw it.")
    ] = False,
) -> None:
    """Remove documents from a model.

    `forget INPUT... -m MODEL` takes the documents as they were learned, with their labels.
    `forget --id ID... JOB` finds them by their ids, also while the job runs.
    """
    from streamborn.cli.jobs import state_folder_of

    if path:
        fields = reading.fields.model_copy(update={"id": id_[-1]} if id_ else {})
        _forget_documents(inputs, path, reading._replace(fields=fields), drop_checkpoints)
        return
    if not (id_ or as_in):
        raise SettingsError("give either INPUT... -m MODEL, or --id ID... JOB")
    ids = [*(id_ or ()), *inputs[:-1]]
    if as_in:
        if not as_in.exists():
            raise SettingsError(f"--as-in: there is no state folder or job file at {as_in}")
        other = state_folder_of(as_in)
        if not other.last().model_number:
            raise SettingsError(f"--as-in: {other.path} is not a state folder with a checkpoint")
        ids += other.forgotten_ids()
    if not ids:
        say(f"{as_in} has forgotten nothing.")
        return
    _forget_ids(list(dict.fromkeys(ids)), Path(inputs[-1]), drop_checkpoints, force or bool(as_in))


def _forget_ids(ids: list[str], job: Path, drop_checkpoints: bool, force: bool) -> None:
    from streamborn.cli.jobs import state_folder_of
    from streamborn.state.commands import Forget

    folder = state_folder_of(job)
    reply = _send(job, Forget(ids, drop_checkpoints, lists_unknown=force))
    unknown = reply.not_kept
    if unknown and reply.has_unkept:  # they may have been learned, and have expired since
        search = _search_sources(job, unknown)
        unknown = [id_ for id_ in unknown if id_ not in search.found]
        if search.found:
            _send(job, Forget(sorted(search.found.values()), lists_unknown=True))
        reply.needs_rebuild |= bool(search.labelled)
    if reply.needs_rebuild:
        _rebuild(job)
        known = [id_ for id_ in ids if id_ not in unknown]
        reply = _send(job, Forget(known, drop_checkpoints))  # which deletes the older versions
    if force and folder.has_ledger():
        unknown = []

    forgotten = len(ids) - len(unknown)
    if forgotten:
        say(f"Forgot {counted(forgotten, 'id')}: no text is kept, and none will be learned again.")
    for note in reply.notes:
        say(note)
    if unknown:
        if not folder.has_ledger():
            say(
                "A job keeps documents only with [labels], [http], [teacher], dedupe, "
                "keep_documents or keep_days."
            )
        raise StreambornError(
            f"the job keeps no document with the id {', '.join(map(repr, unknown))}. If "
            f"it learned one, stop it and use: streamborn forget INPUT -m {folder.path}"
        )


def _send(job: Path, command: "Forget") -> "Reply":
    from streamborn.cli.jobs import opened_folder
    from streamborn.runtime.commands import send_command

    with opened_folder(job) as (folder, model):
        reply = send_command(folder, command, model)
    if reply.failure:
        raise StreambornError(f"the text may still be on the disk: {reply.failure}.")
    return reply


def _search_sources(path: Path, ids: list[str]) -> "IdSearch":
    from streamborn.cli.jobs import opened_as_it_stands
    from streamborn.retrain.losses import IdSearch, count_in_sources
    from streamborn.retrain.retraining import current_model
    from streamborn.state.folder import StateFolder

    search = IdSearch(ids, {})
    try:
        with opened_as_it_stands(path) as job:
            folder = StateFolder(job.state.path.expanduser())
            model = current_model(job, folder)
            if model:
                search = IdSearch(ids, model.learner.class_rules().aliases)
                settled = job.with_defaults(model.fields)
                count_in_sources(settled, model, folder.last().positions, False, search)
    except StreambornError as error:
        warn(f"The sources could not be searched for those ids: {error}")
    return search


def _rebuild(job: Path) -> None:
    from streamborn.cli.retrain import mend

    try:
        mend(job)
    except StreambornError as error:
        raise StreambornError(
            f"no text is kept, but the model cannot forget its words without a rebuild, and "
            f"{error}\nThen run this again."
        ) from None


def _forget_documents(inputs: list[str], path: Path, reading: "InputOptions", drop: bool) -> None:
    from streamborn.cli.jobs import take_in_any_journal
    from streamborn.cli.progress import progress
    from streamborn.labels.forgetting import Eraser
    from streamborn.plugins import Capability
    from streamborn.runtime.commands import erase_leftovers
    from streamborn.runtime.diagnosis import check_something_was_labelled
    from streamborn.runtime.inputs import read_all
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.state.folder import StateFolder
    from streamborn.state.kept_rejects import KeptRejects
    from streamborn.state.model_file import write_model

    folder = StateFolder(path) if path.is_dir() else None
    with ExitStack() as opened:
        if folder:
            folder.refuse_shards()
            take_in_any_journal(path)
            folder.current_model()  # before the lock, which would leave a file in any folder
            opened.enter_context(folder.locked())
        model = arguments.model_from(path)
        if not model.can(Capability.FORGET):
            reason = model.learner.what_forgetting_removes()
            raise StreambornError(f"nothing was forgotten. {reason}")
        ledger = opened.enter_context(folder.ledger()) if folder else None
        reading = reading.with_defaults(model.fields)
        eraser = Eraser(model, ledger, folder.last().learned if folder else 0)
        learner = model.learner
        pipeline = Pipeline(
            reading.fields,
            stage=eraser,
            multi_label=learner.multi_label,
            reads_mail=learner.reads_mail(),
        )
        with progress("Forgetting") as watch:
            read_all(reading.sources(inputs), pipeline, watch)
        if not (eraser.count or eraser.already):
            check_something_was_labelled(pipeline)
        if folder:
            folder.replace_model(model.to_file(), folder.last().in_next_generation())
        else:
            write_model(path, model.to_file())
        already = f"; {eraser.already:,} had been forgotten before" if eraser.already else ""
        say(f"Forgot {counted(eraser.count, 'document')}{already}.")
        say(model.learner.what_forgetting_removes())
        if folder:
            KeptRejects(path).forget(eraser.forgotten_ids)
            say(erase_leftovers(folder, drop))
            start = folder.last().start_from
            if start:
                say(f"If {start} has them too, forget them there, or a rebuild brings them back.")
    if pipeline.stats.rejected:
        raise StreambornError(
            f"{counted(pipeline.stats.rejected, 'record')} could not be forgotten"
        )
