"""The reader of mail, on mails that keep the rules and on those that break them."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamborn.plugins import is_mail, read_mail
from tests.documents.test_parser import parse
from tests.documents.wrappings import gmail
from tests.mails import mail

HEAD = b"From: a@example.com\nTo: b@example.com\nSubject: Hi\n"
RUSSIAN = "Ваш счёт заблокирован, срочно подтвердите данные своей карты на нашем сайте"


def multipart(kind, *parts, boundary=b"B"):
    head = b'Content-Type: multipart/%s; boundary="%s"\n\n' % (kind, boundary)
    return head + b"".join(b"--%s\n%s\n" % (boundary, p) for p in parts) + b"--%s--\n" % boundary


def part(text, kind=b"text/plain"):
    return b"Content-Type: %s\n\n%s" % (kind, text)


@pytest.mark.parametrize("charset", ["DEFAULT", "DEFAULT_CHARSET", "us-ascii", "utf-8", "hex", ""])
@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_a_wrong_charset_costs_nothing(charset, encoding):
    kind = b'text/plain; charset="%s"' % charset.encode()
    assert read_mail(HEAD + part(RUSSIAN.encode(encoding), kind))["body"] == RUSSIAN


@pytest.mark.parametrize("charset", ["koi8-r", "iso-8859-5", "iso-2022-jp", "utf-16"])
def test_a_right_charset_is_followed_in_the_body_and_the_subject(charset):
    coded = base64.b64encode("Счёт".encode(charset))
    head = b"Subject: Re: =?%s?b?%s?=\n" % (charset.encode(), coded)
    kind = b"text/plain; charset=%s\nContent-Transfer-Encoding: base64" % charset.encode()
    assert read_mail(head + part(coded, kind))["text"] == "Re: Счёт\nСчёт"


@pytest.mark.parametrize(
    ("rest", "body"),
    [
        (multipart(b"alternative", part(b"<p>rich</p>", b"text/html"), part(b"plain")), "plain"),
        (multipart(b"alternative", part(b" "), part(b"<p>rich</p>", b"text/html")), "rich"),
        (multipart(b"mixed", part(b"<p>rich</p>", b"text/html"), part(b"footer")), "rich\nfooter"),
        (multipart(b"mixed", part(b"see"), part(b"GIF89a", b"image/gif")), "see"),
        (multipart(b"mixed", part(HEAD + b"\ninner", b"message/rfc822")), "inner"),
        (part(b"no boundary here", b"multipart/mixed; boundary=B"), "no boundary here"),
        (part(b"buy" + b"<b>" * 50_000, b"text/html"), "buy"),
        (b"Content-Transfer-Encoding: base64\n\nYnV5IG5vdw", "buy now"),
        (b"Content-Transfer-Encoding: base64\n\nYnV5\n\nIG1l\n____\nA list\n", "buy me"),
        (b"Content-Transfer-Encoding: BASE64\r\n\r\nYnV5\r\n\r\nTo leave, write\r\n", "buy"),
        (part(b"buy &#" + b"9" * 5000 + b";", b"text/html"), "buy \ufffd"),
        (part(b"buy +2AA- now", b"text/plain; charset=utf-7"), "buy ? now"),
        (part(b"don\x92t", b"text/plain; charset=iso-8859-1"), "don’t"),
        (b"X Mailer: junk\nContent-Transfer-Encoding: base64 \n\nYnV5", "buy"),
        (part(b"unbeliev \nable", b"text/plain; format=flowed; delsp=yes"), "unbelievable"),
        (b"\n<html><b>buy</b></html>", "buy"),
        (b"\nbuy\r\nnow\r\n", "buy\nnow"),
    ],
)
def test_the_body_is_what_a_person_would_read(rest, body):
    assert read_mail(HEAD + rest)["body"] == body


def test_parts_nested_past_all_reason_are_read_as_they_are():
    nested = part(b"winner")
    for depth in range(50):
        nested = multipart(b"mixed", nested, boundary=b"b%d" % depth)
    assert "winner" in read_mail(HEAD + nested)["body"]


@given(st.binary(max_size=60), st.sampled_from([b"Subject: =?%s?q?=FF?=", b"From: %s", b"\n%s"]))
def test_no_bytes_are_refused(junk, place):
    found = read_mail(b"Content-Type: text/plain; charset*=%s\n" % junk + place % junk)
    assert found["text"].encode() or not found["body"]


@pytest.mark.parametrize(
    ("sender", "domain", "name"),
    [
        ("Ann Lee <Ann@Work.Example>", "work.example", "Ann Lee"),
        ("ann@work.example (Ann)", "work.example", None),
        ("ann@work.example <ann@work.example>", "work.example", "ann@work.example"),
        ("Lee, Ann <ann@work.example>", "work.example", "Lee, Ann"),
        ('"<a@bank.example>" <x@evil.example>', "evil.example", "<a@bank.example>"),
        ("=?utf-8?q?J=C3=BCrgen?=\n <j@work.example>", "work.example", "Jürgen"),
        ("<>", None, None),
    ],
)
def test_the_sender_is_taken_apart(sender, domain, name):
    found = read_mail(f"From: {sender}\nTo: a@x.example, B <b@y.example>\n\nhi")
    assert (found["from.domain"], found["from.name"]) == (domain, name)
    assert found["to.domain"] == ["x.example", "y.example"]


@pytest.mark.parametrize(
    "text",
    [
        "From: London\nTo: Paris\nDate: 3 May\n\nI want a refund",
        "From: a@example.com\nSubject: Help\nMessage: my card was stolen\n\nThanks",
        "From: a@example.com\nSubject: Help",
        "Content-Type: application/json\nContent-Length: 2\n\n{}",
        "Received: 3 May\nProblem: it leaks\n\nPlease call",
        "From: a@example.com\nOrganization: Acme\nLines: 1\nMime-Version: 1.0\n\nA news article",
    ],
)
def test_a_text_that_only_resembles_a_mail_loses_nothing(text):
    assert not is_mail(text)
    assert parse({"text": text}).text == text


@pytest.mark.parametrize(
    "headers",
    [
        "From: a@x.example\nTo: b@x.example\nOrganization: Acme\nImportance: high",
        'Received: by x\nMessage-ID: <1>\nFrom: "" <>\nTo: undisclosed-recipients:;',
        "Received: by x\nMessage-ID: <1>\nno colon here",
    ],
)
def test_a_mail_with_odd_headers_is_recognised(headers):
    assert parse({"text": f"{headers}\nSubject: cheap\n\npills"}).text == "cheap\npills"


def test_a_mail_in_a_field_gives_its_headers_but_never_a_label_of_its_senders():
    raw = mail(Label="ham", Queue="ham", Id="7", X_Verdict="spam", List_Id="news").decode()
    found = parse({"raw": raw, "list-id": "own"}, text="raw", categories=["from.domain", "list-id"])
    assert (found.text, found.label, found.has_id) == ("Gebühr\nzu hoch", None, False)
    assert found.columns == ("from.domain=work.example", "list-id=own")
    assert parse({"text": raw}, label="queue").label is None
    assert parse({"text": raw}, label="X-Verdict").label == "spam"
    assert parse({"text": raw}, text=["subject", "body"]).text == found.text


def test_an_html_mail_is_cleaned_alike_as_a_file_and_in_a_field():
    data = mail("Lost card", html=gmail("Please block it"))
    for record in (read_mail(data), {"text": data.decode()}):
        assert parse(record, clean="email").text == "Lost card\nPlease block it"
    assert parse(read_mail(data), text="body", clean="email").text == "Please block it"
