"""streamborn review"""

import json
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from streamborn._errors import SettingsError, SourceError, StreambornError
from streamborn.cli import answering, arguments
from streamborn.cli.init import fields_of, with_records_found
from streamborn.cli.reading import reads_files
from streamborn.cli.run import run_until_stopped
from streamborn.cli.serve import Host, Port, Token
from streamborn.cli.stopping import stop_on_signal
from streamborn.cli.terminal import counted, say, warn

if TYPE_CHECKING:
    from streamborn.runtime.inputs import InputOptions
    from streamborn.runtime.status import Status
    from streamborn.settings.job import Job

_FOR_GOOD = {"keep_documents": 2**62, "keep_days": 1e6, "dedupe": True, "prefer_answers": True}


@reads_files
def review(
    reading: "InputOptions",
    file: Annotated[str, Argument(help="Your documents: a file, folder or glob.")],
    export: Annotated[
        Path | None,
        Option(metavar="OUT", help="Only write the labels so far, as .csv or else JSON Lines."),
    ] = None,
    state: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where to keep the labels.  [default: FILE.review]"),
    ] = None,
    start_from: Annotated[
        Path | None, Option("--model", "-m", metavar="MODEL", help="A model to start from.")
    ] = None,
    type_: Annotated[
        str | None, Option("--type", metavar="TYPE", help="The model's type.  [default: hybrid]")
    ] = None,
    classes: arguments.Classes = None,
    multi_label: arguments.MultiLabel = False,
    options: arguments.ModelOptions = None,
    unknown: answering.Unknown = None,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    token: Token = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Label an export in the browser, while a model learns and answers over HTTP.

    Run it again to go on: it remembers the labels, the fields and the model.
    """
    stop = stop_on_signal()  # before the slow imports
    from streamborn.settings.job import job_from
    from streamborn.state.folder import StateFolder

    if file == "-" or not (state or Path(file).exists()):
        reading.sources([file])  # which names a file that is missing
        raise SettingsError("FILE must be a file or a folder, or else a glob with --state")
    folder = StateFolder(state or Path(f"{Path(file).resolve()}.review"))
    if export and not folder.last().model_number:
        raise SettingsError(f"nothing has been reviewed yet in {folder.path}")
    reading = with_records_found(file, reading)
    fields, model = _settings(reading, file, folder, start_from)
    model |= arguments.model_settings(options, reading, classes, multi_label)
    learning = _FOR_GOOD | ({"start_from": start_from.resolve()} if start_from else {})
    by_id = _by_id(reading, file, fields)
    tables = {
        "source": {"type": "file", "path": file, **reading.options, **by_id},
        "sink": {"type": "file", "path": folder.path / "predictions.jsonl"},
        "state": {"path": folder.path},
        "fields": fields,
        "model": model | ({"type": type_} if type_ else {}),
        "learning": learning,
        "answers": answering.answers_from(None, None, unknown=unknown).reviewed(),
    }
    if export:
        arguments.check_output(export, [Path(file).resolve()])
        _export(job_from(tables), export)
        return
    say(f"The labels and the model are kept in {folder.path}.")
    job = job_from(tables | {"http": {"host": host, "port": port, "token": token}})
    try:
        run_until_stopped(job, stop, _open if browser else None)
    except SourceError as error:
        if not by_id and folder.last().model_number:
            error.add_note(
                "The labels are safe. These rows have no ids, so save a newer export under another "
                f"name, and review that with --state {folder.path}"
            )
        raise


def _by_id(reading: "InputOptions", file: str, fields: dict[str, Any]) -> dict[str, Any]:
    """If the rows have ids, each gets one of its own, and a newer export can replace this one."""
    from streamborn.documents.fields import flattened
    from streamborn.plugins import field_key
    from streamborn.runtime.inputs import first_records
    from streamborn.settings.infer_fields import LIKELY_FIELDS

    name = fields.get("id", "id")
    try:
        records = first_records(reading.sources([file])[0].expecting([*LIKELY_FIELDS, name]))
    except StreambornError:  # the job will say why, and --export does not need the file
        return {}
    keys = {field_key(key) for record in records for key, _ in flattened(record)}
    if field_key(name) not in keys:
        return {}
    return {"rewritten": "read", "distinct_ids": name}


def _settings(
    reading: "InputOptions", file: str, folder: Any, start_from: Path | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Give the fields and the model's settings: as they were last time, or else guessed."""
    given = reading.fields.model_dump(exclude_unset=True)
    if folder.last().model_number:
        last = folder.current_model()
        return last.provenance["fields"] | given, last.settings
    if start_from:
        return given, {}
    guessed = fields_of(file, reading, to_review=True)[0]
    model = {"multi_label": True} if guessed.pop("multi_label", False) else {}
    read = [f"{key} = {json.dumps(given.get(key, name))}" for key, name in guessed.items()]
    say(f"The fields are {', '.join(read)}.")
    return guessed | given, model


def _open(status: "Status") -> None:
    """Every local account can read the browser's command line, so the page asks for any token."""
    url = f"{status.url}/review"
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _export(job: "Job", path: Path) -> None:
    from streamborn.labels.export import LabelExport
    from streamborn.runtime.runner import take_in_journal
    from streamborn.state.atomic import write_atomically
    from streamborn.state.folder import FolderInUse, StateFolder

    folder = StateFolder(job.state.path)
    try:
        take_in_journal(job)
    except SourceError as error:  # the journal comes first, and has been taken in
        warn(str(error))
    except FolderInUse as error:
        error.add_note("While the review runs, the page's Download button gives the labels.")
        raise
    multi_label = bool(folder.current_model().settings.get("multi_label"))
    format_ = "csv" if path.suffix.lower() == ".csv" else "json"
    with folder.locked(), folder.ledger() as ledger:
        export = LabelExport(ledger, job.fields, multi_label, format_, details=False)
        write_atomically(path, *export.pages())
    say(f"Wrote {counted(export.count, 'labelled document')} to {path}.")
