"""Timing on a machine whose speed drifts."""

import gc
import statistics
import time

ROUNDS = 7


def median_seconds(contenders, rounds=ROUNDS, slow=()):
    """Time each function once a round, in turn, so that a slow spell falls on all of them.

    Those named in `slow` run only in every third round.
    """
    seconds = {name: [] for name in contenders}
    for round_ in range(rounds):
        for name, function in contenders.items():
            if name in slow and round_ % 3:
                continue
            gc.collect()
            started = time.perf_counter()
            function()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(each) for name, each in seconds.items()}


def against(measured, target, style, *, at_most=False):
    met = measured <= target if at_most else measured >= target
    return f"{style.format(measured)} ({'' if met else 'MISSES '}{style.format(target)})"
