"""Where compiled kernels go when the package's own folder cannot be written."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

SCRIPT = """
import logging, numpy, sys
from streamborn.features import vocabulary
logging.basicConfig(level=logging.INFO)
assert vocabulary.__file__.startswith(sys.argv[1])
print(vocabulary.Vocabulary(numpy.array([97], "uint8"), numpy.array([1])).spelling(0))
"""


@pytest.fixture
def start(here):
    shutil.copytree(ROOT / "streamborn", "streamborn", ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, but a file in the folder's place does.
    (here / "streamborn/__pycache__").touch()

    def run(cache):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": ""}
        command = [sys.executable, "-c", SCRIPT, str(here)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.stdout == "b'a'\n", done.stderr
        return done.stderr

    return run


def test_kernels_go_to_the_users_cache_until_any_of_them_changes(start, here):
    assert "Compiling" in start(here / "cache")
    assert start(here / "cache") == ""
    with (here / "streamborn/features/bags.py").open("a") as helper:
        helper.write("# changed\n")
    assert "Compiling" in start(here / "cache")


def test_it_works_with_no_writable_folder_at_all(start):
    assert "set NUMBA_CACHE_DIR" in start(os.devnull)
