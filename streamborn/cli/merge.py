"""streamborn merge"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamborn._errors import SettingsError
from streamborn.cli import arguments
from streamborn.cli.terminal import counted, say, warn


def merge(
    paths: Annotated[
        list[Path], Argument(metavar="MODEL...", help="Model files or state folders.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
) -> None:
    """Merge models of the type born into one that has learned it all."""
    from streamborn.models.merging import merged
    from streamborn.state.model_file import read_model, write_model

    if len({path.resolve() for path in paths}) < len(paths):
        raise SettingsError(
            "a model is given twice, so its documents would overlap, and count twice"
        )
    arguments.check_output(output)
    if output.exists() and output.stat().st_size:
        read_model(output)  # only a model may be replaced
    models = [(str(path), arguments.model_from(path)) for path in paths]
    total = merged(models, output)
    unknown = [name for name, model in models if not model.ranges.ranges]
    if unknown:
        warn(f"No overlap can be ruled out for {', '.join(unknown)}, whose inputs are unknown.")
    write_model(output, total)
    say(f"Merged {counted(len(paths), 'model')} into {output}.")
