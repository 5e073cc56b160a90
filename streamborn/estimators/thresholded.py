"""`streamborn.ThresholdClassifier`."""

from collections.abc import Hashable, Mapping
from typing import Any

from river import base

from streamborn.answers.policy import AnswerPolicy
from streamborn.answers.ranking import Wanted, rank
from streamborn.documents.answers import Answers
from streamborn.documents.labels import classes_of, label_of
from streamborn.estimators.base import Presence, StreamClassifier, learner_of
from streamborn.models.classes import label_as_text
from streamborn.models.evidence import Evidence
from streamborn.models.scored import distributions_of
from streamborn.plugins import NO_TAG, Capability, Label, Prediction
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
    unknown
        It gives None for unfamiliar texts, and so for about this share of the known ones. The
        default is 0.02 if any threshold is set, and otherwise 0.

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
        unknown: float | None = None,
    ) -> None:
        self.unknown = unknown
        self.model = model
        self.min_probability = min_probability
        self.target_precision = target_precision
        self.classes = classes
        self._make_policy(model._provenance.get("evidence"))

    def _answers(self) -> Answers:
        table = {
            "min_probability": self.min_probability,
            "target_precision": self.target_precision,
            "unknown": self.unknown,
            "classes": {label_as_text(label): each for label, each in (self.classes or {}).items()},
        }
        with as_settings_error():
            return Answers.model_validate(table)

    def _make_policy(self, evidence: Evidence | None) -> None:
        if self.unknown:
            self.model._plugin.require_support(Capability.UNKNOWN)
        learner = learner_of(self.model)
        self._aliases = learner.aliases  # an edit of the classes replaces them
        self._policy = AnswerPolicy(self._answers(), learner, evidence)

    @property
    def _wrapped_model(self) -> StreamClassifier:
        return self.model

    def _decide(self, x: Any, label: Label | None) -> Prediction:
        learner = learner_of(self.model)
        if self._aliases is not learner.aliases:
            self._make_policy(self._policy.evidence())
        _, scored = self.model._run([x], proba=True)
        wanted = self._policy.wanted() or Wanted()
        predictions = rank(distributions_of(scored), [label], wanted, learner.multi_label)
        return self._policy.decide(predictions, [label])[0]

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Note how the thresholds would have done on the document, and then learn it."""
        classes = learner_of(self.model).rules().present_classes(self.model._classes_in(y))
        self._decide(x, label_of(map(label_as_text, classes)))
        self.model.learn_one(x, y, w)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """Return the answer, or None. With several labels, say of each whether it is answered."""
        prediction = self._decide(x, None)
        return self._as_answer(None if prediction.reason else prediction.label)

    def _as_answer(self, label: Label | None) -> Any:
        chosen = classes_of(label)
        learner = learner_of(self.model)
        answered = {each: label_as_text(each) in chosen for each in learner.classes.labels}
        if learner.multi_label:
            answered.pop(NO_TAG, None)
            return Presence(answered)
        return next(filter(answered.get, answered), None)

    def reason_one(self, x: Any) -> str | None:
        """Say why `predict_one` gives no answer, as a job's line would, or give None if it does."""
        return self._decide(x, None).reason

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        return self.model.predict_proba_one(x)

    def report(self) -> None:
        """Log a warning for each target that conflicts with another, or cannot be reached."""
        self._policy.warn(learner_of(self.model).labels())

    def __getstate__(self) -> dict[str, Any]:
        """Only plain data is pickled, so that the classes behind this one can change."""
        state = {name: each for name, each in vars(self).items() if not name.startswith("_")}
        return state | {"_evidence": self._policy.evidence()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.unknown = None  # which older pickles lack
        vars(self).update({name: each for name, each in state.items() if not name.startswith("_")})
        has_old_policy = "_policy" in state  # see streamborn/learning
        self._make_policy(state["_policy"].evidence() if has_old_policy else state["_evidence"])
