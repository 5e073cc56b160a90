"""Draws a model and a story of what happens to it, and plays that on a simple reference.

The reference is a River classifier and a dict. It knows nothing of batches, ledgers or journals.
"""

import random
import warnings
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass

import streamborn

CLASSES = {
    "born": streamborn.BornClassifier,
    "hybrid": streamborn.HybridBornClassifier,
    "semantic": streamborn.SemanticBornClassifier,
    "sphere": streamborn.SphereLogisticRegression,
    "born-layer": streamborn.BornLayerClassifier,
}
TOPICS = ["billing", "bug", "sales", "login", "parcel"]


@dataclass
class Event:
    """One of: document, label, undo, forget, rename, merge, retire and kill."""

    kind: str
    id: str = ""
    record: dict | None = None  # of a document or a label
    names: tuple = ()  # of an edit: the old class, and any new one
    answer: dict | None = None  # what the reference thought of a document, before it learned it
    status: str | None = None  # of a label; None if it is refused


class Story:
    def __init__(self, seed, length=60, has_undos=True):
        self.seed, self.has_undos = seed, has_undos
        self.random = random.Random(seed)
        self.type = list(CLASSES)[seed % len(CLASSES)]
        self.options, self.fields = self._draw_settings()
        self.multi_label = self.options.get("multi_label", False)
        # In Python no label can be taken back from a step, nor at the age that it has reached.
        self.takes_back = "batch_size" not in self.options and "half_life" not in self.options
        self.model = CLASSES[self.type](**self.options, **self.fields)
        self.kept = {}  # the record and the classes of each id
        self.names = {name: name for name in TOPICS}  # what each has become; None if retired
        self.events = []
        with warnings.catch_warnings(action="ignore"):  # of approximate forgetting
            for _ in range(length // 3):
                self._document()
            self.opening, self.after_opening = list(self.events), deepcopy(self.model)
            steps = [self._document, self._label, self._early_label, self._undo, self._kill]
            for step in self.random.choices(steps, [6, 9, 1, 3, 2], k=length - length // 3):
                step()
                if self.random.random() < 0.08:
                    self.random.choice([self._forget, self._edit, self._edit])()
        self._kill()

    def _draw_settings(self):
        chance, options, fields = self.random.random, {}, {}
        if self.type in ("sphere", "born-layer"):
            options["batch_size"] = 4
        elif chance() < 0.2:
            options["half_life"] = 15
        if self.type in ("hybrid", "semantic") and chance() < 0.4:
            options["multi_label"] = True
        if chance() < 0.4:
            options["max_features"] = 150
        if chance() < 0.3:
            options |= {"classes": TOPICS, "closed_classes": True}
        if chance() < 0.4:
            fields["categories"] = ["plan"]
        if self.type == "semantic":
            fields["vector"] = "vector"
        return options, fields | {"text": "text"}

    def _draw_label(self, topic):
        """It goes by the names that the classes had at first."""
        if self.multi_label:
            return sorted({topic, *self.random.sample(TOPICS, self.random.randrange(2))})
        return topic

    def _classes(self, label):
        labels = label if self.multi_label else [label]
        return {self.names[name] for name in labels} - {None}

    def _draw_record(self):
        rng = self.random
        topic = rng.choice([name for name in TOPICS if self.names[name]])
        words = [f"{topic}{rng.randrange(5)}" for _ in range(2)]
        words += [f"w{int(rng.paretovariate(0.3))}" for _ in range(rng.randrange(1, 6))]
        vector = [round(rng.gauss(name == topic, 0.4), 3) for name in TOPICS]
        record = {"id": f"D{len(self.events)}", "text": " ".join(words), "vector": vector}
        return record | {"plan": rng.choice(["pro", "free"])}, self._draw_label(topic)

    def _target(self, classes):
        return classes if self.multi_label else min(classes)

    def _learn(self, id_, classes):
        record = self.kept[id_][0]
        self.model.learn_one(record, self._target(classes))
        self.kept[id_] = record, classes

    def _take_back(self, id_):
        record, classes = self.kept[id_]
        if classes:
            with suppress(ValueError):  # the counts may no longer hold it
                self.model.forget_one(record, self._target(classes))
        self.kept[id_] = record, None

    def answer(self, record):
        """Give each class's probability."""
        return dict(self.model.predict_top_one(record, k=99))

    def _document(self):
        record, label = self._draw_record()
        event = Event("document", record["id"], record, answer=self.answer(record))
        self.kept[event.id] = record, None
        if self.random.random() < 0.6:
            event.record = record | {"label": label}
            self._learn(event.id, self._classes(label))
        self.events.append(event)

    def _early_label(self):
        record, label = self._draw_record()
        id_ = record["id"]
        self.events.append(Event("label", id_, {"id": id_, "label": label}, status="waiting"))
        self.events.append(Event("document", id_, record, answer=self.answer(record)))
        self.kept[id_] = record, None
        self._learn(id_, self._classes(label))

    def _label(self):
        ids = [id_ for id_, (_, old) in self.kept.items() if self.takes_back or old is None]
        if not ids:
            return
        id_, label = self.random.choice(ids), self._draw_label(self.random.choice(TOPICS))
        event = Event("label", id_, {"id": id_, "label": label})
        old, new = self.kept[id_][1], self._classes(label)
        if new == old and new:
            event.status = "repeated"
        elif new:
            event.status = "learned" if old is None else "corrected"
            self._take_back(id_)
            self._learn(id_, new)
        self.events.append(event)

    def _undo(self):
        if self.takes_back and self.has_undos:
            id_ = self.random.choice(list(self.kept))
            self._take_back(id_)
            self.events.append(Event("undo", id_))

    def _forget(self):
        if self.takes_back:
            id_ = self.random.choice(list(self.kept))
            self._take_back(id_)
            del self.kept[id_]
            self.events.append(Event("forget", id_))

    def _edit(self):
        classes = sorted(self.answer(self._draw_record()[0]))
        if len(classes) < 3:
            return
        kind = self.random.choice(["rename", "merge", "retire"])
        old, other = self.random.sample(classes, 2)
        new = {"rename": f"{old} {len(self.events)}", "merge": other, "retire": None}[kind]
        if new:
            self.model.merge_classes([old], into=new)
        else:
            self.model.retire_class(old)
        self.names = {name: new if now == old else now for name, now in self.names.items()}
        for id_, (record, own) in self.kept.items():
            if own:
                self.kept[id_] = record, {new if name == old else name for name in own} - {None}
        self.events.append(Event(kind, names=(old, new)))

    def _kill(self):
        self.events.append(Event("kill"))
