import html
import json

import pytest
from sklearn.preprocessing import MultiLabelBinarizer

from streamborn import BornClassifier, HybridBornClassifier, evaluate
from tests.command_line import cli
from tests.models import test_several_labels as several
from tests.support import append, describe, records

ATTACK = "<img src=x onerror=alert(1)>"


def test_an_explanation_is_a_list_and_a_table_with_text_as_text():
    (model := BornClassifier()).learn_one({ATTACK: 1, "b\u202e": 2}, ATTACK)
    for shown in (
        model.explain_one({ATTACK: 1}),
        model.predict_top_one("a"),
        model.top_features(ATTACK),
    ):
        assert isinstance(shown, list)
        assert html.escape(ATTACK) in shown._repr_html_()
        assert "<img" not in shown._repr_html_()
    assert "b\\u202e" in shown._repr_html_()


def test_an_evaluation_has_the_commands_figures_and_shows_the_report(here):
    rows = [
        row | {"text": f"{row['text']} {ATTACK}", "label": row["label"] + ATTACK}
        for row in records(200)
    ]
    append("in.jsonl", rows)
    [expected] = json.loads(cli("evaluate", "in.jsonl", "--top", 2, "--per-class", "--json").stdout)
    X, y, model = (
        [row["text"] for row in rows],
        [row["label"] for row in rows],
        HybridBornClassifier(),
    )
    found = evaluate([model, BornClassifier()], X, y, top=2)
    assert found[0] | {"documents_per_second": 0} == expected | {"documents_per_second": 0}
    assert not describe(model).documents

    frame = found._repr_html_()
    assert frame.count("<") == 2
    assert html.escape(ATTACK) in html.unescape(frame)
    assert "<img" not in html.unescape(frame)
    assert evaluate(model, X[:150], y[:150], test=(X[150:], y[150:]))[0]["documents"] == 50
    with pytest.raises(ValueError, match="no dicts or tables of counts"):
        evaluate(model, [{"a": 1}], ["x"])


def test_a_matrix_of_labels_scores_as_lists_do():
    model, matrix = HybridBornClassifier(multi_label=True), MultiLabelBinarizer()
    [of_lists], [of_matrix] = (
        evaluate(model, several.TEXTS, y)
        for y in (several.LABELS, matrix.fit_transform(several.LABELS))
    )
    assert of_matrix["micro_f1"] == pytest.approx(of_lists["micro_f1"], abs=0.01)
