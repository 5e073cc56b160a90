"""`streamborn.ThresholdClassifier`."""

from collections.abc import Hashable, Mapping
from typing import Any

from river import base

from streamborn.documents.answers import Answers
from streamborn.documents.labels import label_set, members
from streamborn.estimators.base import StreamClassifier, core_of
from streamborn.estimators.labels import ByLabel, label_as_text
from streamborn.estimators.models import distributions
from streamborn.learning.abstention import Evidence
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.ranking import Distributions, Wanted, rank
from streamborn.plugins import Prediction
from streamborn.plugins.options import as_settings_error


class ThresholdClassifier(base.Wrapper, base.Classifier):  # type: ignore[type-arg]
    """Has one of streamborn's classifiers answer as a job with these `[answers]` would.

    Parameters
    ----------
    model
        The classifier. If it was loaded, the thresholds start from the evidence in its file.
    min_probability
        Below this, `predict_one` gives None.
    target_precision
        It answers only above the probability at which recent answers had this precision.
    classes
        For some labels, a dict with a `target_precision` or a `target_recall` of their own.

    Examples
    --------
    >>> from streamborn import HybridBornClassifier, ThresholdClassifier

    >>> model = ThresholdClassifier(HybridBornClassifier(), min_probability=0.9)
    >>> model.learn_one("card was charged twice", "billing")
    >>> model.learn_one("the app crashed", "bug")
    >>> model.predict_one("the card crashed"), model.predict_one("charged twice")
    (None, 'billing')

    """

    def __init__(
        self,
        model: StreamClassifier,
        min_probability: float = 0.0,
        target_precision: float | None = None,
        classes: Mapping[Hashable, Mapping[str, float]] | None = None,
    ) -> None:
        self.model, self.classes = model, classes
        self.min_probability, self.target_precision = min_probability, target_precision
        table = {"min_probability": min_probability, "target_precision": target_precision}
        targets = {label_as_text(label): each for label, each in (classes or {}).items()}
        with as_settings_error():
            answers = Answers.model_validate(table | {"classes": targets})
        self._make_policy(answers, core_of(model).provenance.get("evidence"))

    def _make_policy(self, answers: Answers, evidence: Evidence | None) -> None:
        self._former = core_of(self.model).former  # an edit of the classes replaces it
        now = {label_as_text(k): label_as_text(v) for k, v in self._former.items() if v is not None}
        self._policy = AnswerPolicy(answers, evidence, renamed=lambda name: now.get(name, name))

    @property
    def _wrapped_model(self) -> StreamClassifier:
        return self.model

    def _decide(self, x: Any, label: str | None) -> Prediction:
        if self._former is not core_of(self.model).former:
            self._make_policy(self._policy.answers, self._policy.evidence())
        found = Distributions(*distributions(self.model, [x], [None]))
        wanted, is_set = self._policy.wanted() or Wanted(), core_of(self.model).multi_label
        return self._policy.decide(rank(found, [label], wanted, is_set), [label])[0]

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Note how the thresholds would have done on the document, and then learn it."""
        self._decide(x, label_set(map(label_as_text, core_of(self.model).labels_of(y))))
        self.model.learn_one(x, y, w)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """Return the answer, or None. With several labels, say of each whether it is answered."""
        label, _, reason = self._decide(x, None)
        chosen, core = [] if reason else members(label), core_of(self.model)
        answered = {each: label_as_text(each) in chosen for each in core.classes.labels}
        return (
            ByLabel(answered, False)
            if core.multi_label
            else next(filter(answered.get, answered), None)
        )

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        return self.model.predict_proba_one(x)

    def report(self) -> None:
        """Log a warning for each target that conflicts with another, or cannot be reached."""
        self._policy.warn(list(map(label_as_text, core_of(self.model).classes.labels)))
