"""Finds plugins through entry points, and imports only the one that is named."""

from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import Any, ClassVar, TypeVar

from pydantic import BeforeValidator, model_serializer

from streamborn._errors import SettingsError
from streamborn.plugins.options import Options, suggest

KINDS = ("source", "sink", "codec", "tokenizer", "encoder", "model", "teacher")


class Plugin(Options):
    """The options of one plugin. It does nothing until it is opened or built."""

    _kind: ClassVar[str]
    _name: str | None = None

    @model_serializer(mode="wrap")
    def _with_type(self, serialize: Any) -> dict[str, Any]:
        return {"type": name_of(self), **serialize(self)}


_P = TypeVar("_P", bound=Plugin)


def installed(kind: str) -> Mapping[str, metadata.EntryPoint]:
    """List the plugins of one kind by name, importing none of them.

    Another package's outranks a built-in one, so that a new built-in takes no name from its users.
    """
    points = _entry_points().select(group=f"streamborn.{kind}s")
    return {point.name: point for point in sorted(points, key=_rank)}


def _rank(point: metadata.EntryPoint) -> tuple[str, bool]:
    return point.name, point.module.partition(".")[0] not in ("streamborn", "streamborn_connectors")


_entry_points = cache(metadata.entry_points)  # each call reads every installed package


@cache
def _load(kind: str, name: str) -> object:
    points = installed(kind)
    if name not in points:
        raise SettingsError(f"there is no {kind} type {name!r}; {suggest(name, points)}")
    try:
        return points[name].load()
    except Exception as error:
        raise SettingsError(f"the {kind} plugin {name!r} failed to load: {error!r}") from error


def find(contract: type[_P], name: str) -> type[_P]:
    """Import the plugin of that contract and name."""
    plugin = _load(contract._kind, name)
    if not (isinstance(plugin, type) and issubclass(plugin, contract)):
        raise SettingsError(
            f"the {contract._kind} plugin {name!r} is not a streamborn.plugins.{contract.__name__}"
        )
    return plugin


def resolve(contract: type[_P], setting: object) -> _P:
    """Make a plugin from its name, or from a table of `type` and options."""
    table = {"type": setting} if isinstance(setting, str) else setting
    if not isinstance(table, dict) or not isinstance(table.get("type"), str):
        names = ", ".join(installed(contract._kind))
        what = "`type` must be" if isinstance(table, dict) else "must be a table, or"
        raise SettingsError(f"{what} the name of a {contract._kind} plugin (installed: {names})")
    options = {key: value for key, value in table.items() if key != "type"}
    plugin = find(contract, table["type"]).model_validate(options)
    plugin._name = table["type"]
    return plugin


def by_name(contract: type[Plugin]) -> BeforeValidator:
    """Let a field of a settings table name a plugin, and keep the paths in its errors."""
    return BeforeValidator(
        lambda setting: setting if isinstance(setting, contract) else resolve(contract, setting)
    )


def name_of(plugin: Plugin) -> str:
    """Give the name under which a plugin was resolved, or else that of its class."""
    return plugin._name or type(plugin).__name__
