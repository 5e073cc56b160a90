"""The manual's references of settings and flags say what the code declares.

In settings.md, a heading says whose settings the table below it has: a table of the job file, as
in "`[state]`", or plugins, as in "Sources `file` and `stdin`". A column "For" narrows that down.
"""

import re
import tomllib
from importlib import metadata
from typing import get_args

import pytest
import typer
from pydantic import BaseModel

from streamborn.cli.main import app
from streamborn.plugins.registry import KINDS, Plugin, name_of
from streamborn.settings.job import Job
from tests.support import ROOT

# These declare JSON, but a file's name or content decides unless the user sets a codec.
GUESSED = {("source file", "codec"), ("source stdin", "codec"), ("sink file", "codec")}
# The job overwrites this with `fields.id`.
NOT_FOR_USERS = {("codec protobuf", "id_field")}


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def sections(page):
    """Give the text under each heading."""
    parts = re.split(r"^#+ (.*)\n", read(page), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def rows(text):
    """Give each row of each table as a dict by the table's header."""
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        header, _, *body = [line[2:-2].split(" | ") for line in table.splitlines()]
        for cells in body:
            yield dict(zip(header, cells, strict=True))


def built_in(kind):
    """Give the plugin classes of one kind by name."""
    group = f"streamborn.{kind}s"
    points = tomllib.loads(read("pyproject.toml"))["project"]["entry-points"][group]
    return {name: metadata.EntryPoint(name, value, group).load() for name, value in points.items()}


def nested_table(annotation):
    """Find the table of options that a setting holds. A plugin has a section of its own."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return None if issubclass(annotation, Plugin) else annotation
    return next(filter(None, map(nested_table, get_args(annotation))), None)


def declared_default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, Plugin):
        value = name_of(value)
    if value in (None, (), {}) or isinstance(value, BaseModel):
        return "unset"
    if isinstance(value, tuple):
        value = list(value)
    return comparable(value)


def documented_default(cell):
    if not cell.startswith("`"):
        return cell
    return comparable(tomllib.loads(f"value = {cell.strip('`')}")["value"])


def comparable(value):
    """Keep a value apart from a word such as "unset", and false apart from 0."""
    return value, isinstance(value, bool)


def settings_of(table):
    """Give the default of each setting, with dotted names for those of nested tables."""
    settings = {}
    for name, field in table.model_fields.items():
        nested = nested_table(field.annotation)
        if nested is None:
            settings[name] = declared_default(field)
            continue
        is_by_name = get_args(field.annotation) == (str, nested)
        prefix = f"{name}.NAME" if is_by_name else name
        settings |= {f"{prefix}.{key}": each for key, each in settings_of(nested).items()}
    return settings


def declared_settings():
    owners = {"job": {name: declared_default(each) for name, each in Job.model_fields.items()}}
    for name, field in Job.model_fields.items():
        table = nested_table(field.annotation)
        if table:
            owners[f"[{name}]"] = settings_of(table)
    for kind in KINDS:
        for name, plugin in built_in(kind).items():
            owners[f"{kind} {name}"] = settings_of(plugin)
    for owner, name in GUESSED:
        owners[owner][name] = "guessed"
    for owner, name in NOT_FOR_USERS:
        del owners[owner][name]
    return owners


def owners_under(heading, names):
    if heading == "The tables":
        return ["job"]
    if heading.startswith("`["):
        return quoted(heading)
    words = heading.partition("`")[0].lower()
    return [f"{kind} {name}" for kind in KINDS if kind in words for name in names]


def documented_settings():
    owners = {}
    for heading, text in sections("docs/reference/settings.md").items():
        for owner in owners_under(heading, quoted(heading)):
            owners.setdefault(owner, {})
        for row in rows(text):
            assert row["Meaning"]
            for owner in owners_under(heading, quoted(row.get("For", "")) or quoted(heading)):
                for name in quoted(row.get("Setting") or row["Table"]):
                    assert name not in owners[owner], f"{owner} has {name} twice"
                    owners[owner][name] = documented_default(row["Default"])
    return owners


def test_the_reference_has_every_setting_with_its_default():
    documented = documented_settings()
    declared = declared_settings()
    assert documented.keys() == declared.keys()
    for owner, settings in declared.items():
        assert documented[owner] == settings, owner


def test_the_guide_lists_the_options_that_may_change():
    listed = {}
    for row in rows(read("docs/guides/change-settings.md")):
        for name in quoted(row.get("Type of model", "")):
            listed.setdefault(name, set()).update(quoted(row["The options that may change"]))
    assert listed == {name: model.adjustable for name, model in built_in("model").items()}


def flags_of(command):
    """Give the spellings of each flag of a command and of its subcommands."""
    flags = [{*each.opts, *each.secondary_opts} for each in command.params]
    for subcommand in getattr(command, "commands", {}).values():
        flags += flags_of(subcommand)
    return [spellings for spellings in flags if all(each.startswith("-") for each in spellings)]


COMMANDS = typer.main.get_command(app).commands


def test_the_reference_has_every_command():
    headings = " ".join(sections("docs/reference/commands.md"))
    assert set(quoted(headings)) == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_every_flag(name):
    texts = sections("docs/reference/commands.md")
    text = texts[f"`{name}`"]
    for shared in re.findall(r"\]\(#(\w+)-flags\)", text):
        text += texts[f"{shared.capitalize()} flags"]
    documented = set(re.findall(r"(?<!\S)--?[a-z][a-z-]*", " ".join(quoted(text))))
    flags = flags_of(COMMANDS[name])
    assert [spellings for spellings in flags if not spellings & documented] == []
    assert documented - set().union(*flags) == set()
