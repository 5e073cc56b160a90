"""Groups the documents that a model does not know, since some of those are tomorrow's classes."""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from streamborn._errors import RecordError
from streamborn.answers.classifier import TOO_FEW_LABELS, Classifier
from streamborn.documents.answers import Answers
from streamborn.documents.document import NO_MESSAGE, Document, Kind, Outcome, batch_of, results_in
from streamborn.documents.stage import Stage
from streamborn.features.tokenizer import WordsTokenizer
from streamborn.kernels.arrays import Array
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability

USUAL_SHARE = 0.05
MOST_DOCUMENTS = 4000  # that are grouped at once; the memory goes with the square of this
_LONGEST_TEXT = 5000  # characters
_WORDS = 8
_LEAST_LIFT = 2  # a telling word is so many times as frequent in its group as outside it
# How near a group's documents must be to each other, on average:
_VECTOR_DISTANCE = 0.9  # of the usual distance within one of the model's classes
_WORD_SIMILARITY = 0.6  # of the usual similarity to a document's fifth neighbour
_NEIGHBOUR = 5
_LEAST_SIMILARITY = 0.02
_ROWS_AT_ONCE = 500

_Bag = Mapping[str, float]


class Topic(NamedTuple):
    """A group of unknown documents."""

    words: list[str]  # that tell it from the other documents
    ids: list[str | int]  # the most typical first


class _Sample:
    """An even sample of a stream, which is the same in every run."""

    def __init__(self) -> None:
        self.count = 0
        self.documents: list[Document] = []
        self._random = random.Random(0)

    def add(self, document: Document) -> None:
        self.count += 1
        place = len(self.documents)
        if place == MOST_DOCUMENTS:
            place = self._random.randrange(self.count)
        if place < MOST_DOCUMENTS:
            short = replace(document, text=document.text[:_LONGEST_TEXT], message=NO_MESSAGE)
            self.documents[place : place + 1] = [short]


class TopicSearch(Stage):
    """Has a model sort documents into the known and the unknown, and holds a sample of each."""

    def __init__(self, model: TrainedModel, share: float) -> None:
        """It calls about that `share` of the known texts unknown too."""
        model.plugin.require_support(Capability.UNKNOWN)
        if model.learner.labels() and not model.learner.knows_the_familiar():
            raise RecordError(TOO_FEW_LABELS)
        self.classifier = Classifier(model, Answers(unknown=share), learns=False)
        self.unknown = _Sample()
        self._known = _Sample()

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        outcomes = self.classifier.classify(documents, learn=False)
        results = results_in(outcomes)
        predictions = [each.prediction for each in results if each.prediction]
        decided = self.classifier.scorer.policy.decide(predictions, [None] * len(results))
        for result, prediction in zip(results, decided, strict=True):
            if result.document.has_content():
                sample = self.unknown if prediction.reason else self._known
                sample.add(result.document)
        return outcomes

    def topics(self) -> list[Topic]:
        """List them, the largest first, or raise `RecordError` with why there is none."""
        documents = self.unknown.documents
        total = self.unknown.count + self._known.count
        if not total:
            raise RecordError("there is no document to look at")
        if len(documents) < 2:
            raise RecordError(f"{len(documents)} of the {total:,} documents are unknown")
        bags = list(map(_bag_of, documents))
        frequencies = Counter(word for bag in bags for word in bag)
        everywhere = frequencies.copy()
        for each in self._known.documents:
            everywhere.update(_bag_of(each).keys())
        n_all = len(documents) + len(self._known.documents)

        vectors = self.classifier.learner.vectors(batch_of(documents))
        if vectors:
            similarities = vectors.rows @ vectors.rows.T
            cut = _VECTOR_DISTANCE * vectors.class_spread
        else:
            weights = {w: math.log(n_all / everywhere[w]) for w, n in frequencies.items() if n > 1}
            similarities = _similarities_by_words(bags, weights)
            cut = 1 - _WORD_SIMILARITY * _usual_similarity(similarities)
        topics = [
            Topic(
                _telling_words([bags[d] for d in group], everywhere, n_all),
                [documents[d].id for d in group],
            )
            for group in _groups(similarities, cut)
        ]
        if not topics:
            raise RecordError(f"no two of the {len(documents):,} unknown documents are alike")
        return topics


def _bag_of(document: Document) -> _Bag:
    words = WordsTokenizer().tokenize(document.text)
    lower = {word: weight for word, weight in words.items() if word == word.lower()}
    return lower | dict.fromkeys(document.columns, 1.0)


def _similarities_by_words(bags: Sequence[_Bag], weights: Mapping[str, float]) -> Array:
    """Give the cosines. A word that no other document here has can link none, and is left out."""
    columns = {word: j for j, word in enumerate(weights)}
    rows: list[int] = []
    words: list[int] = []
    values: list[float] = []
    for d, bag in enumerate(bags):
        own = {word: math.sqrt(n) * weights[word] for word, n in bag.items() if word in weights}
        length = math.hypot(*own.values()) or 1
        rows += [d] * len(own)
        words += map(columns.__getitem__, own)
        values += [value / length for value in own.values()]
    table = csr_array((values, (rows, words)), (len(bags), len(columns) + 1), np.float32)
    similarities = np.empty((len(bags), len(bags)), np.float32)
    for start in range(0, len(bags), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        similarities[part] = (table[part] @ table.T).toarray()
    return similarities


def _usual_similarity(similarities: Array) -> float:
    """Long texts share far less of their words than short ones do, so the scale is their own."""
    place = max(len(similarities) - 1 - _NEIGHBOUR, 0)  # the last is the document itself
    neighbours = [np.partition(row, place)[place] for row in similarities]
    return max(float(np.median(neighbours)), _LEAST_SIMILARITY)


def _groups(similarities: Array, cut: float) -> list[list[int]]:
    """Join by average linkage. Give the groups of two or more, each with its most typical first."""
    distances = np.maximum(1 - squareform(similarities, checks=False), 0)
    numbers = fcluster(linkage(distances, "average"), cut, "distance")
    groups = []
    for number, size in Counter(numbers.tolist()).most_common():
        if size > 1:
            members = np.flatnonzero(numbers == number)
            closeness = similarities[np.ix_(members, members)].sum(1)
            groups.append(members[np.argsort(-closeness, kind="stable")].tolist())
    return groups


def _telling_words(bags: Sequence[_Bag], everywhere: Mapping[str, int], n_all: int) -> list[str]:
    """Those that many of a group's documents have, and few of the others."""
    scores = {}
    for word, count in Counter(word for bag in bags for word in bag).items():
        share = count / len(bags)
        elsewhere = (everywhere[word] - count + 1) / (n_all - len(bags) + 1)
        if count > 1 and share > _LEAST_LIFT * elsewhere:
            scores[word] = share * math.log(share / elsewhere) ** 2
    return sorted(scores, key=scores.__getitem__, reverse=True)[:_WORDS]
