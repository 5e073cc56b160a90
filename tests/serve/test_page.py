"""The review page, in a browser."""

import csv
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.command_line import cli
from tests.retrain.support import topical
from tests.serve.browser import PHONE, Reviewer
from tests.serve.support import kill_and_restore, service
from tests.subjects import about
from tests.support import append, eventually

pytestmark = pytest.mark.usefixtures("here")
MARKUP = "<img src=x onerror=alert(1)>"
ROWS = topical(60)
DOCUMENTS = [{"id": row["id"], "text": f"{row['text']} {MARKUP}"} for row in ROWS]


def answers_of(client):
    return {e["id"]: (e["labels"], e["by"]) for e in client.call("review/labels")["labels"]}


def test_an_export_is_labelled_by_keyboard_and_outlives_a_kill(browser, daemon):
    append("export.jsonl", DOCUMENTS)
    flags = "export.jsonl", "--port", 0, "--no-browser"
    running = daemon(*flags, command="review").ready().has_read(len(ROWS))
    url = running.client().url
    one = Reviewer(browser, url, name=None)
    expect(one.page.get_by_label("Your name")).to_be_focused()
    one.type("Ana", "Enter")
    given = {one.press(MARKUP, "Enter"): MARKUP, one.press("/", "=other", "Enter"): "=other"}
    given[one.press("/", "oth", "Enter")] = "=other"
    given[one.press("/", "the", "Shift+Enter")] = "the"
    skipped, undone = one.press("s"), one.press("Enter")
    one.press("u")
    assert one.shown() == undone != skipped
    second = one.page.locator("#choices .name").nth(1).inner_text()
    assert MARKUP in one.page.inner_text("#text")
    given[one.press("2")] = second
    of_no_class = one.press("0")
    one.page.reload()
    assert Reviewer(browser, url).shown() != one.shown()
    assert one.faults == []
    assert all(each.startswith(url) for each in one.requests)

    running.kill()
    cli("review", "export.jsonl", "--export", "labels.csv")
    with Path("labels.csv").open(encoding="utf-8-sig") as table:
        written = {row["id"]: row["label"] for row in csv.DictReader(table)}
    assert written == {id_: name.replace("=o", "'=o") for id_, name in given.items()}
    with service(model={}, state={"path": "export.jsonl.review"}) as client:
        expected = {id_: ([name], "Ana") for id_, name in given.items()}
        assert answers_of(client) == expected | {of_no_class: ([], "Ana")}


def test_two_windows_that_get_one_ticket_across_a_restart_lose_no_answer(browser):
    with socket.create_server(("127.0.0.1", 0)) as free:
        http = {"port": free.getsockname()[1]}
    with ExitStack() as running:
        client = running.enter_context(service(http))
        client.call("labels", ROWS[:20])
        client.call("predict", {"id": "only", "text": "a ticket"})
        ana = Reviewer(browser, client.url)
        assert ana.shown() == "only"
        kill_and_restore(running)
    with service(http) as client:
        ben = Reviewer(browser, client.url, "Ben")
        assert ben.shown() == "only"
        ben.type("/", "his", "Enter")
        ben.is_told("Saved only as his")
        ana.type("/", "hers", "Enter")
        ana.choose("Keep theirs", saying="Ben has answered his")
        ana.is_told("only keeps the answer of Ben")
        assert answers_of(client)["only"] == (["his"], "Ben")

        client.call("labels", {"id": "only", "label": "third", "by": "Cy"})
        ben.type("u")
        ben.is_told("only keeps the answer of Cy")
        client.call("predict", {"id": "next", "text": "one more"})
        holder = eventually(lambda: [e for e in (ana, ben) if e.page.is_visible("#work")])[0]
        assert holder.shown() == "next"
        client.call("labels", {"id": "next", "label": "third", "by": "Cy"})
        holder.type("/", "mine", "Enter")
        holder.choose("Replace it", saying="Cy has answered third")
        holder.is_told("Saved next as mine")


