"""Makes the pickled `ThresholdClassifier` in tests/fixtures/f005019. Run it with that commit."""

import json
import pickle
from pathlib import Path

from streamborn import HybridBornClassifier, ThresholdClassifier

WORDS = {"billing": "card charged refund", "bug": "app crashed slow", "sales": "price quote ship"}


def stream(start, stop):
    for n in range(start, stop):
        label = list(WORDS)[n % 3]
        other = list(WORDS.values())[n * n % 7 % 3]
        own = WORDS[label].split()[n % 5 % 3] if n % 4 else "help"
        yield f"{own} {other.split()[n % 11 % 3]}", label


def answers(model):
    found = []
    for text, label in stream(150, 250):
        found.append(model.predict_one(text))
        model.learn_one(text, label)
    return found


if __name__ == "__main__":
    targets = {"bug": {"target_recall": 0.8}, "sales": {"target_precision": 0.7}}
    model = ThresholdClassifier(HybridBornClassifier(), target_precision=0.8, classes=targets)
    for text, label in stream(0, 150):
        model.learn_one(text, label)
    Path("thresholds.pickle").write_bytes(pickle.dumps(model))
    Path("thresholds.json").write_text(json.dumps(answers(model)))
