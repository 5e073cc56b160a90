"""Classify live feeds of text, and keep learning from them."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamborn.estimators.born import BornClassifier
    from streamborn.estimators.hybrid import HybridBornClassifier
    from streamborn.estimators.layer import BornLayerClassifier
    from streamborn.estimators.sphere import SphereLogisticRegression
    from streamborn.estimators.transformer import Tokenizer
    from streamborn.learning.loading import load, save
    from streamborn.runtime.iteration import iter_source

__all__ = [
    "BornClassifier",
    "BornLayerClassifier",
    "HybridBornClassifier",
    "SphereLogisticRegression",
    "Tokenizer",
    "iter_source",
    "load",
    "save",
]

# Exports load on first use, so that the command line starts without numba or River.
_HOMES = {
    "BornClassifier": "estimators.born",
    "BornLayerClassifier": "estimators.layer",
    "HybridBornClassifier": "estimators.hybrid",
    "SphereLogisticRegression": "estimators.sphere",
    "Tokenizer": "estimators.transformer",
    "iter_source": "runtime.iteration",
    "load": "learning.loading",
    "save": "learning.loading",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamborn' has no attribute {name!r}")
    return getattr(_import_module(f"streamborn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
