"""Logistic regression on the sphere."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from streamborn.estimators.stepping import SteppingClassifier, SteppingModel
from streamborn.models.stepping import SteppingLearner

if TYPE_CHECKING:
    import torch

    from streamborn.engines.torch.sphere import Normals


class SphereModel(SteppingModel):
    """Logistic regression on the sphere, learned by Riemannian SGD in mini-batches."""

    lr: float = Field(default=0.5, gt=0, le=1e3)
    margin: Literal["exact", "ambient"] = "exact"

    def estimator_class(self) -> "type[SphereLogisticRegression]":
        return SphereLogisticRegression

    def blank_learner(self) -> SteppingLearner:
        return self.stepping_learner(SteppingLearner)

    def new_parameters(self, device: "torch.device") -> "Normals":
        from streamborn.engines.torch.sphere import Normals

        margin = "ambient" if self.encoder else self.margin
        return Normals(device, self.lr, margin, self.seed)


class SphereLogisticRegression(SteppingClassifier):
    """Logistic regression on a document's geodesic distance to each class's hyperplane.

    A document is the point √(t / Σt) on the positive sphere, where distances are those of the
    Fisher metric. Learning queues documents, and each full queue takes one step of Riemannian SGD
    on the unit normals and on the sharpness θ. A word's weight is its coordinate in a class's
    normal. It needs the extra `[torch]`.

    Parameters
    ----------
    batch_size
        The documents in a step. `flush` steps on fewer.
    lr
        The length of a normal's first step. AdaGrad shortens the later ones.
    margin
        `"exact"` measures within the positive orthant, and `"ambient"` over the whole sphere.
        Vectors are signed, so theirs is always the ambient one.
    seed
        Decides the direction in which a new normal starts.
    device, encoder, max_wait
        As for `BornLayerClassifier`.
    max_features
        As for `BornClassifier`, which also has the other parameters.

    Examples
    --------
    >>> from streamborn import SphereLogisticRegression

    >>> model = SphereLogisticRegression(batch_size=2)
    >>> for _ in range(20):
    ...     model.learn_many(["card was charged twice", "the app crashed"], ["billing", "bug"])
    >>> model.predict_one("the app crashed")
    'bug'

    References
    ----------
    [^1]: Guy Lebanon and John Lafferty. Hyperplane Margin Classifiers on the Multinomial Manifold.
        ICML 2004.

    """

    _type = "sphere"
    _plugin_class = SphereModel
