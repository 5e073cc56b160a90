"""Helper threads, which start only while the process has a core to spare."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

_helpers: set[Executor] = set()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_spare_core(most_threads: int | None) -> bool:
    """Tell whether one more helper would keep within the limit, and the cores it may use."""
    cores = usable_cores()
    return 1 + len(_helpers) < min(cores, most_threads or cores)


@contextmanager
def helper_thread() -> Iterator[Executor]:
    """One thread, which does what it is given in order. Leaving cancels what it has not begun."""
    helper = ThreadPoolExecutor(1, "streamborn-helper")
    _helpers.add(helper)
    try:
        yield helper
    finally:
        _helpers.discard(helper)
        helper.shutdown(cancel_futures=True)
