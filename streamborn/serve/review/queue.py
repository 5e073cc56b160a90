"""Which kept document a person should label next."""

import heapq
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from streamborn.documents.answers import WITHHELD, hash_fraction
from streamborn.documents.document import Document, Mark, Outcome, Parsed, results_in
from streamborn.labels.joiner import Joiner
from streamborn.plugins import Prediction
from streamborn.serve.review.backlog import Need, ReviewBacklog, content_key
from streamborn.state import ledger_pages
from streamborn.state.ledger_pages import Waiting
from streamborn.state.ledger_rows import Entry

_MOST_MARGINS = 2000
_RESCORED = 150  # of the least sure, and as many of the others
_RESCORED_WITH_AN_ENCODER = 16
_LARGER_DRAWS = (200, 800)
_RECENT_DOCUMENTS = 50_000
_AUDIT_EVERY = 8  # turns, if no threshold says which documents need a person
_LEASE_SECONDS = 600
_MOST_REVIEWERS = 1000


class Item(NamedTuple):
    """A document to review, with what the model makes of it now."""

    entry: Entry
    prediction: Prediction
    is_audit: bool


@dataclass
class _Reviewer:
    """What one person holds, and the contents that they have passed over."""

    held: Entry | None = None
    until: float = 0
    skipped: set[int] = field(default_factory=set)


