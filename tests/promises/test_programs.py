"""A program and plugins that were written against a release keep working."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

RECORDED = ROOT / "tests/fixtures/4ccbf67/program.json"


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, rel=1e-4) if isinstance(value, float) else value


def test_a_program_sees_what_it_saw_under_the_release(tmp_path):
    path = os.pathsep.join(map(str, [ROOT, ROOT / "tests/promises/outside"]))
    done = subprocess.run(
        [sys.executable, "-m", "tests.promises.program"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    seen, recorded = json.loads(done.stdout), json.loads(RECORDED.read_text())
    assert seen == approximately(recorded)
