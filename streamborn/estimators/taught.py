"""`streamborn.TaughtClassifier`."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from streamborn._errors import RecordError, SettingsError
from streamborn.answers.asking import check_threshold, is_sampled, is_young, label_named
from streamborn.documents.answers import Answers
from streamborn.estimators.base import StreamClassifier, learner_of
from streamborn.estimators.counting import CountingClassifier
from streamborn.estimators.thresholded import ThresholdClassifier
from streamborn.models.classes import label_as_text
from streamborn.plugins import NO_TAG, Label, Prediction

_MOST_REMEMBERED = 100_000  # replies
_log = logging.getLogger(__name__)


class TaughtClassifier(ThresholdClassifier):
    """Asks a teacher where a model is unsure, and learns its answer, as a job does.

    So `predict_one` may call the teacher, and may change the model.

    Parameters
    ----------
    model
        The classifier. It needs classes to choose from, such as those of its option `classes`.
    teacher
        Any function from a document to its label, or to several. If it raises an exception or names
        no class, the document gets None.
    min_probability, target_precision, unknown
        As for `ThresholdClassifier`. With neither of the first two, it asks below 0.55.
    sample
        The share of the other documents that it asks about, to measure the `agreement`.

    Examples
    --------
    >>> from streamborn import HybridBornClassifier, TaughtClassifier

    >>> def teacher(text):
    ...     return "billing" if "card" in text else "bug"
    >>> model = TaughtClassifier(HybridBornClassifier(classes=["billing", "bug"]), teacher)
    >>> model.predict_one("card was charged twice"), model.share_asked
    ('billing', 1.0)

    """

    def __init__(
        self,
        model: StreamClassifier,
        teacher: Callable[[Any], Any],
        min_probability: float = 0.0,
        target_precision: float | None = None,
        unknown: float | None = None,
        sample: float = 0.02,
    ) -> None:
        if not 0 <= sample <= 1:
            raise SettingsError("sample must lie from 0 to 1")
        if not callable(teacher):
            raise SettingsError("the teacher must be a function from a document to its label")
        super().__init__(model, min_probability, target_precision, unknown=unknown)
        check_threshold(model._plugin, self._answers())
        self.teacher = teacher
        self.sample = sample
        self.documents = self.asked = self.sampled = self.agreed = 0
        self.learned = learner_of(model).describe().documents
        # By a document's digest: the teacher's label, or None if it gave none or was outranked.
        self.replies: dict[bytes, Label | None] = {}

    @property
    def share_asked(self) -> float | None:
        return self.asked / self.documents if self.documents else None

    @property
    def agreement(self) -> float | None:
        """How often the model's own guess was the teacher's answer, on the random share."""
        return self.agreed / self.sampled if self.sampled else None

    def _answers(self) -> Answers:
        return super()._answers().with_teacher()

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """Return the model's answer if it is sure, or else the teacher's, or else None."""
        guess = self._decide(x, None)
        digest = _digest_of(x)
        self.documents += 1
        is_needed = bool(guess.reason) or is_young(self.learned, len(self._classes()))
        in_sample = is_sampled(digest.hex(), self.sample)
        if (is_needed or in_sample) and digest not in self.replies:
            self._ask(x, digest, guess, is_needed, in_sample)
        own = None if is_needed else guess.label
        return self._as_answer(self.replies.get(digest) or own)

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn a true label. It takes the place of the teacher's for the same document."""
        digest = _digest_of(x)
        teachers = self.replies.get(digest)
        if teachers:
            if isinstance(self.model, CountingClassifier):  # the others keep no counts of it
                with suppress(RecordError):
                    self.model.forget_one(x, self._as_answer(teachers))
            self.model.learn_one(x, y, w)
        else:
            super().learn_one(x, y, w)
            self.learned += 1
        self._remember(digest, None)

    def _classes(self) -> list[str]:
        return [each for each in learner_of(self.model).labels() if each != NO_TAG]

    def _ask(
        self, x: Any, digest: bytes, guess: Prediction, is_needed: bool, in_sample: bool
    ) -> None:
        classes = self._classes()
        if len(classes) < 2:
            raise SettingsError("a teacher needs classes to choose from: give the model `classes`")
        self.asked += 1
        try:
            reply = self.teacher(x)
        except Exception as error:
            _log.warning("The teacher failed with %s.", type(error).__name__)
            _log.debug("Its traceback, which may hold a key or a text:", exc_info=True)
            return
        label = label_named(_names_in(reply), classes, learner_of(self.model).multi_label)
        self._remember(digest, label)
        if label is None:
            _log.warning("The teacher's reply, of the type %s, is no class.", type(reply).__name__)
            return
        self.sampled += in_sample
        self.agreed += in_sample and guess.label == label
        self._policy.observe_audited(
            [(guess, label, 1 if is_needed else 1 / self.sample, in_sample)]
        )
        self.model.learn_one(x, self._as_answer(label))
        self.learned += 1

    def _remember(self, digest: bytes, label: Label | None) -> None:
        self.replies[digest] = label
        if len(self.replies) > _MOST_REMEMBERED:
            del self.replies[next(iter(self.replies))]


def _digest_of(x: Any) -> bytes:
    """An array's own spelling leaves out the middle of a long one."""
    if isinstance(x, Mapping):
        x = sorted((str(name), _digest_of(value)) for name, value in x.items())
    elif hasattr(x, "tolist"):
        x = x.tolist()
    return hashlib.sha256(ascii(x).encode()).digest()


def _names_in(reply: Any) -> list[str]:
    if isinstance(reply, Mapping):
        reply = [name for name, is_present in reply.items() if is_present]
    several = reply if isinstance(reply, list | tuple | set | frozenset) else [reply]
    return [label_as_text(each) for each in several if each is not None]
