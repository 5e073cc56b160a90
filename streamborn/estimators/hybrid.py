"""The hybrid Born classifier."""

from river import base

from streamborn.estimators.counting import CountingClassifier, CountingModel
from streamborn.models.counting import CountingLearner
from streamborn.plugins import Capability
from streamborn.plugins.options import optional


class HybridModel(CountingModel):
    """The Born classifier with a logistic correction that learns from its mistakes."""

    multi_label: bool = optional(False)

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        return super().capabilities() | {Capability.SEVERAL_LABELS}

    def estimator_class(self) -> type[CountingClassifier]:
        return HybridBornClassifier

    def blank_learner(self) -> CountingLearner:
        return self.counting_learner(hybrid=True)


class HybridBornClassifier(CountingClassifier):
    """The Born classifier, corrected from its own mistakes.

    Born's amplitudes are the prior of a logistic model on the document's point on the sphere,
    which takes one AdaGrad step for each document. It is more accurate than `BornClassifier`, and
    its probabilities are calibrated. In return it depends on the order of the documents: it cannot
    merge, and `forget_one` removes a document's counts and unshared words, but not the step that
    it caused. Give it each document once, since it would score a repeat too well.

    Parameters
    ----------
    multi_label
        Whether a document has any number of labels. `y` is then a dict of truth values, as in
        River, or a collection of labels.
    max_features
        As for `BornClassifier`, whose other parameters it shares, but the words are capped.

    Examples
    --------
    >>> from streamborn import HybridBornClassifier

    >>> model = HybridBornClassifier()
    >>> texts = ["card was charged twice", "the app crashed", "charged again", "crashed again"]
    >>> model.predict_learn_many(texts, ["billing", "bug", "billing", None])
    [None, 'billing', 'billing', 'bug']

    References
    ----------
    [^1]: Emanuele Guidotti and Alfio Ferrara. Text Classification with Born's Rule. NeurIPS 2022.
    [^2]: Guy Lebanon and John Lafferty. Hyperplane Margin Classifiers on the Multinomial Manifold.
        ICML 2004.

    """

    _type = "hybrid"
    _plugin_class = HybridModel


class MultiLabelHybrid(HybridBornClassifier, base.MultiLabelClassifier):  # type: ignore[misc]
    """What `HybridBornClassifier(multi_label=True)` makes."""


HybridBornClassifier._with_several_labels = MultiLabelHybrid
