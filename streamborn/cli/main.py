"""The `streamborn` program: its commands, and how a failure becomes a message and an exit code."""

import gc
import io
import logging
import os
import sys
from importlib import import_module
from itertools import chain
from typing import Annotated, NoReturn

import typer

from streamborn._errors import SettingsError, StreambornError
from streamborn.cli.help import COMMANDS, GroupedCommands, GroupedOptions
from streamborn.cli.terminal import log_to_stderr

_RECURSION_LIMIT = 2000  # so that JSON can be written as deep as it can be read

_log = logging.getLogger(__name__)

app = typer.Typer(
    help="Classify live feeds of text, and keep learning from them.",
    cls=GroupedCommands,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, secrets included
)
for name in chain.from_iterable(COMMANDS.values()):
    command = getattr(import_module(f"streamborn.cli.{name}"), name)  # in the module of its name
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command(cls=GroupedOptions)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"streamborn {version('streamborn')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    log_to_stderr(as_json=False)
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack a document's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    # Numba loads many long-lived objects. By default each batch would set off a walk over them.
    gc.set_threshold(100_000)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    try:
        app(prog_name="streamborn")
    except SettingsError as error:
        _fail(str(error), code=2)
    except StreambornError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory")
    finally:
        if "triton" not in sys.modules:  # which reports what is never collected as a leak
            gc.freeze()  # exiting would walk over them too


def _fail(message: str, code: int = 1) -> NoReturn:
    _log.error("\n".join([message, *getattr(sys.exception(), "__notes__", ())]))
    # Python would try once more to flush an output that has just failed, and complain.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(code)
