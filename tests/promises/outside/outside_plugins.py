"""A plugin of each kind, written against commit 4ccbf67. Never edit it to make a test pass."""

import hashlib
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import SerializeAsAny

from streamborn import Tokenizer as TokenizerStep
from streamborn import plugins
from streamborn.plugins import Description, Message, Prediction, RecordError, Span, Splits, State


class PairsCodec(plugins.Codec):
    def decode(self, data):
        return dict(map(unquote, pair.split("=")) for pair in data.decode().split(";"))

    def encode(self, record):
        pairs = (f"{key}={quote(str(value))}" for key, value in record.items())
        return ";".join(pairs).encode()


class ListSource(plugins.Source):
    path: Path

    def open(self, position):
        return _ListReader(self.path, position or 0, None)

    def split(self, position, workers):
        start, end = position or 0, len(self.path.read_bytes().splitlines())
        return Splits(Span(start, end), [[at, at + 1] for at in range(start, end)])

    def open_piece(self, piece):
        return _ListReader(self.path, *piece)

    def local_files(self):
        return [self.path]


class _ListReader(plugins.Reader):
    def __init__(self, path, at, end):
        self.path, self.at, self.lines = path, at, path.read_bytes().splitlines()[:end]

    def read(self, limit, timeout):
        numbers = range(self.at, min(self.at + limit, len(self.lines)))
        self.at += len(numbers)
        return [Message(self.lines[n], f"list:{n}") for n in numbers] or None

    def position(self):
        return self.at

    def commit(self, position):
        self.path.with_suffix(".acknowledged").write_text(str(position))

    def lag(self):
        return len(self.lines) - self.at


class JournalSink(plugins.Sink):
    path: Path

    def open(self, position):
        return _JournalWriter(self, position)

    def check(self):
        plugins.check_writable(self.path, as_folder=False)
        return True


class _JournalWriter(plugins.Writer):
    def __init__(self, sink, position):
        self.codec, self.file = sink.codec, sink.path.open("ab")
        if position is not None:
            self.file.seek(self.file.truncate(position))

    def write(self, messages):
        for payload, origin, key, _, optional in messages:
            facts = {"origin": origin, "key": key, "optional": "+".join(optional)}
            self.file.write(self.codec.encode({**payload, **facts}) + b"\n")

    def flush(self):
        self.file.flush()
        return self.file.tell()

    def close(self):
        self.file.close()


class Stems(plugins.Tokenizer):
    length: int = 7

    def tokenize(self, text):
        return {word[: self.length]: 1.0 for word in text.lower().split()}


class OverlapModel(plugins.Model):
    """Its estimator is a table of counts, by class and feature. The feature "" counts documents."""

    tokenizer: Annotated[SerializeAsAny[plugins.Tokenizer], plugins.by_name(plugins.Tokenizer)]

    def build(self):
        return defaultdict(Counter)

    def predict_learn(self, estimator, texts, labels):
        if "refused" in labels:
            raise RecordError("no class may have that name")
        predictions = []
        for text, label in zip(texts, labels, strict=True):
            votes = {k: sum(n for _, n in self.explain(estimator, text, k)) for k in estimator}
            best = max(sorted(votes), key=votes.get, default=None)
            share = votes.get(best, 0) / max(sum(votes.values()), 1)
            predictions.append(Prediction(best, share, None if best else "untrained"))
            if label is not None:
                estimator[label].update(["", *self.tokenizer.tokenize(text)])
        return predictions

    def explain(self, estimator, text, label=None):
        counts = estimator.get(label) if label else sum(estimator.values(), Counter())
        weights = [(word, counts[word]) for word in self.tokenizer.tokenize(text)]
        return sorted(weights, key=lambda pair: -pair[1])

    def labels(self, estimator):
        return list(estimator)

    def correct(self, estimator, text, label, age):
        estimator[label] -= Counter(["", *self.tokenizer.tokenize(text)])

    def dump(self, estimator):
        return State({}, estimator)

    def restore(self, state):
        return defaultdict(Counter, {k: Counter(counts) for k, counts in state.json.items()})

    def why_no_sum(self, estimator):
        return None

    def add(self, left, right):
        total = self.restore(left)
        for label, counts in right.json.items():
            total[label].update(counts)
        return self.dump(total)

    def describe(self, estimator):
        classes = {label: counts[""] for label, counts in estimator.items()}
        digest = hashlib.sha256(json.dumps(estimator, sort_keys=True).encode()).hexdigest()
        return Description(sum(classes.values()), classes, 0, digest)


def pipeline():
    from river import naive_bayes

    return TokenizerStep() | naive_bayes.MultinomialNB()
