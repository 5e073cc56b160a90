"""streamborn forget"""

from contextlib import ExitStack, chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli import arguments
from streamborn.cli.reading import reads_files
from streamborn.cli.terminal import counted, say

if TYPE_CHECKING:
    from streamborn.runtime.inputs import InputOptions


@reads_files
def forget(
    reading: "InputOptions",
    inputs: Annotated[list[str], Argument(metavar="INPUT... | JOB.toml")],
    path: Annotated[
        Path | None,
        Option("--model", "-m", metavar="MODEL", help="A model file, or a stopped job's folder."),
    ] = None,
    id_: Annotated[
        list[str] | None,
        Option("--id", metavar="ID", help="The ids to forget. With -m, the id's field."),
    ] = None,
    drop_checkpoints: Annotated[
        bool, Option("--drop-checkpoints", help="Also delete the versions that cannot hold it.")
    ] = False,
) -> None:
    """Remove documents from a model.

    `forget INPUT... -m MODEL` takes the documents as they were learned, with their labels.
    `forget --id ID... JOB.toml` finds those that a job keeps, also while it runs. A state
    folder can stand for the job file.
    """
    if path:
        fields = reading.fields.model_copy(update={"id": id_[-1]} if id_ else {})
        _forget_documents(inputs, path, reading._replace(fields=fields), drop_checkpoints)
    elif id_:
        _forget_ids(list(dict.fromkeys([*id_, *inputs[:-1]])), Path(inputs[-1]), drop_checkpoints)
    else:
        raise SettingsError("give either INPUT... -m MODEL, or --id ID... JOB.toml")


def _forget_ids(ids: list[str], job_file: Path, drop_checkpoints: bool) -> None:
    from streamborn.runtime.commands import send_command
    from streamborn.settings.job_file import read_tables
    from streamborn.state.commands import Forget
    from streamborn.state.folder import StateFolder

    command = Forget(ids, drop_checkpoints)
    if job_file.is_dir():  # as `serve` and `review` have no job file
        folder = StateFolder(job_file)
        reply = send_command(folder, command, {})
    else:
        model = read_tables(job_file, only="model").get("model", {})
        folder = arguments.state_folder_of(job_file)
        absolute = StateFolder(folder.path.absolute())
        with chdir(job_file.parent):  # where the code of a River pipeline may lie
            reply = send_command(absolute, command, model)
    if reply.failure:
        raise StreambornError(f"the text may still be on the disk: {reply.failure}.")
    forgotten = len(ids) - len(reply.not_kept)
    if forgotten:
        say(f"Forgot {counted(forgotten, 'id')}: no text is kept, and none will be learned again.")
    for note in reply.notes:
        say(note)
    if reply.not_kept:
        if not folder.has_ledger():
            say("A job keeps documents only with [labels], dedupe, keep_documents or keep_days.")
        raise StreambornError(
            f"the job keeps no document with the id {', '.join(map(repr, reply.not_kept))}. If "
            f"it learned one, stop it and use: streamborn forget INPUT -m {folder.path}"
        )


def _forget_documents(inputs: list[str], path: Path, reading: "InputOptions", drop: bool) -> None:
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
            folder.current_model()  # before the lock, which would leave a file in any folder
            opened.enter_context(folder.locked())
        model = arguments.model_from(path)
        if not model.can(Capability.FORGET):
            reason = model.learner.what_forgetting_removes()
            raise StreambornError(f"nothing was forgotten. {reason}")
        ledger = opened.enter_context(folder.ledger()) if folder else None
        reading = reading.with_defaults(model.fields)
        eraser = Eraser(model, ledger, folder.last().learned if folder else 0)
        pipeline = Pipeline(reading.fields, stage=eraser, multi_label=model.learner.multi_label)
        with progress("Forgetting") as watch:
            read_all(reading.sources(inputs), pipeline, watch)
        if not (eraser.count or eraser.already):
            check_something_was_labelled(pipeline)
        if folder:
            folder.replace_model(model.to_file())
        else:
            write_model(path, model.to_file())
        already = f"; {eraser.already:,} had been forgotten before" if eraser.already else ""
        say(f"Forgot {counted(eraser.count, 'document')}{already}.")
        say(model.learner.what_forgetting_removes())
        if folder:
            KeptRejects(path).forget(eraser.forgotten_ids)
            say(erase_leftovers(folder, drop))
    if pipeline.stats.rejected:
        raise StreambornError(
            f"{counted(pipeline.stats.rejected, 'record')} could not be forgotten"
        )
