"""What is done with a batch's texts and labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from streamborn._errors import RecordError
from streamborn.plugins import Prediction
from streamborn.runtime.records import Reject
from streamborn.storage.learner import Learner


class Explained(NamedTuple):
    prediction: Prediction
    words: list[tuple[object, float]]


Outcome = Prediction | Explained | Reject | None
Step = Callable[[Sequence[str], Sequence[str | None]], Sequence[Outcome] | None]
"""It may or may not predict. If it raises `RecordError`, it has changed nothing."""


def predicting(learner: Learner, learn: bool, explain: int = 0) -> Step:
    """The step goes with the learner, also if that becomes another."""

    def step(texts: Sequence[str], labels: Sequence[str | None]) -> Sequence[Outcome]:
        taught = labels if learn else [None] * len(texts)
        return learner.model.predict_learn(learner.estimator, texts, taught)

    def explained(text: str, label: str | None) -> Outcome:
        # First, because learning the document changes the reasons.
        words = learner.model.explain(learner.estimator, text)[:explain]
        words = [pair for pair in words if pair[1] > 0]
        [outcome] = isolated(step, [text], [label])
        return Explained(outcome, words) if isinstance(outcome, Prediction) else outcome

    if not explain:
        return step
    learner.model.explain(learner.estimator, "")  # refuses now a type that cannot
    return lambda texts, labels: list(map(explained, texts, labels))


def learning(learner: Learner) -> Step:
    return lambda texts, labels: learner.model.learn(learner.estimator, texts, labels)


def isolated(step: Step, texts: Sequence[str], labels: Sequence[str | None]) -> Sequence[Outcome]:
    """Take a step, in which a document that the model refuses costs only itself."""
    if not texts:
        return []
    try:
        return step(texts, labels) or [None] * len(texts)
    except RecordError as error:
        if len(texts) == 1:
            return [Reject(str(error))]
    halves = slice(len(texts) // 2), slice(len(texts) // 2, None)
    return [each for half in halves for each in isolated(step, texts[half], labels[half])]
