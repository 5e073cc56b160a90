"""The review page, in a browser, and the queue behind it."""

import csv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.command_line import cli
from tests.retrain.support import topical
from tests.support import append

pytestmark = pytest.mark.usefixtures("here")
MARKUP = "<img src=x onerror=alert(1)>"
ROWS = topical(60)
DOCUMENTS = [{"id": row["id"], "text": f"{row['text']} {MARKUP}"} for row in ROWS]
expect.set_options(timeout=60_000)


class Reviewer:
    def __init__(self, browser, url, **options):
        self.page, self.faults, self.requests = browser.new_page(**options), [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        for event in ("dialog", "pageerror", "console"):
            self.page.on(event, lambda happened: self.faults.append(str(happened)))
        self.page.goto(url)

    def shown(self):
        expect(self.page.locator("#queue:not([aria-busy]) #document-id")).to_be_visible()
        return self.page.inner_text("#document-id")

    def press(self, *keys):
        """Type on the document that is shown, and give its id once the next is there."""
        id_ = self.shown()
        for key in keys:
            (self.page.keyboard.press if "Enter" in key else self.page.keyboard.type)(key)
        expect(self.page.locator("#document-id")).not_to_have_text(id_)
        return id_


def test_an_export_is_labelled_by_keyboard_and_outlives_a_kill(browser, daemon):
    append("export.jsonl", DOCUMENTS)
    flags = "export.jsonl", "--port", 0, "--no-browser"
    running = daemon(*flags, command="review").ready().has_read(len(ROWS))
    one = Reviewer(browser, url := running.client().url)
    given = {one.press(MARKUP, "Enter"): MARKUP, one.press("/", "=other", "Enter"): "=other"}
    given[one.press("/", "oth", "Enter")] = "=other"
    given[one.press("/", "the", "Shift+Enter")] = "the"
    skipped, undone = one.press("s"), one.press("Enter")
    one.press("u")
    assert one.shown() == undone != skipped
    second = one.page.locator("#choices .name").nth(1).inner_text()
    assert MARKUP in one.page.inner_text("#text")
    given[one.press("2")] = second
    assert Reviewer(browser, url).shown() != one.shown()
    assert one.faults == []
    assert all(each.startswith(url) for each in one.requests)

    running.kill()
    one.page.keyboard.press("Enter")
    expect(one.page.get_by_role("alert")).to_contain_text("Your answer was not saved")
    cli("review", "export.jsonl", "--export", "labels.csv")
    with Path("labels.csv").open(encoding="utf-8-sig") as table:
        written = {row["id"]: row["label"] for row in csv.DictReader(table)}
    assert written == {id_: name.replace("=o", "'=o") for id_, name in given.items()}
    assert daemon(*flags, command="review").ready().client().labels() == given


def test_several_labels_a_token_and_the_overview_at_a_phones_width(browser, serve):
    client = serve(model={"multi_label": True}, http={"token": "s3cret"})
    token = {"Authorization": "Bearer s3cret"}
    client.call("labels", [row | {"label": [row["label"], MARKUP]} for row in ROWS[:50]], **token)
    client.call("predict", DOCUMENTS[50:], **token)
    one = Reviewer(browser, f"{client.url}/review", viewport={"width": 360, "height": 700})
    page = one.page
    page.fill("#token", "s3cret")
    page.keyboard.press("Enter")
    one.press("/", "fresh", "Enter", "Enter")
    expect(page.locator("#saved")).to_contain_text(f"{MARKUP}")
    expect(page.locator("#saved")).to_contain_text("fresh")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.keyboard.press("o")
    expect(page.locator("#classes tr").first).to_contain_text(f"{MARKUP}51")
    page.fill("#trial", ROWS[0]["text"])
    expect(page.locator("#trial-choices")).to_contain_text(ROWS[0]["label"])
    assert page.locator("#trial-text mark").count()
    assert page.locator("#chart circle.coverage").count() == 1
    expect(page.locator("#method")).to_contain_text("Accuracy is over recent documents")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_download() as download:
        page.click("#download")
    assert len(download.value.path().read_text().splitlines()) == 52
    assert [each for each in one.faults if "401" not in each] == []


def test_each_answer_reorders_the_queue(serve):
    client = serve()
    client.call("labels", [{"text": "card fee", "label": "a"}, {"text": "app crash", "label": "b"}])
    texts = ["card fee", "app crash"] * 5 + ["parcel late"] * 10
    client.call("predict", [{"id": f"{n} {text}", "text": text} for n, text in enumerate(texts)])
    client.call("predict", {"id": "mixed", "text": "card crash"})

    def next_id():
        return client.call("review/next", {"reviewer": "one"})["document"]["id"]

    first = next_id()
    assert "parcel" in first
    client.call("labels", {"id": first, "label": "c"})
    assert next_id() == "mixed"


def test_with_thresholds_only_unanswered_documents_and_the_audit_wait(serve):
    client = serve(answers={"min_probability": 0.6, "audit": 0.2})
    client.call("labels", ROWS[:30])
    lines = client.call("predict", [*DOCUMENTS[30:], {"id": "odd", "text": "unheard"}])
    shown = {}
    while document := client.call("review/next", {"reviewer": "one"})["document"]:
        shown[document["id"]] = document["is_audit"]
        client.call("labels", {"id": document["id"], "label": "class 0"})
    unanswered = {str(each["id"]) for each in lines if each["label"] is None}
    assert {id_ for id_, is_audit in shown.items() if not is_audit} == unanswered >= {"odd"}
    assert 0 < sum(shown.values()) < 15