class ReviewQueue:
    """The document whose two best classes are closest comes first, as in margin sampling.

    Scoring all documents after each label would take too long. So each turn scores the least sure
    again, and a random few of the others.
    """

    def __init__(
        self, joiner: Joiner, suggest: Callable[[Sequence[Document]], list[Outcome]]
    ) -> None:
        self.ledger = joiner.ledger
        self._classifier = joiner.classifier
        self._answers = joiner.classifier.answers
        self._suggest = suggest
        self.backlog = ReviewBacklog(self.ledger, self._answers, self._note_new)
        self._margins: dict[int, float] = {}  # of the least sure, by their numbers
        self._reviewers: OrderedDict[str, _Reviewer] = OrderedDict()
        self._random = np.random.default_rng(0)
        self._turns = 0
        self.is_searching = False  # the last turn found nothing, but another one may

    def next_for(
        self, name: str, skip: str | None = None, wanted: str | None = None
    ) -> Item | None:
        """Hand a reviewer a document that nobody else holds, in place of the one that they held."""
        while not self.backlog.catch_up():
            pass
        reviewer = self._reviewers[name] = self._reviewers.pop(name, _Reviewer())
        if len(self._reviewers) > _MOST_REVIEWERS:
            self._reviewers.popitem(last=False)
        if skip is not None:
            reviewer.skipped.update(map(content_key, self._newest_copy(skip)))
        reviewer.held = None
        now = time.monotonic()
        taken = {content_key(e.held) for e in self._reviewers.values() if e.held and e.until > now}
        waiting = len(self.backlog)
        self.is_searching = False
        item = self._wanted(wanted, taken) or self._next(taken | reviewer.skipped)
        if not item:
            self.is_searching = len(self.backlog) < waiting or self.backlog.check_twins_again()
            if not self.is_searching:
                reviewer.skipped.clear()  # they come round again at the next call
            return None
        reviewer.held = item.entry
        reviewer.until = now + _LEASE_SECONDS
        self._note_shown(item)
        return item

    def release(self, name: str) -> None:
        self._reviewers.pop(name, None)

    def marked(self, labels: list[Parsed]) -> list[Parsed]:
        """Mark those that answer for a document which someone holds."""
        held = {each.held.id for each in self._reviewers.values() if each.held}
        for n, each in enumerate(labels if held else ()):
            if isinstance(each, Document) and each.given and str(each.id) in held:
                given = replace(each.given, marks=each.given.marks | Mark.ASKED.value)
                labels[n] = replace(each, given=given)
        return labels

    def _newest_copy(self, id_: str) -> list[Entry]:
        return self.ledger.entries([id_]).get(id_, [])[-1:]

    def _wanted(self, id_: str | None, taken: Collection[int]) -> Item | None:
        copies = [] if id_ is None else self._newest_copy(id_)
        free = [each for each in copies if each.answer() is None and content_key(each) not in taken]
        return next(iter(self._scored(free)), None)

    def _next(self, excluded: Collection[int]) -> Item | None:
        self._turns += 1
        if self._answers.may_abstain or self._turns % _AUDIT_EVERY == 0:
            return self._audit(excluded) or self._least_sure(excluded)
        return self._least_sure(excluded) or self._audit(excluded)

    def _audit(self, excluded: Collection[int]) -> Item | None:
        return next(iter(self._scored(self._draw(Need.AUDIT, 1, excluded))), None)

    def _least_sure(self, excluded: Collection[int]) -> Item | None:
        most = _RESCORED_WITH_AN_ENCODER if self._classifier.learner.encoder() else _RESCORED
        items = self._scored(self._draw(Need.ANSWER, most, excluded))
        closest = heapq.nsmallest(most, self._margins, key=self._margins.__getitem__)
        scored = {each.entry.number for each in items}
        items += self._scored(self._free([n for n in closest if n not in scored], excluded))
        return min(items, key=self._margin, default=None)

    def _draw(self, need: Need, most: int, excluded: Collection[int]) -> list[Entry]:
        """Try ever more documents, since those that are drawn may not be free."""
        tried: list[int] = []
        for size in (most, *_LARGER_DRAWS):
            numbers = self._choose(need, size, tried)
            entries = self._free(numbers, excluded)
            if entries or not numbers:
                break
            tried += numbers
        return entries[:most]

    def _choose(self, need: Need, size: int, tried: Collection[int]) -> list[int]:
        """Choose at random, since an export may be sorted. A threshold needs its audit in order."""
        numbers = self.backlog.numbers(need, tried)
        if need is Need.AUDIT and self._answers.may_abstain:
            recent = numbers[numbers > self.ledger.last_number - _RECENT_DOCUMENTS]
            return list(recent[:size].tolist() or numbers[-size:].tolist())
        return list(self._random.choice(numbers, min(size, len(numbers)), replace=False).tolist())

    def _free(self, numbers: Sequence[int], excluded: Collection[int]) -> list[Entry]:
        """Documents that have been labelled, or have gone, leave the queue here."""
        entries = {each.number: each for each in ledger_pages.unlabelled(self.ledger, numbers)}
        free = []
        for number in numbers:
            entry = entries.get(number)
            self._margins.pop(number, None)
            if entry is None or entry.answer() is not None:
                self.backlog.drop(number)
            elif not self._checks_a_threshold(entry) and self.backlog.twin_of(entry):
                self.backlog.set_aside(number)
            elif content_key(entry) not in excluded:
                free.append(entry)
        return free

    def _checks_a_threshold(self, entry: Entry) -> bool:
        """Such an audit counts only if nearly all of it is labelled, repeated texts included."""
        return self._answers.may_abstain and entry.prediction.reason is None

    def _scored(self, entries: Sequence[Entry]) -> list[Item]:
        by_id = {each.id: each for each in entries}
        items = []
        for result in results_in(self._suggest([each.document() for each in entries])):
            entry = by_id[str(result.document.id)]
            is_audit = self.backlog.need_of(entry.number) is Need.AUDIT
            item = Item(entry, cast(Prediction, result.prediction), is_audit)
            items.append(item)
            if not is_audit:
                self._note_margin(entry.number, self._margin(item))
        return items

    def _note_new(self, document: Waiting) -> None:
        has_guess = document.reason in (None, *WITHHELD)
        margin = document.probability if has_guess else 0
        self._note_margin(document.number, margin + _tie(document.id))

    def _note_margin(self, number: int, margin: float) -> None:
        margins = self._margins
        margins[number] = margin
        if len(margins) > 2 * _MOST_MARGINS:
            closest = sorted(margins, key=margins.__getitem__)[:_MOST_MARGINS]
            self._margins = {each: margins[each] for each in closest}

    def _note_shown(self, item: Item) -> None:
        """Its label is to be compared with the guess that the person saw, unless a threshold
        must be judged by the one that was sent."""
        if not self._answers.may_abstain:
            self.ledger.predict_again(item.entry, item.prediction)

    def _margin(self, item: Item) -> float:
        prediction = item.prediction
        if prediction.reason:
            margin = 0.0
        elif self._classifier.learner.multi_label:
            margin = prediction.probability
        else:
            best, second = [*(prediction.probabilities or {}).values(), 0, 0][:2]
            margin = best - second
        return margin + _tie(item.entry.id)


def _tie(id_: str) -> float:
    """Equal documents come in a random order, since an export may be sorted."""
    return 1e-9 * hash_fraction(id_ + "?")