def test_nothing_acts_on_a_ticket_that_was_not_shown_yet(browser, serve):
    client = serve()
    client.call("labels", [{"text": "money back", "label": "refund"}, *ROWS[:20]])
    client.call("predict", DOCUMENTS[20:])
    one = Reviewer(browser, client.url)
    first = one.shown()
    one.page.clock.install()
    one.page.clock.pause_at("2100-01-01")
    one.type("Enter", "/", "refund")
    expect(one.page.locator("#document-id")).not_to_have_text(first)
    one.page.clock.run_for(250)
    one.type("Enter")
    one.page.locator("#choices button").first.dispatch_event("click")
    one.page.clock.resume()
    second = one.shown()
    assert [id_ for id_, (_, by) in answers_of(client).items() if by] == [first]
    assert one.press("Enter") == second
    assert answers_of(client)[second] == (["refund"], "Ana")


def test_failures_are_in_view_on_a_phone_and_can_be_retried(browser, serve):
    client = serve()
    client.call("labels", ROWS[:30])
    hebrew = "Re: שלום, הכרטיס שלי לא הגיע\n"
    long = f"{hebrew}10² euros\n{'and so on ' * 5000}{ROWS[0]['text']}"
    client.call("predict", [{"id": n, "text": f"{long} {n}"} for n in "xyz"])
    one = Reviewer(browser, client.url, **PHONE, color_scheme="dark")
    page, first = one.page, one.shown()
    assert page.text_content("#text") == f"{long} {first}"
    assert page.locator("#text [dir=rtl]").text_content() == hebrew

    page.route("**/review/answer", lambda route: route.abort())
    page.click("#accept")
    assert page.evaluate("scrollY") > 0
    expect(page.get_by_role("alert")).to_contain_text("Your answer was not saved")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    page.unroute("**/review/answer")
    page.route("**/review/next", lambda route: route.abort())
    one.shown()
    page.click("#retry")
    expect(page.get_by_role("alert")).to_contain_text("The next document could not be fetched")
    expect(page.locator("#work")).to_be_hidden()
    page.unroute("**/review/next")
    assert one.shown() != first
    page.click("#accept")
    expect(page.locator("#progress")).to_contain_text("1 waiting")
    assert page.evaluate("scrollY") == 0

    hung = []
    page.route("**/review/answer", lambda route: hung.append(route))
    one.shown()
    page.clock.install()
    one.type("Enter")
    page.clock.fast_forward(3000)
    expect(page.locator("#waiting")).to_be_in_viewport()
    assert one.fits()
    assert len(answers_of(client)) == 32


def test_a_token_several_labels_and_the_overview_at_a_phones_width(browser, serve):
    client = serve(model={"multi_label": True}, http={"token": "s3+cret"})
    token = {"Authorization": "Bearer s3+cret"}
    labels = [row | {"label": [row["label"], MARKUP]} for row in about(120)]
    client.call("labels", [*labels, {"text": "odd", "label": "rare_" * 9}], **token)
    client.call("predict", about(20, seed=1), **token)
    one = Reviewer(browser, f"{client.url}/review", **PHONE)
    page = one.page
    expect(page.locator("#token")).to_be_focused()
    page.goto(f"{client.url}/review#token=s3+cret")
    first = one.press("/", "fresh", "Enter", "Enter")
    one.is_told(MARKUP)
    one.press("u")
    assert one.shown() == first
    expect(page.locator("#choices [aria-pressed=true]")).to_contain_text(["fresh"])

    one.type("o")
    rows = page.locator("#class-figures tr")
    expect(rows.first).to_contain_text(f"{MARKUP}120")
    expect(page.locator("#method")).to_contain_text("of the 20 unlabelled documents")
    page.get_by_role("button", name="Recall").press("Enter")
    expect(rows.first).to_contain_text("subject")
    expect(rows.last).to_contain_text("too few")
    assert page.locator("#chart circle").count() > 2
    page.fill("#trial", labels[0]["text"])
    expect(page.locator("#trial-choices")).to_contain_text(labels[0]["label"][0])
    assert page.locator("#trial-text mark").count()
    assert one.fits()
    with page.expect_download() as download:
        page.click("#download")
    assert len(download.value.path().read_text().splitlines()) == 142
    assert [each for each in one.faults if "401" not in each] == []


