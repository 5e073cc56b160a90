"""Adding models up."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

from streamborn._errors import SettingsError
from streamborn.learning.built_in import BuiltIn
from streamborn.learning.classifier import Classifier
from streamborn.learning.model_settings import choose_model, settings_of
from streamborn.learning.ranges import shared_records
from streamborn.plugins import Model
from streamborn.plugins.options import why_settings_differ
from streamborn.storage.model_file import ModelFile

_T = TypeVar("_T")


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


def why_no_parts(classifier: Classifier) -> str | None:
    """Say why parts that are learned apart might not add up to what one process would learn."""
    has_cap = settings_of(classifier.model).get("max_features")
    return classifier.why_no_sum() or ("it has max_features" if has_cap else None)


def without_names(model: Model) -> Model:
    """Give the model for a part. The names of the classes must be in the sum only once."""
    return (
        model.model_copy(update={"classes": None, "closed_classes": False})
        if isinstance(model, BuiltIn)
        else model
    )


def merged(named: Sequence[tuple[str, Classifier]]) -> ModelFile:
    """Add named models, or say why their sum would not be a model of all their documents."""
    for name, classifier in named:
        if reason := classifier.why_no_sum():
            raise SettingsError(f"cannot merge {name}: {reason}")
    for (name, one), (other_name, other) in combinations(named, 2):
        reason = why_settings_differ(one.saved_settings(), other.saved_settings())
        if not reason and (shared := shared_records(one.ranges, other.ranges)):
            reason = f"their source ranges overlap: both have learned {shared}"
        if reason:
            raise SettingsError(f"cannot merge {name} and {other_name}: {reason}")
    total = total_of_files([each.to_file() for _, each in named])
    if reason := Classifier.from_file(total).why_no_sum():
        raise SettingsError(f"cannot merge into one model: {reason}")
    return total
