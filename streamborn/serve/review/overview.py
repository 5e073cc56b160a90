"""The figures of the overview. They follow from the ledger and the model, and are never stored."""

from collections import Counter
from operator import attrgetter
from typing import Any

from streamborn._errors import RecordError
from streamborn.answers.classifier import Classifier
from streamborn.answers.fairness import Sample
from streamborn.documents.answers import is_audited, weight_of
from streamborn.documents.document import Mark, has_mark, is_by_teacher
from streamborn.documents.labels import classes_of
from streamborn.evaluation.accuracy import Accuracy, Choice, Example, Study
from streamborn.evaluation.class_figures import ClassFigures
from streamborn.plugins import Label
from streamborn.runtime.stores.base import FolderStore, Store
from streamborn.serve.review.job_reader import JobReader
from streamborn.state import ledger_pages
from streamborn.state.ledger_rows import Entry

_UNLABELLED = 2000  # documents that the figures are averaged over
_UNLABELLED_WITH_AN_ENCODER = 500
_MOST_CLASSES = 500

NO_FIGURES: dict[str, Any] = {
    "accuracy": None,
    "accuracy_range": None,
    "measured_on": None,
    "trials": 0,
    "why_no_accuracy": None,
    "coverage": None,
    "answered_accuracy": None,
    "growth": [],
    "classes": [],
    "none_of_these": 0,
    "repeats": 0,
}


def figures(job: JobReader) -> dict[str, Any]:
    counts = label_counts(job)
    present = job.present_model()
    classifier = Classifier(present, job.loop.store.job.answers)
    has_encoder = present.learner.encoder() is not None
    sample = job.unlabelled(_UNLABELLED_WITH_AN_ENCODER if has_encoder else _UNLABELLED)
    waiting = job.ledger.waiting_documents - counts[None]
    repeats = round(waiting * sample.share_of_twins)
    found = NO_FIGURES | {"none_of_these": counts[None], "repeats": repeats}
    classes: dict[str, ClassFigures] = {}
    try:
        accuracy = _accuracy(job, classifier, sample.entries, waiting - repeats)
    except RecordError as error:
        found["why_no_accuracy"] = str(error)
    else:
        found |= _as_json(accuracy)
        found["measured_on"] = "unlabelled" if sample.entries else "labelled"
        classes = accuracy.classes
    by_class = Counter(dict.fromkeys(present.learner.labels(), 0))
    by_class.update(class_counts(counts))
    found["classes"] = [
        {"label": name, "labels": count, **classes.get(name, ClassFigures())._asdict()}
        for name, count in by_class.most_common(_MOST_CLASSES)
    ]
    return found


def recent_figures(store: Store) -> dict[str, Any]:
    """A job that takes no labels has only its rolling figures. This runs on the loop's thread."""
    stats = store.classifier.stats
    why = stats.why_no_accuracy() or "no document of this run has had a label"
    found = NO_FIGURES | stats.recent() | {"measured_on": "recent"}
    return found | {"why_no_accuracy": why if found["accuracy"] is None else None}


def label_counts(job: JobReader) -> Counter[Label | None]:
    counts: Counter[Label | None] = Counter()
    for page in job.pages(ledger_pages.label_counts(job.ledger)):
        counts.update(page)
    return counts


def class_counts(counts: Counter[Label | None]) -> Counter[str]:
    by_class: Counter[str] = Counter()
    for label, count in counts.items():
        by_class.update(dict.fromkeys(classes_of(label), count))
    return by_class


def _accuracy(
    job: JobReader, present: Classifier, unlabelled: list[Entry], population: int
) -> Accuracy:
    store = job.loop.store
    entries, are_all = job.answered()
    fair_sample = job.run(lambda: _fair_sample(store))
    audit = store.job.answers.audited_share
    # The model that a job starts from may have learned some of its documents already.
    new = [e for e in entries if not e.label or (e.learned_at is not None and e.learned_at >= 0)]
    examples = [
        Example(each.document(), _choice(each, fair_sample, audit)) for each in _as_learned(new)
    ]

    study = Study(examples, [each.document() for each in unlabelled], population, job.check_running)
    new_model, is_true_start = job.first_models(present.model)
    with_growth = are_all and is_true_start and job.run(lambda: _has_lost_no_label(job))
    accuracy = study.accuracy(present, new_model, with_growth)
    if not with_growth:  # its one point would count only the labels that were looked at
        accuracy = accuracy._replace(growth=[])
    return accuracy


def _as_learned(entries: list[Entry]) -> list[Entry]:
    """An answer "none of these" is not learned, so it goes after the label that came before it."""
    places = {}
    latest = -1
    for entry in sorted(entries, key=attrgetter("sequence")):
        place = latest if entry.learned_at is None else entry.learned_at
        places[entry.number] = (place, entry.sequence)
        latest = max(latest, place)
    return sorted(entries, key=lambda each: places[each.number])


def _fair_sample(store: Store) -> Sample | None:
    """Say which of the labels that came apart from their documents can test the model."""
    feedback = store.classifier.stats.feedback
    if not feedback:
        return Sample.ALL
    return feedback.sample if feedback.estimate else None


def _choice(entry: Entry, fair_sample: Sample | None, audit: float) -> Choice:
    if is_by_teacher(entry.given):
        return Choice.UNFAIR
    if has_mark(entry.given, Mark.ASKED):
        return Choice.RANDOM_CHECK if is_audited(entry.id, audit) else Choice.PICKED
    if entry.inline_label or fair_sample is Sample.ALL:
        return Choice.FAIR
    if fair_sample is Sample.AUDITED and weight_of(entry.id, entry.prediction, audit):
        return Choice.FAIR
    return Choice.UNFAIR


def _has_lost_no_label(job: JobReader) -> bool:
    store = job.loop.store
    assert isinstance(store, FolderStore)
    of_sources = (store.base.tally() + store.tally_of_run()).labels
    has_expired = store.base.expired_labels or store.expired_in_run()
    return not has_expired and (not of_sources or job.ledger.first_number() <= 1)


def _as_json(accuracy: Accuracy) -> dict[str, Any]:
    return {
        "accuracy": accuracy.share.value,
        "accuracy_range": [accuracy.share.low, accuracy.share.high],
        "trials": accuracy.trials,
        "coverage": accuracy.coverage,
        "answered_accuracy": accuracy.of_answers,
        "growth": [
            {"labels": labels, "accuracy": share.value, "range": [share.low, share.high]}
            for labels, share in accuracy.growth
        ],
    }
