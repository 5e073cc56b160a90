"""The lists of the review page: the labels, the suspects among them, and the new topics."""

import time
from functools import partial
from typing import Any, NamedTuple
from unicodedata import normalize

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.document import Kind, Mark, has_mark
from streamborn.documents.labels import classes_of, tags_of
from streamborn.evaluation.suspects import SuspectSearch
from streamborn.evaluation.topics import USUAL_SHARE, Topic, TopicSearch
from streamborn.models.settings import choose_model
from streamborn.plugins import Label
from streamborn.serve.review import views
from streamborn.serve.review.job_reader import JobReader
from streamborn.state import ledger_pages
from streamborn.state.ledger_rows import Entry

_LISTED = 50  # labels at a time
_SEARCH_SECONDS = 2  # after which a caller gets what has been found, and where to go on
_FEWEST_SUSPECTS = 10
_MOST_SUSPECTS = 200
_LABELS_FOR_A_SUSPECT = 20
_MOST_TOPICS = 30
_UNLABELLED = 20_000  # documents that are searched for topics
_UNLABELLED_WITH_AN_ENCODER = 5000
_AT_ONCE = 250  # documents


class LabelFilter(NamedTuple):
    """Which labels are wanted. An empty value matches all."""

    search: str = ""
    class_name: str = ""
    by: str = ""
    none_of_these: bool = False

    def matches(self, entry: Entry) -> bool:
        by = (entry.given and entry.given.by) or ""
        if self.by and self.by != by:
            return False
        if self.class_name and self.class_name not in classes_of(entry.label):
            return False
        if self.none_of_these and entry.label:
            return False
        words = _folded(self.search).split()
        if not words:
            return True
        content = _folded(
            " ".join([entry.id, by, entry.text, *entry.columns, *classes_of(entry.label)])
        )
        return all(word in content for word in words)


class Suspects(NamedTuple):
    """Each id comes with the label that was judged, and the one that the models would give."""

    found: dict[str, tuple[Label | None, Label]]
    why_none: str | None = None


class Topics(NamedTuple):
    found: list[Topic]
    why_none: str | None = None


def list_labels(job: JobReader, wanted: LabelFilter, place: int | None) -> dict[str, Any]:
    deadline = time.monotonic() + _SEARCH_SECONDS
    found: list[Entry] = []
    for page in job.pages(ledger_pages.answered(job.ledger, place)):
        found += filter(wanted.matches, page.entries)
        place = page.rest
        if len(found) > _LISTED:
            place = ledger_pages.place_of(found[_LISTED])
            break
        if time.monotonic() > deadline:
            break
    return {"labels": list(map(views.row_of, found[:_LISTED])), "next": place}


def find_suspects(job: JobReader) -> Suspects:
    """A label that a person has looked at again, and kept, is not listed."""
    store = job.loop.store
    plugin = choose_model({"multi_label": store.classifier.learner.multi_label})
    if store.job.fields.vector:
        plugin = store.classifier.model.plugin
    entries = [each for each in job.answered()[0] if each.learned_at is not None]
    checked = {each.id for each in entries if has_mark(each.given, Mark.CHECKED)}
    most = min(max(len(entries) // _LABELS_FOR_A_SUSPECT, _FEWEST_SUSPECTS), _MOST_SUSPECTS)
    search = SuspectSearch(plugin, most + len(checked), job.check_running)
    search.process([each.document() for each in entries], Kind.DOCUMENT)
    try:
        suspects = [each for each in search.suspects() if each.document.id not in checked]
    except RecordError as error:
        return Suspects({}, str(error))
    return Suspects({str(d.id): (d.label, other) for d, other, _ in suspects[:most]})


def list_suspects(job: JobReader, suspects: Suspects, wanted: LabelFilter) -> dict[str, Any]:
    rows = []
    for entry in _present(job, list(suspects.found)):
        judged, suggested = suspects.found[entry.id]
        if entry.label == judged and wanted.matches(entry):
            rows.append(views.row_of(entry) | {"suggested": tags_of(suggested)})
    return {"labels": rows, "why_none": suspects.why_none}


def find_topics(job: JobReader) -> Topics:
    """A document that a person found no class for counts as unknown, whatever the model says."""
    model = job.present_model()
    has_encoder = model.learner.encoder() is not None
    try:
        if not model.learner.labels():
            raise RecordError("the model has no class yet, so no document stands out")
        search = TopicSearch(model, USUAL_SHARE)
        for entry in job.answered()[0]:
            if not entry.label:
                search.unknown.add(entry.document())
        entries, _ = job.unlabelled(_UNLABELLED_WITH_AN_ENCODER if has_encoder else _UNLABELLED)
        for start in range(0, len(entries), _AT_ONCE):
            job.check_running()
            documents = [each.document() for each in entries[start : start + _AT_ONCE]]
            search.process(documents, Kind.DOCUMENT)
        return Topics(search.topics()[:_MOST_TOPICS])
    except (RecordError, SettingsError) as error:  # the second if its type cannot tell the unknown
        return Topics([], str(error))


def list_topics(job: JobReader, topics: Topics) -> dict[str, Any]:
    listed = []
    for topic in topics.found:
        entries = [each for each in _present(job, list(map(str, topic.ids))) if not each.label]
        if len(entries) > 1:
            documents = list(map(views.row_of, entries))
            listed.append({"size": len(entries), "words": topic.words, "documents": documents})
    return {"topics": listed, "why_none": topics.why_none}


def _present(job: JobReader, ids: list[str]) -> list[Entry]:
    """Give the documents as they are now, in the same order, but for those that have gone."""
    entries = []
    for start in range(0, len(ids), _AT_ONCE):
        some = ids[start : start + _AT_ONCE]
        copies = job.run(partial(job.ledger.entries, some))
        entries += [copies[id_][-1] for id_ in some if id_ in copies]
    return entries


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()
