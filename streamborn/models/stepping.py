"""The learners that take gradient steps on torch: those of `born-layer` and `sphere`."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamborn.engines.tasks import NO_CLASS
from streamborn.features.featurizer import Chunk, Features, Featurizer
from streamborn.features.mappings import unspell
from streamborn.kernels.arrays import Array, ranked
from streamborn.models.learner import ClassOptions, EngineLearner
from streamborn.plugins import Batch

if TYPE_CHECKING:
    from streamborn.engines.torch.trainer import Trainer


class SteppingLearner(EngineLearner["Trainer"]):
    """Queues documents, and takes a step on each full queue."""

    def __init__(
        self, featurizer: Featurizer, engine: "Trainer", options: ClassOptions, seed: int
    ) -> None:
        super().__init__(featurizer, engine, options)
        self._seed = seed

    def tick(self) -> bool:
        with self.lock:
            return self.engine.step_if_overdue()

    def flush(self) -> None:
        with self.lock:
            self.engine.flush()

    def shuffled_passes(
        self, features_in: Callable[[Array], Features], labels: Sequence[Hashable]
    ) -> Iterator[None]:
        """Yield after each pass. `features_in` gives the documents in the order that it is told."""
        random = np.random.default_rng(self._seed)
        order = random.permutation(len(labels))
        features = features_in(order)
        shuffled = [labels[d] for d in order]
        classes, tasks = self.plan(features.has_features, shuffled, np.ones(len(labels)))
        for _ in self.engine.epochs(features.chunks, tasks, random):
            self.adopt(classes)
            yield

    def epochs(self, batch: Batch) -> Iterator[None]:
        def features_in(order: Array) -> Features:
            return self.featurizer.of_batch(batch.select(order.tolist()))

        return self.shuffled_passes(features_in, self._labels_of(batch))

    def word_weights(self, chunk: Chunk, label: Hashable) -> list[tuple[Any, float]]:
        with self.lock:
            return self._listed(*self._contributions(chunk, label))

    def top_words(self, label: Hashable, n: int) -> list[tuple[Any, float]]:
        with self.lock:
            return self._listed(*self._class_weights(label), n=n)

    def _contributions(self, chunk: Chunk, label: Hashable) -> tuple[Array, Array]:
        k = self._class_to_explain(chunk, label)
        if k == NO_CLASS:
            return np.zeros(0, np.int64), np.zeros(0)
        return self.engine.contributions(chunk, k)

    def _class_weights(self, label: Hashable) -> tuple[Array, Array]:
        words = np.arange(self.engine.lexicon.n_known)
        return words, self.engine.weights(words, self._number_of(label))

    def _listed(self, words: Array, *columns: Array, n: int | None = None) -> list[Any]:
        """Name the words, largest first by the first column. Those at zero are left out."""
        places = ranked(columns[0])[:n]
        names = map(unspell, map(self.engine.lexicon.vocabulary.spelling, words[places]))
        return list(zip(names, *(each[places].tolist() for each in columns), strict=True))

    def take_back(self, document: Batch, age: int) -> None:
        with self.lock:
            self.engine.expect_again(self.featurizer.only(document))

    def forget(self, document: Batch, age: int) -> None:
        [label] = self._labels_of(document)
        with self.lock:
            self.classes.number_of(self.rules().present_class(label))  # refuses an unknown one
            self.engine.uncount(self.featurizer.of_batch(document).chunks)

    def drop_unused_words(self) -> None:
        with self.lock:
            self.engine.uncount([])

    def what_forgetting_removes(self) -> str:
        return (
            "Words that no other document had are gone, but the steps that the model took on the "
            "others cannot be removed."
        )


class LayerLearner(SteppingLearner):
    """Its weights are complex. In `polar` form, each is listed with its modulus and its phase."""

    def word_weights(self, chunk: Chunk, label: Hashable, polar: bool = False) -> list[Any]:
        with self.lock:
            words, terms = self._contributions(chunk, label)
            terms = terms * np.exp(-1j * np.angle(terms.sum() + self.engine.reference))
            if polar:
                return self._listed(words, abs(terms), np.angle(terms))
            return self._listed(words, terms.real)

    def top_words(self, label: Hashable, n: int, polar: bool = False) -> list[Any]:
        with self.lock:
            words, weights = self._class_weights(label)
            if self.engine.reference:  # a word that is out of phase with it speaks against
                weights = weights * (weights.real > 0)
            if polar:
                return self._listed(words, abs(weights), np.angle(weights), n=n)
            return self._listed(words, abs(weights), n=n)
