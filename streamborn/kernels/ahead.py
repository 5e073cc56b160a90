"""Compiles a large kernel in another process, while this one compiles the others.

Numba compiles one function at a time. The other process leaves its machine code in the cache, and
if it fails, this one compiles the kernel as it would have anyway.
"""

import atexit
import gc
import importlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamborn.kernels.threads import usable_cores

_TICK_SECONDS = 0.5
_helpers: dict[Any, "subprocess.Popen[bytes] | None"] = {}  # by dispatcher


def begin(dispatcher: Any, signature: Callable[[], tuple[Any, ...]], cache: str | None) -> None:
    """Do nothing if it has been begun, is in the `cache`, or would have no core of its own."""
    if dispatcher in _helpers:
        return
    _helpers[dispatcher] = None
    function = dispatcher.py_func
    is_python = Path(sys.executable).name.startswith("python")  # and no program that embeds it
    if not (cache and is_python and usable_cores() > 1):
        return
    if any(Path(cache).glob(f"*/*.{function.__name__}-*.nbc")):
        return
    task = pickle.dumps((function.__module__, function.__name__, signature()))
    with suppress(OSError):
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _helpers[dispatcher] = helper
        atexit.register(_stop, helper, os.getpid())
        assert helper.stdin
        with helper.stdin:
            helper.stdin.write(task)


def wait_for(dispatcher: Any, tick: Callable[[], None]) -> None:
    helper = _helpers.get(dispatcher)
    while helper and helper.poll() is None:
        tick()
        with suppress(subprocess.TimeoutExpired):
            helper.wait(_TICK_SECONDS)


def _stop(helper: "subprocess.Popen[bytes]", parent: int) -> None:
    if os.getpid() == parent:
        helper.kill()
        helper.wait()


def _compile_task() -> None:
    gc.disable()
    module, name, signature = pickle.load(sys.stdin.buffer)
    getattr(importlib.import_module(module), name).dispatcher.compile(signature)


if __name__ == "__main__":
    _compile_task()
    os._exit(0)  # the other process waits, and need not wait for this one to tidy up
