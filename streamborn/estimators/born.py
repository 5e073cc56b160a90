"""The Born classifier."""

import sys

from streamborn._errors import SettingsError
from streamborn.estimators.counting import CountingClassifier, CountingModel
from streamborn.estimators.plugin import MaxFeatures
from streamborn.models.classes import named
from streamborn.models.counting import CountingLearner
from streamborn.models.learned import Learned, sum_of_counts
from streamborn.models.merging import warn_of_other_features
from streamborn.models.settings import why_settings_differ
from streamborn.plugins import Capability, State


class BornModel(CountingModel):
    """The Born classifier: exact counts that add, merge and forget."""

    adjustable = CountingModel.adjustable | {"a", "b", "h", "idf"}  # none changes the counts

    max_features: MaxFeatures = None  # so that it stays exact

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        return super().capabilities() | {Capability.MERGE}

    def estimator_class(self) -> "type[BornClassifier]":
        return BornClassifier

    def blank_learner(self) -> CountingLearner:
        return self.counting_learner(hybrid=False)

    def add(self, left: State, right: State) -> State:
        ours = Learned.from_state(left)
        theirs = Learned.from_state(right)
        theirs = theirs._replace(labels=named(theirs.labels, [*ours.aliases, *ours.labels]))
        return sum_of_counts(ours, theirs, max_classes=sys.maxsize).to_state()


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
    text, categories, numbers, decimal, vector, clean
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
    _plugin_class = BornModel

    def merge(self, other: "BornClassifier") -> None:
        """Add what `other` has learned, exactly as if this model had learned it too."""
        if not isinstance(other, BornClassifier):
            raise TypeError(f"only a BornClassifier can be merged, not a {type(other).__name__}")
        learner = self._learner
        reason = learner.why_inexact() or other._learner.why_inexact()
        if reason:
            raise SettingsError(f"cannot merge a model whose counts are not exact: {reason}")
        reason = why_settings_differ(self._plugin.model_dump(), other._plugin.model_dump())
        if reason:
            raise SettingsError(f"cannot merge these models: {reason}")
        warn_of_other_features([learner, other._learner])
        theirs = other._learner.learned()
        with learner.lock:
            total = sum_of_counts(learner.learned(), theirs, self._plugin.max_classes)
            rules = learner.rules()
            for label in total.labels:
                rules.present_class(label)  # refuses a new one if the classes are closed
            learner.restore(total)
            ranges = self._provenance["ranges"] + other._provenance["ranges"]
            self._provenance = {"ranges": ranges, "fields": self._provenance.get("fields")}
