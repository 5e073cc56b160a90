"""Finds the labels that are likely wrong, by what models say that have not seen them.

The documents are dealt into five folds, and each fold is predicted by a model of the other four.
That is done twice, the second time without learning from the labels that looked worst.
"""

import heapq
import random
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.answers.classifier import Classifier
from streamborn.documents.document import NO_MESSAGE, Document, Kind, Outcome, batch_of
from streamborn.documents.labels import classes_of, label_of
from streamborn.documents.stage import Stage
from streamborn.engines.tasks import answer_sets
from streamborn.kernels.arrays import Array
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Distributions, Label, Model

MOST_DOCUMENTS = 100_000  # at once
_MOST_CHARACTERS = 100_000_000
_FOLDS = 5
_FEWEST_DOCUMENTS = 2 * _FOLDS
_MOST_CLASSES_A_DOCUMENT = 0.9
_LEAST_PROBABILITY = 1e-7
_RIVAL_WEIGHT = 1.5  # a sure rival tells more than a label that is merely unlikely
_WORST_MARGIN = 2.0  # in logarithms


class Suspect(NamedTuple):
    """A document whose label the models would not give."""

    document: Document
    suggested: Label
    score: float  # the higher, the likelier it is wrong


class _Opinions(NamedTuple):
    """By document: the logarithms of its label's probability and its rival's, and that rival."""

    own: Array
    rival: Array
    suggested: list[Label | None]


class SuspectSearch(Stage):
    """Takes labelled documents a block at a time, and holds only the worst of earlier blocks."""

    def __init__(
        self, plugin: Model, limit: int, on_fold: Callable[[], None] = lambda: None
    ) -> None:
        """`on_fold` may end the search by raising."""
        self.labelled = 0
        self._plugin = plugin
        self._on_fold = on_fold
        self._limit = limit
        self._block: list[Document] = []
        self._characters = 0
        self._earlier: list[Document] = []  # the block before, from which a short one is filled
        self._classes: set[Label] = set()
        self._has_unique_labels = False
        self._found: list[Suspect] = []

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        for document in documents:
            if document.label and document.has_content():
                self._add(replace(document, message=NO_MESSAGE, kept=None))
        return super().process(documents, kind)

    def _add(self, document: Document) -> None:
        self.labelled += 1
        self._block.append(document)
        self._characters += len(document.text) + len(document.vector or b"")
        if len(self._classes) < 2 and document.label:
            self._classes.add(document.label)
        if len(self._block) >= MOST_DOCUMENTS or self._characters >= _MOST_CHARACTERS:
            self._search_block()

    def suspects(self) -> list[Suspect]:
        """List them, the likeliest first, or raise `RecordError` with why there can be none."""
        if self.labelled < _FEWEST_DOCUMENTS:
            raise RecordError(
                f"there are {self.labelled} labelled documents, and it takes {_FEWEST_DOCUMENTS}"
            )
        if len(self._classes) < 2:
            [only] = self._classes
            raise RecordError(f"every document has the label {only!r:.60}, so none stands out")
        self._search_block()
        if self._has_unique_labels and not self._found:
            raise RecordError("nearly every document has a label of its own, as if that were an id")
        return self._found

    def _new_model(self) -> TrainedModel:
        self._on_fold()
        return TrainedModel.new(self._plugin)

    def _search_block(self) -> None:
        block = self._block
        others = self._earlier[len(block) :]
        classes = {name for each in block + others for name in classes_of(each.label)}
        if len(classes) > max(_MOST_CLASSES_A_DOCUMENT * len(block + others), _FEWEST_DOCUMENTS):
            self._has_unique_labels = True
        elif block:
            found = _suspects_among(block, others, self._new_model)
            self._found = heapq.nlargest(self._limit, self._found + found, key=attrgetter("score"))
            self._earlier = block
        self._block = []
        self._characters = 0


def _suspects_among(
    block: list[Document], others: list[Document], new_model: Callable[[], TrainedModel]
) -> list[Suspect]:
    """The `others` are only learned from."""
    documents = block + others
    first = _by_folds(documents, np.ones(len(documents), bool), new_model, seed=0)
    second = _by_folds(documents, first.rival - first.own < _WORST_MARGIN, new_model, seed=1)
    own = first.own + second.own
    rival = first.rival + second.rival
    scores = _RIVAL_WEIGHT * rival - own
    found = []
    for d in np.flatnonzero(rival[: len(block)] > own[: len(block)]).tolist():
        suggestions = (each.suggested[d] for each in (second, first))
        suggested = next((each for each in suggestions if each not in (None, block[d].label)), None)
        if suggested:
            found.append(Suspect(block[d], suggested, float(scores[d])))
    return found


def _by_folds(
    documents: list[Document], is_trusted: Array, new_model: Callable[[], TrainedModel], seed: int
) -> _Opinions:
    order = random.Random(seed).sample(range(len(documents)), len(documents))
    opinions = _Opinions(np.zeros(len(order)), np.zeros(len(order)), [None] * len(order))
    for fold in range(_FOLDS):
        classifier = Classifier(new_model(), predicts=False)
        learner = classifier.learner
        lessons = [d for place, d in enumerate(order) if place % _FOLDS != fold and is_trusted[d]]
        classifier.learn([documents[d] for d in lessons])
        learner.flush()
        held_out = order[fold::_FOLDS]
        limit = learner.distributions_limit()
        for start in range(0, len(held_out), limit):
            places = held_out[start : start + limit]
            some = [documents[d] for d in places]
            found = learner.distributions(batch_of(some, with_labels=False))
            _note(opinions, places, some, found, learner.multi_label)
    return opinions


def _note(
    opinions: _Opinions,
    places: list[int],
    documents: list[Document],
    found: Distributions,
    multi_label: bool,
) -> None:
    """With several labels, a document is as doubtful as the class on which it differs most."""
    if not found.names:
        return
    columns = {name: k for k, name in enumerate(found.names)}
    is_own = np.zeros(found.rows.shape, bool)
    for d, document in enumerate(documents):
        is_own[d, [columns[name] for name in classes_of(document.label) if name in columns]] = True
    if multi_label:
        own = np.where(is_own, found.rows, 1 - found.rows).min(1)
        rival = 1 - own
        is_suggested = answer_sets(found.rows)
    else:
        own = (found.rows * is_own).sum(1)
        others = np.where(is_own, -1, found.rows)
        rival = others.max(1)
        is_suggested = np.arange(len(found.names)) == others.argmax(1)[:, None]
    opinions.own[places] = np.log(np.maximum(own, _LEAST_PROBABILITY))
    opinions.rival[places] = np.log(np.maximum(rival, _LEAST_PROBABILITY))
    for place, row, prediction in zip(places, is_suggested, found.predictions, strict=True):
        if not prediction.reason:  # with no word to go by, it has no opinion
            opinions.suggested[place] = label_of(
                found.names[k] for k in np.flatnonzero(row).tolist()
            )
