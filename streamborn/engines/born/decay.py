"""A half-life for the counts. Nothing shrinks at a step: each document outweighs the last instead.

Dividing by N^b would cancel that for a class that no longer occurs, and leave it as strong as ever.
So a class also fades, once it has been idle for a half-life.
"""

from streamborn.engines.born.counting import cache_class
from streamborn.engines.born.counts import Counts
from streamborn.kernels.jit import inline_kernel

_TICKS_A_HALF_LIFE = 8
_LONGEST_TICK = 2.0**17  # documents


@inline_kernel
def boost(counts: Counts, age: int) -> float:
    """What a document that came `age` documents before the next one weighs now."""
    totals = counts.totals[0]
    if totals.doublings == 0.0 and counts.decay_rate == 0.0:
        return 1.0
    return float(2.0 ** (totals.doublings + (totals.since_tick - age) * counts.decay_rate))


@inline_kernel
def advance_clock(counts: Counts) -> None:
    totals = counts.totals[0]
    totals.since_tick += 1
    elapsed = totals.since_tick * counts.decay_rate
    if elapsed * _TICKS_A_HALF_LIFE >= 1.0 or totals.since_tick >= _LONGEST_TICK:
        totals.doublings += elapsed
        totals.since_tick = 0
        for k in range(totals.n_classes):
            counts.classes.idle[k] += elapsed
            cache_class(counts.classes, k, counts.a, counts.b)


def most_doublings(half_life: float | None) -> float:
    """A class's total nears 1.44 half-lives times the boost, and must stay below 2**31."""
    return 8.0 if half_life and half_life <= 1e6 else 1.0
