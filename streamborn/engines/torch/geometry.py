"""Margins and steps on the unit sphere, as pure functions in the letters of Lebanon and Lafferty.

A document `x` is sparse, and a normal `u` is not. But the words outside a batch matter only through
the lengths of `u`'s positive and negative parts, and a step only rescales those. So a normal is
given by its coordinates on the batch's words, and two more: the signed lengths of what is left of
each part. In that small basis everything is the ordinary, dense formula.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from streamborn.engines.torch import devices
from streamborn.engines.torch.batch import MiniBatch

_NEGLIGIBLE = 1e-6  # a squared length below which a slope would be too steep to use


class Margin(NamedTuple):
    """Signed distances by document and normal, and their gradient with respect to the normal.

    That gradient has a part on the document's words, plus multiples of u⁺ and of u⁻.
    """

    distance: Tensor
    on_words: Callable[[Tensor], Tensor]  # sums the first part over documents, each times a slope
    of_positive: Tensor
    of_negative: Tensor

    def gradient(self, u: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor]:
        """Sum over documents, each times its slope. Also give the multiples of the two parts."""
        parts = torch.stack([slopes * self.of_positive, slopes * self.of_negative]).sum(1)
        gradient = torch.where(u > 0, parts[0], parts[1]) * u
        gradient[:-2] += self.on_words(slopes)
        return gradient, parts


def ambient_margin(batch: MiniBatch, u: Tensor) -> Margin:
    """The distance to the hyperplane over the whole sphere: arcsin⟨x,u⟩."""
    sine = batch.times(u).clamp(-1, 1)
    slope = _cosine(sine).reciprocal()
    zero = torch.zeros_like(sine)
    return Margin(sine.asin(), lambda slopes: batch.transposed_times(slope * slopes), zero, zero)


def exact_margin(batch: MiniBatch, u: Tensor) -> Margin:
    """The distance to the part of the hyperplane that lies in the positive orthant.

    With u turned so that ⟨x,u⟩ ≥ 0, the nearest point lies along y = max(x − λu, 0), where λ makes
    ⟨y,u⟩ = 0. Newton's method finds λ from below, so a word that is dropped stays on the boundary.
    """

    def by_term(by_document: Tensor) -> Tensor:
        return by_document.index_select(0, batch.documents)

    x = batch.values[:, None]
    v = u.index_select(0, batch.places)
    inner = batch.sum_by_document(x * v)
    is_above = inner >= 0
    side = 2 * is_above.to(u.dtype) - 1
    v = v * by_term(side)
    opposite = torch.where(is_above, u.clamp(max=0).square().sum(0), u.clamp(min=0).square().sum(0))

    along = x * v
    squares = v.clamp(min=0).square()
    kept = torch.ones_like(v)  # 0 on the boundary. A float mask is several times faster on a CPU.
    # A round after the last changes nothing. So a GPU does several before each wait for the host.
    for round_ in count(1):
        q = batch.sum_by_document(squares * kept) + opposite
        lam = (batch.sum_by_document(along * kept) / q).nan_to_num(0, 0, 0).clamp(min=0)
        dropped = kept * (v * by_term(lam) - x).sign_().clamp_(min=0)
        if round_ % devices.rounds_between_waits(u.device) == 0 and not devices.any_of(dropped):
            break
        kept -= dropped

    boundary = batch.sum_by_document(x.square() * (1 - kept))
    sine = (boundary + lam.square() * q).sqrt().clamp(max=1)
    # λ / sin d, in a form that holds at d = 0.
    ratio = (q + (boundary / lam.square()).nan_to_num(0)).rsqrt()
    # With nothing on the other side, the distance has no slope to learn from. Lend the ambient one.
    is_flat = opposite < _NEGLIGIBLE
    slope = torch.where(is_flat, 1, ratio / _cosine(sine))
    lam = lam * ~is_flat
    y = (x - by_term(lam) * v.clamp(min=0)).clamp_(min=0) * by_term(slope)
    outside = -side * lam * slope
    return Margin(
        side * sine.asin(),
        lambda slopes: batch.sum_by_word(y * by_term(slopes)),
        outside * ~is_above,
        outside * is_above,
    )


def project(u: Tensor, vector: Tensor) -> Tensor:
    """Keep the part of a vector that is tangent to the sphere at u."""
    return vector - (u * vector).sum(0) * u


def retract(u: Tensor, tangent: Tensor) -> Tensor:
    """Move along a tangent, and return to the sphere."""
    moved = u + tangent
    return moved * moved.square().sum(0).clamp(min=_NEGLIGIBLE**4).rsqrt()


def _cosine(sine: Tensor) -> Tensor:
    return (1 - sine.square()).clamp(min=_NEGLIGIBLE).sqrt()
