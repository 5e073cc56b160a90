"""Logistic regression on the sphere."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from streamborn.estimators.stepping import SteppingClassifier, SteppingOptions
from streamborn.features.featurizer import Input

if TYPE_CHECKING:
    import torch

    from streamborn.engines.torch.sphere import Normals


class SphereOptions(SteppingOptions):
    """The options of `sphere`."""

    lr: float = Field(default=0.5, gt=0, le=1e3)
    margin: Literal["exact", "ambient"] = "exact"


@dataclass(eq=False, repr=False, kw_only=True)
class SphereLogisticRegression(SteppingClassifier):
    """Logistic regression on a document's geodesic distance to each class's hyperplane.

    A document is the point √(t / Σt) on the positive sphere, where distances are those of the
    Fisher metric. Learning queues documents, and each full queue takes one step of Riemannian SGD
    on the unit normals and on the sharpness θ. It needs the extra `[torch]`.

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
    _Options = SphereOptions

    lr: float = 0.5
    margin: str = "exact"

    def explain_one(self, x: Input, y: Hashable = None) -> list[tuple[Any, float]]:
        """List what each word of `x` adds to ⟨x,u⟩ for `y`, by default the predicted class."""
        with self._core.lock:
            return self._listed(*self._contributions(x, y))

    def top_features(self, y: Hashable, n: int = 10) -> list[tuple[Any, float]]:
        """List the `n` words with the largest coordinates in the normal of the class `y`."""
        with self._core.lock:
            return self._listed(*self._class_weights(y, n), n=n)

    def _new_parameters(self, device: "torch.device", options: SphereOptions) -> "Normals":
        from streamborn.engines.torch.sphere import Normals

        margin = "ambient" if options.encoder else options.margin
        return Normals(device, options.lr, margin, options.seed)