def test_labels_are_found_changed_and_removed(browser, serve):
    client = serve()
    rows = about(120)
    wrong = rows[5] | {"label": "subject3" if rows[5]["label"] != "subject3" else "subject0"}
    client.call("labels", [wrong | {"text": f"{wrong['text']} {MARKUP}"}, *rows[6:]])
    client.call("labels", rows[0] | {"by": "teacher"})
    one = Reviewer(browser, f"{client.url}/review#labels", **PHONE)
    page, listed = one.page, one.page.locator("#label-rows li")
    expect(listed).to_have_count(50)
    page.click("#more")
    expect(listed).to_have_count(100)
    page.select_option("#label-class", "subject1")
    expect(listed).to_have_count(list(client.labels().values()).count("subject1"))
    page.select_option("#label-class", "")
    page.fill("#label-search", "ONERROR")
    expect(listed).to_have_count(1)
    listed.get_by_role("button", name="Change").press("Enter")
    one.shown()
    one.type("/", "other", "Enter")
    expect(listed).to_contain_text("Ana")
    assert client.labels()[wrong["id"]] == "other"
    page.locator("#saved").get_by_role("button", name="Undo").click()
    expect(listed).to_contain_text(wrong["label"])

    page.fill("#label-search", "")
    page.click("#view-suspects")
    listed.first.get_by_role("button", name=f"Use {rows[5]['label']}").click()
    one.is_told(f"Saved {wrong['id']} as {rows[5]['label']}")
    assert one.fits()
    page.click("#view-teacher")
    expect(listed.first).to_contain_text("teacher")
    listed.get_by_role("button", name="Keep").click()
    expect(listed).to_contain_text("Ana")
    page.locator("#saved").get_by_role("button", name="Undo").click()
    expect(listed).to_contain_text("teacher")
    listed.get_by_role("button", name="Remove").click()
    expect(listed).to_contain_text("no label")
    assert rows[0]["id"] not in client.labels()
    assert one.faults == []


def test_a_topic_becomes_a_class_which_is_renamed_merged_and_retired(browser, serve):
    client = serve()
    client.call("labels", about(300))
    client.call("predict", about(40, seed=1) + about(30, seed=2, subjects=[7]))
    one = Reviewer(browser, f"{client.url}/review#topics", **PHONE, color_scheme="dark")
    page = one.page
    topic = page.locator("details").first
    topic.locator("summary").press("Enter")
    size = topic.get_by_role("checkbox").count()
    topic.get_by_role("checkbox").first.press(" ")
    assert one.fits()
    topic.get_by_role("combobox").fill(MARKUP)
    one.type("Enter")
    one.is_told(f"Labelled {size - 1} documents")
    new = [id_ for id_, name in client.labels().items() if name == MARKUP]
    assert len(new) == size - 1 > 5
    assert all(each.startswith("2-") for each in new)

    def edit(action, names, new=""):
        for name in names:
            page.locator("#class-list label", has_text=name).get_by_role("checkbox").check()
        page.fill("#class-name", new)
        page.locator(f"#{action.lower()}").press("Enter")

    one.type("c")
    edit("Rename", [MARKUP], "seventh")
    one.choose("Cancel", saying=f"and its {size - 1} labels will be called seventh")
    assert MARKUP in client.labels().values()
    edit("Rename", [MARKUP], "seventh")
    one.choose("Rename", saying="seventh")
    one.is_told("Renamed")
    edit("Merge", ["subject0", "subject1"], "both")
    one.choose("Merge", saying="cannot be undone")
    one.is_told("Merged")
    edit("Retire", ["subject2"])
    one.choose("Retire", saying="never be answered again")
    one.is_told("Retired")
    expect(page.locator("#class-list .name")).to_have_text(["both", "seventh", "subject3"])
    assert set(client.labels().values()) == {"both", "seventh", "subject3"}
    assert one.faults == []
