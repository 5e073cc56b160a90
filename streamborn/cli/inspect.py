"""streamborn inspect"""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from streamborn.cli import arguments
from streamborn.cli.terminal import percent, print_table, printable, say

if TYPE_CHECKING:
    from streamborn.models.trained import TrainedModel
    from streamborn.plugins import Description

_MOST_CLASSES = 100


def inspect(
    path: Annotated[
        Path, Argument(metavar="MODEL", help="A model file, a state folder, or a job file.")
    ],
    words: Annotated[int, Option(metavar="N", min=0, help="Top words to show for a class.")] = 8,
    as_json: arguments.AsJson = False,
    forgotten: Annotated[
        bool, Option("--forgotten", help="Only list the ids that a job has forgotten.")
    ] = False,
) -> None:
    """Show what a model has learned, and a job's versions."""
    from streamborn.cli.jobs import state_folder_of
    from streamborn.state.folder import StateFolder

    if path.suffix.lower() == ".toml":
        path = state_folder_of(path).path
    if forgotten:
        for id_ in StateFolder(path).forgotten_ids():
            print(printable(id_))
        return
    model = arguments.model_from(path)
    options = model.saved_settings()
    learned = model.learner.describe()
    facts = {"type": options.pop("type"), "format_version": model.format_version}
    options.pop("classes", None)  # the table has them
    facts |= learned._asdict()
    aliases = model.learner.class_rules().aliases
    if aliases:
        facts["former_classes"] = aliases
    facts |= _kept_in(path)
    versions = _versions_in(path)
    if as_json:
        if versions:
            facts["versions"] = versions
        print(json.dumps(facts, indent=2))
        return

    facts |= {"classes": len(learned.classes), "options": _spelled(options)}
    if model.fields:
        facts["fields"] = _spelled(model.fields.model_dump())
    if aliases:
        changes = (
            f"{old} (retired)" if k is None else f"{old} (now {k})" for old, k in aliases.items()
        )
        facts["former_classes"] = ", ".join(changes)
    if "labels_by" in facts:
        facts["labels_by"] = ", ".join(f"{k} ({n:,})" for k, n in facts["labels_by"].items())
    for name, value in facts.items():
        shown = f"{value:,}" if isinstance(value, int) else printable(value)
        print(f"{name.replace('_', ' '):<16}{shown}")
    print()
    _print_classes(model, learned, words)
    if versions:
        print()
        _print_versions(versions)


def _spelled(options: dict[str, Any]) -> str:
    """As `--set` takes them."""
    settings = {key: value for key, value in options.items() if value is not None}
    return " ".join(
        f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in settings.items()
    )


def _print_classes(model: "TrainedModel", learned: "Description", words: int) -> None:
    by_size = sorted(learned.classes.items(), key=lambda pair: -pair[1])
    rows = []
    for label, count in by_size[:_MOST_CLASSES]:
        top = model.top_words(label, words) if words else []
        share = percent(count / max(learned.documents, 1))
        rows.append([label, f"{count:,}", share, ", ".join(top)])
    print_table(["class", "documents", "share", "top words"], rows, numbers=[1, 2])
    if by_size[_MOST_CLASSES:]:
        print(f"and {len(by_size) - _MOST_CLASSES:,} smaller classes, which --json lists")


def _kept_in(path: Path) -> dict[str, Any]:
    from streamborn.state.folder import StateFolder
    from streamborn.state.journal import Journal

    folder = StateFolder(path)
    if not folder.has_ledger():
        return {}
    if Journal(path).is_ahead_of(folder.last().positions):
        say("This is the last checkpoint. What has come over HTTP since is saved, but not shown.")
    with folder.kept_labels() as (_, kept):
        if not (kept and kept.last_sequence):
            return {}
        facts: dict[str, Any] = {"kept_labels": kept.count(first_number=0)}
        if kept.has_names():
            facts["labels_by"] = kept.counts_by_name()
    return facts


def _versions_in(path: Path) -> list[dict[str, Any]]:
    from streamborn.state.atomic import stamp
    from streamborn.state.folder import StateFolder
    from streamborn.state.versions import Versions

    versions = Versions(StateFolder(path))
    current = versions.current()
    return [
        {
            "version": each.number,
            "time": f"{datetime.fromtimestamp(each.time, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "bytes": facts.size,
            "learned": each.checkpoint.learned,
            "accuracy": each.accuracy,
            "current": each == current,
        }
        for each in versions.kept()
        if (facts := stamp(versions.path_of(each.number)))
    ]


def _print_versions(versions: list[dict[str, Any]]) -> None:
    rows = [
        [
            f"{each['version']}{' (current)' if each['current'] else ''}",
            each["time"],
            f"{each['bytes'] / 1e6:,.2f} MB",
            f"{each['learned']:,}",
            percent(each["accuracy"]),
        ]
        for each in versions
    ]
    print_table(["version", "date", "size", "learned", "accuracy"], rows, numbers=[2, 3, 4])
    if not any(each["current"] for each in versions):
        print("The current model is newer than these: `run`, `forget` or `classes` has changed it.")
