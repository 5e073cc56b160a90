"""streamborn forget"""

from contextlib import ExitStack, chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli import arguments
from streamborn.cli.asking import ask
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
    from streamborn.settings.job_file import read_tables
    from streamborn.storage.state_folder import StateFolder

    if job_file.is_dir():  # as `serve` and `review` have no job file
        folder = StateFolder(job_file)
        answer = ask(folder, ids, drop_checkpoints)
    else:
        model = read_tables(job_file, only="model").get("model", {})
        folder = arguments.state_folder_of(job_file)
        absolute = StateFolder(folder.path.absolute())
        with chdir(job_file.parent):  # where the code of a River pipeline may lie
            answer = ask(absolute, ids, drop_checkpoints, model=model)
    if answer.failure:
        raise StreambornError(f"the text may still be on the disk: {answer.failure}.")
    if forgotten := len(ids) - len(answer.not_kept):
        say(f"Forgot {counted(forgotten, 'id')}: no text is kept, and none will be learned again.")
    for note in answer.notes:
        say(note)
    if answer.not_kept:
        if not folder.has_ledger():
            say("A job keeps documents only with [labels], dedupe, keep_documents or keep_days.")
        raise StreambornError(
            f"the job keeps no document with the id {', '.join(map(repr, answer.not_kept))}. If "
            f"it learned one, stop it and use: streamborn forget INPUT -m {folder.path}"
        )


def _forget_documents(inputs: list[str], path: Path, reading: "InputOptions", drop: bool) -> None:
    from streamborn.cli.progress import progress
    from streamborn.documents.parser import Parser
    from streamborn.learning.forgetting import Eraser
    from streamborn.runtime.inputs import drain
    from streamborn.runtime.pipeline import Pipeline
    from streamborn.runtime.requests import erase_leftovers
    from streamborn.storage.kept_rejects import KeptRejects
    from streamborn.storage.model_file import write_model
    from streamborn.storage.state_folder import StateFolder

    folder = StateFolder(path) if path.is_dir() else None
    with ExitStack() as opened:
        if folder:
            folder.refuse_shards()
            folder.current_model()  # before the lock, which would leave a file in any folder
            opened.enter_context(folder.locked())
        classifier = arguments.model_from(path)
        if not classifier.can_forget():
            raise StreambornError(f"nothing was forgotten. {classifier.what_forgetting_removes()}")
        ledger = opened.enter_context(folder.ledger()) if folder else None
        reading = reading.with_defaults(classifier.fields)
        eraser = Eraser(classifier, ledger, folder.last().learned if folder else 0)
        pipeline = Pipeline(Parser(reading.fields, True, classifier.multi_label), eraser)
        with progress("Forgetting") as watch:
            drain(reading.sources(inputs), pipeline, watch)
        if not (eraser.count or eraser.already):
            pipeline.check_something_was_labelled()
        if folder:
            folder.replace_model(classifier.to_file())
        else:
            write_model(path, classifier.to_file())
        already = f"; {eraser.already:,} had been forgotten before" if eraser.already else ""
        say(f"Forgot {counted(eraser.count, 'document')}{already}.")
        say(classifier.what_forgetting_removes())
        if folder:
            KeptRejects(path).forget(eraser.forgotten_ids)
            say(erase_leftovers(folder, drop))
    if pipeline.stats.rejected:
        raise StreambornError(
            f"{counted(pipeline.stats.rejected, 'record')} could not be forgotten"
        )
