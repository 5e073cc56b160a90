"""Compiling a kernel in a second process."""

import importlib
import sys
from functools import partial

import numba
import pytest

from streamborn.kernels import ahead

MODULE = """
import numba, types
def double(x):
    return 2 * x
double = types.SimpleNamespace(dispatcher=numba.njit(cache=True)(double))
"""


@pytest.fixture
def dispatcher(here, monkeypatch):
    (here / "doubling.py").write_text(MODULE)
    monkeypatch.syspath_prepend(here)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(here / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(here / "cache"))
    monkeypatch.setattr(ahead, "usable_cores", lambda: 2)
    yield importlib.import_module("doubling").double.dispatcher
    del sys.modules["doubling"]


@pytest.mark.parametrize("helper_fails", [False, True])
def test_the_helpers_code_is_loaded_and_its_failure_does_no_harm(dispatcher, here, helper_fails):
    argument = {False: numba.int64, True: numba.types.none}[helper_fails]
    ahead.begin(dispatcher, partial(tuple, [argument]), str(here / "cache"))
    ahead.wait_for(dispatcher, tick=lambda: None)
    assert dispatcher(21) == 42
    assert bool(dispatcher.stats.cache_hits) is not helper_fails
