"""The model type `river`."""

import json
from pathlib import Path

import pytest

from streamborn import load
from streamborn.plugins import SettingsError
from tests.command_line import cli_process
from tests.retrain.support import topical
from tests.support import JOB, append, read

MODULE = """
from pathlib import Path
from river import feature_extraction, naive_bayes

Path("imported").touch()

def make():
    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()

def with_a_lambda():
    return feature_extraction.BagOfWords(preprocessor=lambda x: x) | naive_bayes.MultinomialNB()

def takes_no_text():
    return naive_bayes.MultinomialNB()
"""


@pytest.fixture(autouse=True)
def _module(here):
    Path("mine.py").write_text(MODULE)
    append("in.jsonl", topical(40))


def run(factory="make", opt_in="allow_pickle = true", code=0):
    Path("job.toml").write_text(
        f'{JOB}[model]\ntype = "river"\nfactory = "mine:{factory}"\n{opt_in}'
    )
    return cli_process("run", "job.toml", code=code).stderr


def test_evaluate_needs_no_opt_in():
    options = ["--type", "river,naive-bayes", "--set", "factory=mine:make", "--json"]
    ours, baseline = json.loads(cli_process("evaluate", "in.jsonl", *options).stdout)
    assert ours["accuracy"] == baseline["accuracy"] > 0.5


def test_saving_and_loading_each_need_the_opt_in():
    assert "allow_pickle" in run(opt_in="", code=2)
    assert not read("out.jsonl")
    run()
    append("in.jsonl", topical(1, 40))
    Path("imported").unlink()
    assert "allow_pickle" in run(opt_in="", code=2)
    assert "allow_pickle" in cli_process("predict", "-m", "state", input="topic1", code=2).stderr
    assert json.loads(cli_process("inspect", "state", "--json").stdout)["documents"] == 40
    with pytest.raises(SettingsError, match="allow_pickle=True"):
        load("state")
    assert not Path("imported").exists()

    run()
    assert [line["label"] for line in read("out.jsonl")[39:]] == ["class 3", "class 0"]
    assert (
        "class 1"
        in cli_process(
            "predict", "-m", "state", "--set", "allow_pickle=true", input="topic1"
        ).stdout
    )
    assert load("state", allow_pickle=True).predict_one("topic2") == "class 2"


@pytest.mark.parametrize(
    ("factory", "cause", "code"),
    [
        ("missing", "no attribute", 2),
        ("with_a_lambda", "cannot be pickled", 2),
        ("takes_no_text", "failed", 1),
    ],
)
def test_a_pipeline_that_cannot_work_says_why(factory, cause, code):
    assert cause in run(factory, code=code)
