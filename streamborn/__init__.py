"""Classify live feeds of text, and keep learning from them."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamborn.estimators.born import BornClassifier as BornClassifier
    from streamborn.estimators.files import load as load
    from streamborn.estimators.files import save as save
    from streamborn.estimators.hybrid import HybridBornClassifier as HybridBornClassifier
    from streamborn.estimators.layer import BornLayerClassifier as BornLayerClassifier
    from streamborn.estimators.semantic import SemanticBornClassifier as SemanticBornClassifier
    from streamborn.estimators.sphere import SphereLogisticRegression as SphereLogisticRegression
    from streamborn.estimators.taught import TaughtClassifier as TaughtClassifier
    from streamborn.estimators.thresholded import ThresholdClassifier as ThresholdClassifier
    from streamborn.estimators.transformer import Tokenizer as Tokenizer
    from streamborn.evaluation.notebook import evaluate as evaluate
    from streamborn.evaluation.searches import suspects as suspects
    from streamborn.evaluation.searches import topics as topics
    from streamborn.runtime.iteration import iter_source as iter_source

# Exports load on first use, so that the command line starts without numba or River.
_HOMES = {
    "BornClassifier": "estimators.born",
    "BornLayerClassifier": "estimators.layer",
    "HybridBornClassifier": "estimators.hybrid",
    "SemanticBornClassifier": "estimators.semantic",
    "SphereLogisticRegression": "estimators.sphere",
    "TaughtClassifier": "estimators.taught",
    "ThresholdClassifier": "estimators.thresholded",
    "Tokenizer": "estimators.transformer",
    "evaluate": "evaluation.notebook",
    "iter_source": "runtime.iteration",
    "load": "estimators.files",
    "save": "estimators.files",
    "suspects": "evaluation.searches",
    "topics": "evaluation.searches",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamborn' has no attribute {name!r}")
    return getattr(_import_module(f"streamborn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
