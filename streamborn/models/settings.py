"""Chooses a model by its settings, and tells which of the stored ones may change."""

from collections.abc import Mapping
from typing import Any

from streamborn._errors import SettingsError
from streamborn.models.capabilities import check_options
from streamborn.plugins import Capability, Model
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import find, installed, resolve

_OF_THE_CLASSES = ("classes", "closed_classes", "max_classes", "multi_label")


def choose_model(settings: Mapping[str, Any]) -> Model:
    settings = {"type": default_type(settings), **settings}
    with as_settings_error("model"):
        if str(settings["type"]) in installed("model"):
            check_options(settings["type"], find(Model, settings["type"]).model_fields, settings)
        return resolve(Model, settings)


def overlaid(stored: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """An encoder keeps the keys that are not given, and a name that was learned stays learned."""
    merged = {**stored, **settings}
    if settings.get("encoder") and stored.get("encoder"):
        table = settings["encoder"]
        if not isinstance(table, dict) or "type" in table:  # then it has its own defaults
            table = settings_of(choose_model(merged))["encoder"]
        merged["encoder"] = _overlaid_encoder(stored["encoder"], table)
    if stored.get("classes"):
        model = choose_model(merged)
        if Capability.EDIT_CLASSES in model.capabilities():
            merged["classes"] = stored["classes"] | settings_of(model).get("classes", {})
    return merged


def _overlaid_encoder(stored: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    """What a table leaves open stays as it was settled when the model first used the encoder."""
    if table.get("type", stored["type"]) != stored["type"]:
        return dict(table)
    inherited = dict(stored)
    if table.get("model", stored.get("model")) != stored.get("model"):
        inherited.pop("revision", None)
    return inherited | {key: value for key, value in table.items() if value is not None}


def switched(stored: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Give the settings of a model that replaces another. Another type keeps only the classes."""
    new_type = settings.get("type", stored["type"])
    if "encoder" in settings and "encoder" not in find(Model, stored["type"]).model_fields:
        new_type = settings.get("type", default_type(settings))
    if new_type == stored["type"]:
        return overlaid(stored, settings)
    options = find(Model, new_type).model_fields if new_type in installed("model") else {}
    shared = {key: stored[key] for key in _OF_THE_CLASSES if key in stored and key in options}
    return shared | dict(settings) | {"type": new_type}


def default_type(settings: Mapping[str, Any]) -> str:
    return "semantic" if "encoder" in settings else "hybrid"


def settings_of(model: Model) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True)


def refuse_changes(table: str, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    changes = describe_changes(table, stored, wanted)
    if changes:
        raise SettingsError(
            f"{changes}. That would corrupt what has been learned: change it back, or start a new "
            "model. `streamborn retrain JOB --from-scratch` rebuilds a job's with the new settings."
        )


def describe_changes(table: str, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    keys = [key for key in stored if wanted.get(key) != stored[key]]
    return "; ".join(f"{table}.{k} was {stored[k]!r} and is now {wanted.get(k)!r}" for k in keys)


def why_settings_differ(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str | None:
    """Name the options, other than limits, that keep two models from being merged."""
    shaping = [key for key in ours if not key.startswith(("max_", "threads", "classes", "closed"))]
    keys = [key for key in shaping if ours[key] != theirs.get(key)]
    details = ", ".join(f"{key} is {ours[key]!r} and {theirs.get(key)!r}" for key in keys)
    return f"their settings differ ({details})" if keys else None
