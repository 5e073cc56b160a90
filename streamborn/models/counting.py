"""The learners that count words by class: those of `born`, `hybrid` and `semantic`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from streamborn._errors import RecordError
from streamborn.engines import familiarity
from streamborn.engines.born import snapshot
from streamborn.engines.born.engine import Engine
from streamborn.engines.born.packing import Settings
from streamborn.engines.dense.memory import as_learned
from streamborn.engines.familiarity import Familiarity
from streamborn.engines.tasks import NO_CLASS
from streamborn.features.featurizer import Chunk, Featurizer
from streamborn.features.mappings import unspell
from streamborn.kernels.arrays import Array, digest_in_order
from streamborn.kernels.threads import has_spare_core
from streamborn.models.learned import Learned
from streamborn.models.learner import ClassOptions, EngineLearner
from streamborn.plugins import Batch, Learner, Tokenizer, Vectors
from streamborn.plugins.registry import resolve


class CountingLearner(EngineLearner[Any]):
    """Its counts can be taken back, document by document."""

    drops_empty_classes = True

    def __init__(
        self, featurizer: Featurizer, engine: Any, options: ClassOptions, settings: Settings
    ) -> None:
        super().__init__(featurizer, engine, options)
        self._settings = settings
        self._scale = {"a": settings.a, "b": settings.b, "h": settings.h, "idf": featurizer.idf}
        self.familiarity = Familiarity("answers")
        self._flattening = familiarity.AS_THEY_ARE  # Born's rule is flat, and ignores the order
        if settings.multi_label:
            self._flattening = familiarity.TOWARDS_ZERO
        elif settings.hybrid:
            self._flattening = familiarity.TOWARDS_EVEN

    # Familiarity

    def _judge(self, tasks: Array, probabilities: Array) -> None:
        self.familiarity.judge(tasks, probabilities, self._flattening)

    def _predict_one(self, chunk: Chunk, probabilities: Array) -> None:
        self.engine.predict_one(chunk, probabilities)
        if self._flattening:
            self._judge(self.engine.last_task, probabilities)

    def _learn_one(self, chunk: Chunk, k: int, weight: float) -> None:
        self.engine.learn_one(chunk, k, weight)
        self.familiarity.add(self.engine.last_task)

    def _evidence(self) -> list[Familiarity]:
        return [self.familiarity]

    def knows_the_familiar(self) -> bool:
        return self.familiarity.has_evidence()

    def take_familiarity(self, other: Learner) -> None:
        if isinstance(other, CountingLearner):
            self.familiarity.restore(other.familiarity.snapshot())

    def options_changed(self, before: Mapping[str, Any]) -> None:
        super().options_changed(before)
        if any(before.get(name, now) != now for name, now in self._scale.items()):
            self.familiarity.clear()  # it was measured on another scale

    def _with_arrays(self, arrays: Mapping[str, Array]) -> Learned:
        for each in self._evidence():
            arrays = {**arrays, **each.snapshot()}
        return super()._with_arrays(arrays)

    def restore(self, learned: Learned, check: bool = False) -> None:
        arrays, evidence = familiarity.split(learned.arrays)
        with self.lock:
            super().restore(learned._replace(arrays=arrays), check)
            for each in self._evidence():
                each.restore(evidence)

    # Explaining and forgetting

    def word_weights(self, chunk: Chunk, label: Hashable) -> list[tuple[Any, float]]:
        with self.lock:
            k = self._class_to_explain(chunk, label)
            words = [] if k == NO_CLASS else self.engine.explain(chunk, k)
        return [(unspell(spelling), weight) for spelling, weight in words]

    def top_words(self, label: Hashable, n: int) -> list[tuple[Any, float]]:
        with self.lock:
            words = self.engine.top_words(self._number_of(label), n)
        return [(unspell(spelling), weight) for spelling, weight in words]

    def subtract(self, chunk: Chunk, labels: Sequence[Hashable], weight: float, age: int) -> None:
        """Take back the counts of a document that was learned `age` documents ago."""
        with self.lock:
            labels = self.rules().present_classes(labels)
            if not (weight and chunk.bags.bounds[1]):
                return
            for label in sorted(labels, key=self.classes.number_of):  # which refuses an unknown one
                k = self.classes.number_of(label)
                if not self.engine.forget(chunk, k, weight, age):
                    raise RecordError(
                        f"cannot forget a document that was not learned as {label!r} with "
                        f"w={weight:g}"
                    )
                if self.engine.n_classes < len(self.classes.labels):
                    self.classes = self.classes.without(k)

    def take_back(self, document: Batch, age: int) -> None:
        [label] = self._labels_of(document)
        labels = label if self.multi_label else [label]
        self.subtract(self.featurizer.only(document), labels, 1.0, age)

    def why_inexact(self) -> str | None:
        reason: str | None = self.engine.why_inexact()
        return reason

    def what_forgetting_removes(self) -> str:
        reason = self.why_inexact()
        if reason:
            said = f"The counts were reduced only approximately, since {reason}."
        else:
            said = "The counts are exactly as if it had never been learned."
        if self._settings.hybrid:
            said += (
                " Words that no other document had are gone, but the step that hybrid took on the "
                "others cannot be removed."
            )
        return said

    def why_no_sum(self) -> str | None:
        if self._settings.hybrid:
            return super().why_no_sum()
        if len(self.classes.labels) > self.options.max_classes:
            return f"it has more classes than max_classes ({self.options.max_classes:,})"
        return self.why_inexact()

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        return snapshot.digest(arrays, class_names)

    def warm_up(self) -> None:
        super().warm_up()
        options = ClassOptions({}, is_closed=False, max_classes=2, multi_label=False)
        settings = self._settings._replace(hybrid=False, half_life=None, max_features=None)
        words = Featurizer(resolve(Tokenizer, "words"), idf=None, chunk_characters=100)
        scratch = CountingLearner(words, Engine(settings), options, settings)
        scratch.engine.warm_up(words.one("a"))
        scratch.familiarity.add(scratch.engine.last_task)
        scratch.learn(Batch(["a", "a"], ["one", "two"]))

    def wants_thread(self) -> bool:
        if self.featurizer.embedder:  # its encoder has the other cores
            return False
        return self.featurizer.is_compiled and has_spare_core(self._settings.threads)

    def prepare(self, batch: Batch) -> list[Chunk]:
        return self.featurizer.prepare(batch)


class SemanticLearner(CountingLearner):
    """It also has a memory of examples."""

    def _evidence(self) -> list[Familiarity]:
        return [self.familiarity, self.engine.of_words]

    def nearest_examples(
        self, chunk: Chunk, label: Hashable, n: int, quote: bool
    ) -> list[tuple[str, float]]:
        with self.lock:
            k = self._class_to_explain(chunk, label)
            return [] if k == NO_CLASS else self.engine.nearest(chunk, k, n, as_ids=not quote)

    def vectors(self, batch: Batch) -> Vectors:
        embedder = self.featurizer.embedder
        assert embedder
        with self.lock:
            return Vectors(embedder.vectors(batch), self.engine.class_spread())

    def nearest(self, document: Batch, n: int, quote: bool) -> list[tuple[str, float]]:
        return self.nearest_examples(self.featurizer.only(document), None, n, quote)

    def what_forgetting_removes(self) -> str:
        return (
            f"{super().what_forgetting_removes()} Its vector has left the memory and the class "
            "means. The weights that combine those keep a small trace of it."
        )

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        return digest_in_order(as_learned(familiarity.split(arrays)[0]), class_names)
