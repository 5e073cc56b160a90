"""Which kept document a person should label next."""

import heapq
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple, cast

from streamborn.documents.answers import WITHHELD, hash_fraction, is_audited
from streamborn.documents.document import Document, Outcome, results_in
from streamborn.labels.joiner import Joiner
from streamborn.plugins import Prediction
from streamborn.state.ledger_rows import Entry

_MOST_CANDIDATES = 50_000
_RESCORED = 150  # of the least sure, and as many of the others
_RESCORED_WITH_AN_ENCODER = 16
_AUDIT_EVERY = 8  # turns, if no threshold says which documents need a person
_LEASE_SECONDS = 600
_MOST_REVIEWERS = 1000


class Item(NamedTuple):
    """A document to review, with what the model makes of it now."""

    entry: Entry
    prediction: Prediction
    is_audit: bool


class _Reviewer:
    """What one person holds, and what they have passed over."""

    def __init__(self) -> None:
        self.held = ""
        self.until = 0.0
        self.skipped: set[str] = set()


class ReviewQueue:
    """The document whose two best classes are closest comes first, as in margin sampling.

    Scoring all candidates after each label would take too long. So each turn scores the least sure
    again, and those that have waited longest for it.
    """

    def __init__(
        self, joiner: Joiner, suggest: Callable[[Sequence[Document]], list[Outcome]]
    ) -> None:
        self.ledger = joiner.ledger
        self._classifier = joiner.classifier
        self._answers = joiner.classifier.answers
        self._suggest = suggest
        self._margins: dict[str, float] = {}  # the longest unscored first
        self._audits: dict[str, None] = {}
        self._reviewers: OrderedDict[str, _Reviewer] = OrderedDict()
        self._newest = self._turns = 0

    def __len__(self) -> int:
        return len(self._margins) + len(self._audits)

    def next_for(
        self, name: str, skip: str | None = None, wanted: str | None = None
    ) -> Item | None:
        """Hand a reviewer a document that nobody else holds, in place of the one that they held."""
        reviewer = self._reviewers[name] = self._reviewers.pop(name, _Reviewer())
        if len(self._reviewers) > _MOST_REVIEWERS:
            self._reviewers.popitem(last=False)
        if skip == reviewer.held:
            reviewer.skipped.add(reviewer.held)
        reviewer.held = ""
        now = time.monotonic()
        taken = {each.held for each in self._reviewers.values() if each.until > now}
        items = self._scored([wanted]) if wanted and wanted not in taken else []
        item = items[0] if items else self._next(taken | reviewer.skipped)
        if not item:
            reviewer.skipped.clear()  # they come round again at the next call
            return None
        reviewer.held = item.entry.id
        reviewer.until = now + _LEASE_SECONDS
        self._note_shown(item)
        return item

    def release(self, name: str) -> None:
        self._reviewers.pop(name, None)

    def _next(self, excluded: set[str]) -> Item | None:
        self._take_in_new()
        self._turns += 1
        is_audits_turn = self._answers.may_abstain or self._turns % _AUDIT_EVERY == 0
        pools = [self._audit, self._least_sure]
        for choose in pools if is_audits_turn else reversed(pools):
            while (items := choose(excluded)) is not None:
                if items:
                    return items[0]
        return None

    def _audit(self, excluded: set[str]) -> list[Item] | None:
        id_ = next((each for each in self._audits if each not in excluded), None)
        return None if id_ is None else self._scored([id_])

    def _least_sure(self, excluded: set[str]) -> list[Item] | None:
        """Give None if there is no candidate, and nothing if those tried have got their labels."""
        margins = self._margins
        most = _RESCORED_WITH_AN_ENCODER if self._classifier.learner.encoder() else _RESCORED
        free = [each for each in margins if each not in excluded]
        if not free:
            return None
        others = self._scored(free[:most])
        if not self._answers.may_abstain:  # these are a fair sample, unlike those that are shown
            self._classifier.stats.note_answers([each.prediction.reason is None for each in others])
        free = [each for each in free if each in margins]
        items = self._scored(heapq.nsmallest(most, free, key=margins.__getitem__))
        return sorted(items, key=lambda each: margins[each.entry.id])

    def _scored(self, ids: Sequence[str]) -> list[Item]:
        """Documents that have been labelled, or have gone, leave the queue here."""
        kept = self.ledger.entries_to_label(ids)
        entries = {id_: kept[id_][-1] for id_ in ids if id_ in kept and not kept[id_][-1].label}
        audited = {id_ for id_ in ids if id_ in self._audits}
        items = []
        for result in results_in(self._suggest([each.document() for each in entries.values()])):
            id_ = str(result.document.id)
            items.append(Item(entries[id_], cast(Prediction, result.prediction), id_ in audited))
        for id_ in ids:
            self._margins.pop(id_, None)
        for id_ in audited - {each.entry.id for each in items}:
            del self._audits[id_]
        for item in items:
            if not item.is_audit:
                self._margins[item.entry.id] = self._margin(item)
        return items

    def _take_in_new(self) -> None:
        """With thresholds, only what they left unanswered and the audit need a person."""
        answers = self._answers
        since = self._newest if len(self) else 0
        for id_, probability, reason in self.ledger.waiting(since, _MOST_CANDIDATES):
            if is_audited(id_, answers.audited_share):
                self._audits[id_] = None
            elif reason or not answers.may_abstain:
                self._margins[id_] = (probability if reason in (None, *WITHHELD) else 0) + _tie(id_)
        self._newest = self.ledger.last_number
        for pool in (self._margins, self._audits):
            for id_ in list(islice(pool, max(len(pool) - _MOST_CANDIDATES, 0))):
                del pool[id_]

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

    def drop(self, id_: str) -> None:
        self._margins.pop(id_, None)
        self._audits.pop(id_, None)


def _tie(id_: str) -> float:
    """Equal documents come in a random order, since an export may be sorted."""
    return 1e-9 * hash_fraction(id_ + "?")
