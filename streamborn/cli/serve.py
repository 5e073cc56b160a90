"""streamborn serve"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from streamborn._errors import SettingsError
from streamborn.cli import answering, arguments
from streamborn.cli.run import run_until_stopped
from streamborn.cli.stopping import stop_on_signal
from streamborn.cli.terminal import say

Host = Annotated[
    str,
    Option(
        metavar="ADDRESS", help="Where to listen. Other than on this machine, --token is needed."
    ),
]
Port = Annotated[int, Option(metavar="N", help="The port; 0 takes a free one.")]
Token = Annotated[
    str | None,
    Option(envvar="STREAMBORN_TOKEN", metavar="TEXT", help="The secret that callers must send."),
]


def serve(
    path: Annotated[Path, Option("--model", "-m", metavar="MODEL", help=arguments.MODEL_HELP)],
    host: Host = "127.0.0.1",
    port: Port = 8080,
    token: Token = None,
    state: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where to keep what it learns.  [default: MODEL.state]"),
    ] = None,
    read_only: Annotated[
        bool, Option("--read-only", help="Take no labels, and reload MODEL whenever it changes.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Add the words that decided.")] = False,
    examples: answering.Examples = False,
    top: answering.Top = 0,
    min_probability: answering.MinProbability = 0,
    unknown: answering.Unknown = None,
    target_precision: answering.TargetPrecision = None,
    target_recall: answering.TargetRecall = None,
    audit: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Ask for the labels of this share, at random.  [default: 0.1]"
        ),
    ] = None,
    fair_labels: Annotated[
        bool, Option("--fair-labels", help="Trust that the posted labels are a random sample.")
    ] = False,
    keep: answering.Keep = None,
    model_version: answering.ModelVersion = False,
    options: arguments.ModelOptions = None,
) -> None:
    """Answer over HTTP with a model, and learn from the labels that come.

    MODEL itself is never changed. If it is a job's state folder, the service reloads that job's
    newest model and takes no labels, unless --state is given.
    """
    stop = stop_on_signal()  # before the slow imports
    from contextlib import ExitStack
    from tempfile import TemporaryDirectory

    from streamborn.settings.job import job_from

    if not path.exists():
        raise SettingsError(f"there is no model file or state folder at {path}")
    if state and read_only:
        raise SettingsError("with --read-only nothing is kept, so leave out --state")
    answers = answering.answers_from(
        target_precision,
        target_recall,
        top=top,
        min_probability=min_probability,
        unknown=unknown,
        explain=answering.EXPLAINED_WORDS if explain or examples else 0,
        examples=examples,
        model_version=model_version,
        audit=audit,
        fair_labels=fair_labels,
    )
    tables: dict[str, Any] = {"http": {"host": host, "port": port, "token": token}}
    tables |= {"answers": answers, "model": arguments.options_from(options)}
    if keep:
        tables["fields"] = {"keep": keep}
    with ExitStack() as opened:
        if read_only or (path.is_dir() and not state):
            state = Path(opened.enter_context(TemporaryDirectory()))
            learning = {"follow": path}
        else:
            state = _prepared_state(path, state)
            learning = {"start_from": path.resolve()}
        job = job_from(tables | {"state": {"path": state}, "learning": learning})
        run_until_stopped(job, stop)


def _prepared_state(model: Path, state: Path | None) -> Path:
    from streamborn.plugins import StreambornError, check_writable
    from streamborn.serve.own_state import ServiceState

    service = ServiceState(model, state)
    state = service.folder.path
    try:
        check_writable(state, as_folder=True)
    except StreambornError as error:
        error.add_note("Name another folder with --state, or add --read-only.")
        raise
    service.prepare()
    say(f"What it learns is kept in {state}, which works wherever a model does.")
    return state
