"""Tables with no text, whose columns are all numbers."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold

from streamborn import BornClassifier, HybridBornClassifier, load, sklearn
from streamborn._errors import RecordError
from tests.command_line import cli
from tests.serve.support import service
from tests.support import digest, trained

WINE = datasets.load_wine(as_frame=True)


@pytest.mark.parametrize(
    ("name", "least"), [("wine", 96), ("breast_cancer", 95), ("digits", 94), ("iris", 93)]
)
def test_a_table_is_classified_well(name, least):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    right = 0
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        train = np.random.default_rng(0).permutation(train)
        model = sklearn.HybridBornClassifier(numbers="*").fit(X[train], y[train])
        right += (model.predict(X[test]) == y[test]).sum()
    assert 100 * right / len(y) >= least


def test_a_frame_its_rows_a_file_and_an_export_teach_the_same(here):
    X, y = WINE.data - 3, WINE.target.astype(str)
    by_rows = BornClassifier(numbers="*")
    for row, label in zip(X.to_dict("records"), y, strict=True):
        by_rows.learn_one(row, label)
    X.assign(label=y).to_csv("wine.csv", index_label="id")
    flags = ("--type", "born", "--number", "*", "-m")
    assert "Warning" not in cli("learn", "wine.csv", *flags, "file").stderr
    with service(source={"type": "file", "path": "wine.csv"}, fields={"numbers": "*"}) as client:
        (here / "export.csv").write_text(client.send("GET", "/v1/labels?format=csv")[1])
    cli("learn", "export.csv", *flags, "export")
    models = [by_rows, trained(BornClassifier(numbers="*"), X, y), load("file"), load("export")]
    assert len(set(map(digest, models))) == 1
    assert (load("file").predict_many(X) == y).mean() > 0.9


@pytest.mark.parametrize("make", [HybridBornClassifier, sklearn.HybridBornClassifier])
def test_measurements_that_are_taken_as_counts_name_the_option(make):
    def learn(X):
        model = make()
        (getattr(model, "fit", None) or model.learn_many)(X, WINE.target)

    with pytest.warns(UserWarning, match=r'numbers="\*"'):
        learn(WINE.data)
    with pytest.raises((RecordError, ValueError), match=r'numbers="\*"'):
        learn(-WINE.data)
