"""The Born Layer as a plain torch module."""

import math

from streamborn._errors import require

require("torch", "torch", "streamborn.nn")

import torch  # noqa: E402

__all__ = ["BornLayer"]


class BornLayer(torch.nn.Module):
    """Turns a wave function into class probabilities by Born's rule.

    With input ψ, it returns p = u / Σu, where u_k = |Σ_s ψ_s W_sk|². In the paper's letters, W is
    the conjugate of Φ. Where every u_k is 0, the classes share the probability equally.

    Parameters
    ----------
    in_features, out_features
        The number of states S, and of classes K.
    device, dtype
        Those of `weight`. With a complex dtype it has the shape (S, K). With a real one it has
        (2, S, K): the real parts, and then the imaginary ones. It starts at the modulus 1 / √S,
        with uniformly random phases.

    Examples
    --------
    The input has the shape (..., S), and is real or complex. A matrix may be sparse.

    >>> import torch
    >>> from streamborn.nn import BornLayer

    >>> BornLayer(5, 3)(torch.randn(2, 5, dtype=torch.cfloat)).sum(-1).allclose(torch.ones(2))
    True

    References
    ----------
    [^1]: Emanuele Guidotti and Alfio Ferrara. Text Classification with Born's Rule. NeurIPS 2022.

    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        if min(in_features, out_features) < 1:
            raise ValueError("in_features and out_features must be at least 1")
        self.in_features = in_features
        self.out_features = out_features
        parts = () if dtype and dtype.is_complex else (2,)
        weight = torch.empty(*parts, in_features, out_features, device=device, dtype=dtype)
        self.weight = torch.nn.Parameter(weight)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        real, imaginary = self._parts()
        phase = 2 * math.pi * torch.rand_like(real)
        modulus = 1 / math.sqrt(self.in_features)
        real.copy_(modulus * phase.cos())
        imaginary.copy_(modulus * phase.sin())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        real, imaginary = self._parts()
        if x.is_complex():
            weight = torch.complex(real, imaginary)
            amplitudes = x.to(weight.dtype) @ weight
            return _born_rule(amplitudes.real, amplitudes.imag)
        x = x.to(real.dtype)
        return _born_rule(x @ real, x @ imaginary)

    def _parts(self) -> tuple[torch.Tensor, torch.Tensor]:
        weight = self.weight
        return (weight.real, weight.imag) if weight.is_complex() else (weight[0], weight[1])

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"


def _born_rule(real: torch.Tensor, imaginary: torch.Tensor) -> torch.Tensor:
    # The result does not depend on scale, so scaling keeps the squares in range at no cost.
    largest = torch.maximum(real.abs(), imaginary.abs()).amax(-1, keepdim=True).detach()
    is_zero = largest == 0
    scale = largest + is_zero
    intensities = (real / scale).square() + (imaginary / scale).square() + is_zero
    return intensities / intensities.sum(-1, keepdim=True)
