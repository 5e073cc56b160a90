"""The report, as a browser shows it."""

import pytest

from streamborn.documents.highlights import highlighted
from streamborn.evaluation.details import Details
from streamborn.plugins import Prediction
from tests.command_line import cli
from tests.retrain.support import topical
from tests.support import append

MARKUP = '"></title></svg><script>document.title="run"</script><img src=x onerror=alert(1)>'


def show(browser, folder, rows, *options):
    append("in.jsonl", rows)
    cli("evaluate", "in.jsonl", "--report", "report.html", *options)
    page, events = browser.new_page(), []
    for event in ("request", "dialog", "pageerror", "console"):
        page.on(event, lambda happened: events.append(happened))
    page.goto((folder / "report.html").as_uri())
    assert [each.url for each in events] == [page.url]
    return page


def test_markup_in_documents_and_labels_stays_text(browser, here):
    rows = [
        row | {"label": MARKUP + row["label"], "text": row["text"] + MARKUP} for row in topical(400)
    ]
    rows.append({"text": f"topic1 {MARKUP} \x1b\u202e", "label": rows[0]["label"]})
    page = show(browser, here, rows, "--type", "hybrid,born-layer,naive-bayes")

    assert page.title() == "streamborn on in.jsonl"
    assert not page.locator("script, img, [onerror]").count()
    assert page.locator("#comparison tr").count() == 4
    for title in ("Learning curve", "Calibration", "Precision against coverage"):
        assert page.get_by_label(title).locator("polyline").count() == 3
        assert page.get_by_label(title).bounding_box()["height"] > 100
    hybrid = page.locator("#model-1")
    assert hybrid.locator(".classes td").first.inner_text() == f"{MARKUP}class 0"
    assert hybrid.locator(".classes .word").first.inner_text().startswith("topic0")
    assert hybrid.locator(".matrix .right").count() == 4
    mistake = hybrid.locator("blockquote", has_text="u001b")
    assert mistake.inner_text() == f"topic1 {MARKUP} \\u001b\\u202e"
    assert "topic1" in mistake.locator("mark").first.inner_text()
    assert [page.locator(f"#model-{n} .polar").count() for n in (1, 2, 3)] == [0, 3, 0]


def test_many_classes_show_the_worst_confusions(browser, here):
    rows = [{"text": f"word{n % 40 // 2}", "label": f"k{n % 40}"} for n in range(400)]
    append("test.jsonl", [*rows[:40], {"text": "word1", "label": "unseen"}])
    page = show(browser, here, rows, "--test", "test.jsonl")
    assert not page.locator(".matrix").count()
    assert page.locator(".confusions tr").count() == 21


def test_one_document_is_enough(browser, here):
    assert show(browser, here, topical(1)).get_by_text("There are none.").is_visible()


def test_the_curves_follow_their_definitions():
    details = Details(multi_label=False)
    for n in range(1000):
        probability, is_right = (0.9, n % 10 != 0) if n < 500 else (0.5, n % 2 == 0)
        details.add("", "a" if is_right else "b", Prediction("a", probability))
        details.curve.add(n >= 400)
    assert details.precision_by_coverage() == [(0.5, 0.9), (1, 0.7)]
    assert details.calibration() == [pytest.approx((0.5, 0.5)), pytest.approx((0.9, 0.9))]
    assert details.curve.points() == [(n, float(n > 400)) for n in range(40, 1001, 40)]
    assert {each.probability for each in details.mistakes()} == {0.9}


def test_a_text_is_marked_as_it_was_written():
    passages = highlighted("10² ﬁne ＣＡＲＤ, cafe\u0301", [("fine", 1), ("card", 1), ("café", 1)])
    assert [text for text, strength in passages if strength] == ["ﬁne", "ＣＡＲＤ", "cafe\u0301"]
    assert passages[0] == ("10² ", 0)


def test_only_whole_words_are_marked():
    passages = highlighted(
        "Card, discard 信用卡", [("card", 2), ("信用", 1), ("dis", 1), ("卡", -1)]
    )
    assert passages == [("Card", 1), (", discard ", 0), ("信用", 0.5), ("卡", 0)]
