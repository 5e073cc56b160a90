"""Adding models up."""

import logging
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from streamborn._errors import SettingsError
from streamborn.models.ranges import shared_records
from streamborn.models.settings import choose_model, settings_of, why_settings_differ
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability, Learner, Model
from streamborn.plugins.registry import name_of
from streamborn.state.model_file import ModelFile

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


def tree_sum(terms: Sequence[_T], add: Callable[[_T, _T], _T]) -> _T:
    """Only neighbours are added, so classes and words keep the order in which they came."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return add(tree_sum(terms[:half], add), tree_sum(terms[half:], add))


def total_of_files(files: Sequence[ModelFile]) -> ModelFile:
    """The sum has the first one's settings and fields. No threshold's evidence holds for it."""
    state = tree_sum([each.state for each in files], choose_model(files[0].settings).add)
    ranges = [range_ for each in files for range_ in each.provenance["ranges"]]
    provenance = files[0].provenance | {"ranges": ranges, "evidence": None, "version": None}
    return files[0]._replace(state=state, provenance=provenance)


def why_no_sum(model: TrainedModel) -> str | None:
    if not model.can(Capability.MERGE):
        name = name_of(model.plugin)
        return f"what a model of type {name!r} learns depends on the order of documents"
    return model.learner.why_no_sum()


def why_no_parts(model: TrainedModel) -> str | None:
    """Say why parts that are learned apart might not add up to what one process would learn."""
    reason = why_no_sum(model)
    if not reason and settings_of(model.plugin).get("max_features"):
        return "it has max_features"
    return reason


def without_names(plugin: Model) -> Model:
    """Give the model for a part. The names of the classes must be in the sum only once."""
    if Capability.EDIT_CLASSES not in plugin.capabilities():
        return plugin
    return plugin.model_copy(update={"classes": None, "closed_classes": False})


def warn_of_other_features(learners: Sequence[Learner]) -> None:
    if len({each.feature_version() for each in learners}) > 1:
        _log.warning(
            "These models were made by releases that count accents, numbers and whole mails in "
            "different ways. If their documents have any, the result is not exact. To mend that, "
            "learn the older model anew."
        )


def merged(named: Sequence[tuple[str, TrainedModel]], path: Path) -> ModelFile:
    """Add named models, or say why their sum would not be a model of all their documents."""
    for name, model in named:
        reason = why_no_sum(model)
        if reason:
            raise SettingsError(f"cannot merge {name}: {reason}")
    for (name, one), (other_name, other) in combinations(named, 2):
        reason = why_settings_differ(one.saved_settings(), other.saved_settings())
        shared = None if reason else shared_records(one.ranges.ranges, other.ranges.ranges)
        if shared:
            reason = f"their inputs overlap: both have learned {shared}"
        if reason:
            raise SettingsError(f"cannot merge {name} and {other_name}: {reason}")
    warn_of_other_features([each.learner for _, each in named])
    total = total_of_files([each.to_file() for _, each in named])
    reason = why_no_sum(TrainedModel.from_file(total, path))
    if reason:
        raise SettingsError(f"cannot merge into one model: {reason}")
    return total
