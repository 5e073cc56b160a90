"""streamborn inspect"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from streamborn.cli import arguments
from streamborn.cli.terminal import print_table, printable


def inspect(
    path: Annotated[Path, Argument(metavar="MODEL", help=arguments.MODEL_HELP)],
    as_json: arguments.AsJson = False,
) -> None:
    """Show what a model has learned."""
    from streamborn.storage.learner import settings_of

    learner, format_version = arguments.model_from(path)
    options, learned = settings_of(learner.model), learner.model.describe(learner.estimator)
    options = {key: value for key, value in options.items() if key not in learner.model.unsaved}
    facts = {"type": options.pop("type"), "format_version": format_version, **learned._asdict()}
    if as_json:
        print(json.dumps(facts, indent=2))
        return

    facts |= {"classes": len(learned.classes), "options": json.dumps(options)}
    for name, value in facts.items():
        shown = f"{value:,}" if isinstance(value, int) else printable(value)
        print(f"{name.replace('_', ' '):<16}{shown}")
    print()
    by_size = sorted(learned.classes.items(), key=lambda pair: -pair[1])
    print_table(["class", "documents"], [(label, f"{n:,}") for label, n in by_size], numbers=True)
