"""How `--help` groups the commands and their options."""

from collections.abc import Mapping, Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "Work with files": ("evaluate", "learn", "predict", "review"),
    "Run a job or a service": ("init", "check", "run", "serve", "retrain"),
    "Look into a model or its labels": ("inspect", "topics", "suspects"),
    "Correct a model": ("classes", "forget", "undo", "rollback", "merge"),
    "Maintain": ("backup", "recover", "plugins"),
}
# Any other option is one of a command's main ones, and comes first.
_OPTIONS = {
    "The model": "--classes --multi-label --set --epochs",
    "What an answer holds": "--explain --examples --top --keep --model-version --every-line",
    "When to give no answer": (
        "--min-probability --target-precision --target-recall --unknown --audit --fair-labels"
    ),
    "More fields": (
        "--clean --category --number --decimal --vector --label-separator --fold-labels"
    ),
    "File dialects, for when the guess is wrong": (
        "--encoding --codec --delimiter --columns --quote --escape --sheet --within --folder "
        "--class-names --max-record-bytes"
    ),
}
_MAIN = "Options"
_GROUP_OF = {flag: title for title, flags in _OPTIONS.items() for flag in flags.split()}


class GroupedOptions(TyperCommand):
    """Typer itself has groups only in its boxes, which are slow to load and hard to search."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[Any]] = {title: [] for title in ("Arguments", _MAIN, *_OPTIONS)}
        for parameter in self.get_params(ctx):
            title = _GROUP_OF.get(parameter.opts[0], _MAIN)
            if parameter.param_type_name == "argument":
                title = "Arguments"
            groups[title].append(parameter.get_help_record(ctx))
        _write(groups, formatter)


class GroupedCommands(TyperGroup):
    """Lists the commands by what they are for, each with its whole first sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        groups = {
            title: [(name, self.commands[name].get_short_help_str(limit=200)) for name in names]
            for title, names in COMMANDS.items()
        }
        _write(groups, formatter)


def _write(groups: Mapping[str, Sequence[Any]], formatter: Any) -> None:
    for title, rows in groups.items():
        if any(rows):
            with formatter.section(title):
                formatter.write_dl(list(filter(None, rows)))
