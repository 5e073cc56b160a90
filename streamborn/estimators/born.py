"""The Born classifier."""

from collections.abc import Container, Hashable, Iterable

import numpy as np

from streamborn._errors import SettingsError
from streamborn.engines.born import snapshot
from streamborn.engines.born.counts import UNIT
from streamborn.estimators.base import MaxFeatures
from streamborn.estimators.classes import Classes
from streamborn.estimators.core import Learned
from streamborn.estimators.counting import CountingClassifier, CountingOptions
from streamborn.plugins.options import why_settings_differ


class BornOptions(CountingOptions):
    """The options of `born`."""

    max_features: MaxFeatures = None  # so that it stays exact


class BornClassifier(CountingClassifier):
    """Classifies text by Born's rule, from joint counts of words and classes.

    After every document it is the model that a batch fit on the same documents would give. Its
    counts are integers, so the order of learning does not matter, models merge exactly, and
    forgetting leaves no trace. Its probabilities rank well but are flat; for calibrated ones use
    `HybridBornClassifier`.

    Parameters
    ----------
    a
        The amplitude exponent, above 0 and at most 4.
    b
        How far class sizes are evened out, from 0 (not at all) to 4; 1 evens them exactly.
    h
        The exponent of the entropy weights, which mute words that all classes share.
    classes
        Names, or a dict of names and descriptions. Each is learned as a first document.
    closed_classes
        Whether to refuse a label that is none of the classes so far.
    text, categories, numbers, vector, clean
        As in a job's `[fields]`. With these, a document can be a dict or a frame's row.
    idf
        Whether to weigh words by inverse document frequency when predicting. By default texts are
        weighed, and dicts and tables are taken as they come.
    tokenizer
        The name of a tokenizer plugin, or a dict of its `type` and options.
    max_classes
        Further labels are refused.
    max_features
        Past this many words, or eight times as many pairs of a word and a class, the rarest quarter
        is evicted. That ends exact merging and forgetting.
    half_life
        After this many documents, a document counts half as much. That ends them too.
    threads
        The most threads for a batch. By default a second one tokenizes ahead, if the process may
        use a second core. No result depends on it.

    Examples
    --------
    >>> from streamborn import BornClassifier

    >>> model = BornClassifier()
    >>> model.learn_one("card was charged twice", "billing")
    >>> model.learn_one("the app was slow and crashed", "bug")
    >>> model.predict_one("charged again")
    'billing'
    >>> [word for word, weight in model.explain_one("it was charged again")]
    ['charged', 'was charged', 'was']

    References
    ----------
    [^1]: Emanuele Guidotti and Alfio Ferrara. Text Classification with Born's Rule. NeurIPS 2022.

    """

    _type = "born"
    _Options = BornOptions
    _hybrid = False

    def merge(self, other: "BornClassifier") -> None:
        """Add what `other` has learned, exactly as if this model had learned it too."""
        if not isinstance(other, BornClassifier):
            raise TypeError(f"only a BornClassifier can be merged, not a {type(other).__name__}")
        ours, theirs = self._core, other._core
        if reason := ours.engine.why_inexact() or theirs.engine.why_inexact():
            raise SettingsError(f"cannot merge a model whose counts are not exact: {reason}")
        if reason := why_settings_differ(ours.options.model_dump(), theirs.options.model_dump()):
            raise SettingsError(f"cannot merge these models: {reason}")
        learned = theirs.learned()
        check_edits_agree(ours.classes.labels, theirs.former)
        with ours.lock:
            learned = list(map(ours.current, learned[0])), learned[1]
            ours.replace_learned(*add_counts(ours.learned(), learned, ours.options.max_classes))
            ranges = ours.provenance["ranges"] + theirs.provenance["ranges"]
            ours.provenance = {"ranges": ranges, "fields": ours.provenance.get("fields")}


def check_edits_agree(labels: Iterable[Hashable], others_edits: Container[Hashable]) -> None:
    if edited := [label for label in labels if label in others_edits]:
        raise SettingsError(
            f"cannot merge: {edited[0]!r} is a class of the first model, and was renamed, merged "
            "or retired in the other. Make the same edit in both."
        )


def add_counts(left: Learned, right: Learned, max_classes: int) -> Learned:
    """Give what one model would have learned from the documents of both, or refuse."""
    classes = Classes(left[0], max_classes)
    numbers = [classes.add(label) for label in right[0]]
    weights = np.zeros(len(classes.labels))
    weights[: len(left[0])] = snapshot.class_counts(left[1]) * UNIT
    np.add.at(weights, numbers, snapshot.class_counts(right[1]) * UNIT)
    for k, weight in enumerate(weights):
        classes.check_weight(k, weight)
    return classes.labels, snapshot.merged(left[1], right[1], numbers)
