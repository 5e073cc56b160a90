"""The arrays that a trainer is saved as, beside those of its parameters."""

from collections.abc import Mapping

import numpy as np

from streamborn.engines.torch.parameters import Parameters
from streamborn.features.eviction import spellings_of
from streamborn.kernels.arrays import Layout, check_layout
from streamborn.kernels.jit import Array

Snapshot = Mapping[str, Array]

# These names are part of the model file's format.
_OWN = {
    "spellings": (np.uint8, "octet"),
    "spelling_lengths": (np.uint32, "word"),
    "word_documents": (np.int64, "known word"),  # the first words; the others are only queued
    "class_documents": (np.int64, "class"),  # queued ones included
    "class_weights": (np.float64, "class"),
    "stepped_classes": (np.int64, "model"),
    "evicted_words": (np.int64, "model"),
    "queue_words": (np.int64, "term"),
    "queue_values": (np.float64, "term"),
    "queue_lengths": (np.int64, "document"),
    "queue_use_idf": (np.bool_, "document"),
    "queue_classes": (np.int64, "document"),
    "queue_weights": (np.float64, "document"),
}


def empty(parameters: Parameters) -> dict[str, Array]:
    own: dict[str, Array]
    own = {name: np.zeros(int(per == "model"), dtype) for name, (dtype, per) in _OWN.items()}
    layout = parameters.layout(0, 0)
    return own | {name: np.zeros(shape, dtype) for name, (dtype, shape) in layout.items()}


def of_parameters(snapshot: Snapshot) -> dict[str, Array]:
    return {name: array for name, array in snapshot.items() if name not in _OWN}


def of_words(snapshot: Snapshot, is_kept: Array, parameters: Parameters) -> dict[str, Array]:
    """Leave some words out of a snapshot whose queue is empty."""
    return {
        **snapshot,
        **spellings_of(snapshot["spellings"], snapshot["spelling_lengths"], is_kept),
        **parameters.of_words(of_parameters(snapshot), is_kept),
        "word_documents": snapshot["word_documents"][is_kept],
    }


def check(snapshot: Snapshot, n_classes: int, parameters: Parameters, is_dense: bool) -> None:
    """Raise `ValueError` unless the arrays fit each other."""
    lengths = {
        "octet": snapshot["spelling_lengths"].sum(),
        "word": snapshot["spelling_lengths"].size,
        "known word": snapshot["word_documents"].size,
        "class": n_classes,
        "model": 1,
        "term": snapshot["queue_lengths"].sum(),
        "document": snapshot["queue_lengths"].size,
    }
    layout: Layout = {name: (dtype, (lengths[per],)) for name, (dtype, per) in _OWN.items()}
    stepped = int(snapshot["stepped_classes"][0])
    check_layout(snapshot, {**layout, **parameters.layout(lengths["known word"], stepped)})
    for name in _OWN:
        if (snapshot[name] < 0).any() and not (is_dense and name == "queue_values"):
            raise ValueError(f"its array {name} has negative values")
    if not (
        stepped <= n_classes
        and lengths["known word"] <= lengths["word"]
        and (snapshot["queue_words"] < lengths["word"]).all()
        and (snapshot["queue_classes"] < n_classes).all()
        and snapshot["queue_lengths"].all()
        and not (is_dense and (snapshot["queue_lengths"] != lengths["word"]).any())
    ):
        raise ValueError("its queue does not match its words and classes")
