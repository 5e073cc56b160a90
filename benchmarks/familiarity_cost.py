"""What familiarity costs. The peer is a process whose kernels are compiled without it.

This module imports no engine at its top, since the peer must replace a part of one first.
"""

import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

from benchmarks import corpora
from benchmarks.timing import against

ROUNDS = 15


def leave_familiarity_out(cache_folder):
    import numba

    numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = cache_folder
    from streamborn.engines import familiarity
    from streamborn.engines.born import overlap
    from streamborn.kernels.jit import inline_kernel

    overlap.word_familiarity = inline_kernel(lambda counts, document, k: 0.0)
    familiarity.Familiarity.judge = lambda *_: None


@cache
def stream(name):
    return corpora.read(*corpora.files(name))


def seconds_for(name):
    from streamborn import HybridBornClassifier

    texts, labels = stream(name)
    started = time.perf_counter()
    HybridBornClassifier().predict_learn_many(texts, labels)
    return time.perf_counter() - started


def speed_lost(scratch):
    """The speed that familiarity costs hybrid in predict_learn_many, in %"""
    context = get_context("spawn")
    with (
        ProcessPoolExecutor(1, context) as own,
        ProcessPoolExecutor(1, context, leave_familiarity_out, (str(scratch),)) as peer,
    ):
        for name in corpora.NAMES:
            ratios = [
                peer.submit(seconds_for, name).result() / own.submit(seconds_for, name).result()
                for _ in range(ROUNDS)
            ]
            lost = 100 * (1 - statistics.median(ratios))
            yield {"corpus": name, "lost (limit)": against(lost, 10, "{:.1f}", at_most=True)}
