import hashlib
import json
from collections import Counter, defaultdict
from typing import Annotated

from pydantic import SerializeAsAny

from streamborn.plugins import Description, Model, State, Tokenizer, by_name


class Votes:
    """Each feature has one vote, which it shares among the classes that it was seen in."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.classes: Counter[str] = Counter()
        self.features: dict[str, Counter[str]] = defaultdict(Counter)

    def learn_one(self, x: str, y: str) -> None:
        self.classes[y] += 1
        for feature in self.tokenizer.tokenize(x):
            self.features[feature][y] += 1

    def predict_proba_one(self, x: str) -> dict[str, float]:
        votes = Counter(dict.fromkeys(self.classes, 0.01))
        for feature in self.tokenizer.tokenize(x):
            seen = self.features.get(feature, Counter())
            votes.update({label: count / seen.total() for label, count in seen.items()})
        return {label: share / votes.total() for label, share in votes.items()}


class VotesModel(Model):
    """`Model` drives any estimator with those two methods. This adds how to save one."""

    tokenizer: Annotated[SerializeAsAny[Tokenizer], by_name(Tokenizer)]

    def build(self) -> Votes:
        return Votes(self.tokenizer)

    def dump(self, estimator: Votes) -> State:
        # A large model would use the arrays, which load far faster.
        return State(arrays={}, json={"classes": estimator.classes, "features": estimator.features})

    def restore(self, state: State) -> Votes:
        estimator = self.build()
        estimator.classes.update(state.json["classes"])
        estimator.features |= {name: Counter(seen) for name, seen in state.json["features"].items()}
        return estimator

    def describe(self, estimator: Votes) -> Description:
        content = json.dumps(self.dump(estimator).json, sort_keys=True)
        digest = hashlib.sha256(content.encode()).hexdigest()
        classes = estimator.classes
        return Description(classes.total(), classes, len(estimator.features), digest)
