"""`clean = "email"`: what the sender wrote, with no greeting, signature or quoted reply."""

import re
from collections.abc import Sequence

import quotequail

from streamborn.plugins.mail import MailPart, is_mail, read_mail
from streamborn.plugins.markup import has_markup, text_of_html

_MOST_CHARACTERS = 20_000  # of a body; what is new in a mail is at its top
_MOST_FORWARDS = 3
_SIGNATURES = ".gmail_signature, .moz-signature, #Signature, #ms-outlook-mobile-signature"
_QUOTES = "blockquote, .gmail_quote, .yahoo_quoted, .protonmail_quote, .moz-cite-prefix"

_HEADERS = re.compile(r"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*){2,}\n")
_SENDER = re.compile(r"^(?:from:.*@|content-type:)", re.I | re.M)
_REPLY_SUBJECT = re.compile(r"\s*(?:re|aw|sv|antw)\s*:", re.I)
_FORWARD = re.compile(r"forwarded message|weitergeleitete|message (?:transféré|réexpédié)", re.I)
_LONG_LINE = re.compile(r"(.{300}\S{0,100})(?=.)")  # quotequail's patterns are slow on those
_GREETING = re.compile(
    r"(?i:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|to whom it may concern"
    r"|hallo|guten \w+|sehr geehrte\w*|liebe\w*|bonjour|hola|estimad\w+|buenos días)"
    r"(?: (?:[A-Z][\w./]+|(?i:team|all|there|everyone|guys|support|customer|service|sir|or|madam"
    r"|zusammen|und))){0,4} ?[,:!.]?"
)
_FAREWELL = re.compile(
    r"(?i:(?:with )?(?:(?:many )?thanks (?:and|&) )?(?:best|kind(?:est)?|warm(?:est)?)? ?"
    r"(?:regards|wishes)|(?:many )?thank(?:s| you)(?: again| in advance| (?:very|so) much| a lot)?"
    r"(?: for your (?:help|time))?|(?:yours )?(?:sincerely|faithfully|truly)(?: yours)?|cheers"
    r"|(?:all the )?best|br|thx|(?:mit )?(?:\w+ )?gr(?:ü|ue|u)(?:ß|ss)\w{0,2}"
    r"|(?:bien )?cordialement|(?:un )?saludos?|atentamente|met vriendelijke groet\w{0,2})"
    r"(?:[,.!]*|,(?: [A-Z][\w.'-]*){1,3})|[-_=*]{5,}"
)
_FOOTER = re.compile(
    r"--$|(?:sent (?:from|with|via)|get outlook|von meinem|envoyé de|enviado desde) (?:\S+ ){0,4}"
    r"(?:i?phone|smartphone|ipad|android|ios|g?mail|outlook|mobile|galaxy|device)\b[^,?]{0,40}$"
    r"|(?:disclaimer|confidentiality notice)\b|(?:this|the (?:information|contents?) .{0,30}this) "
    r"(?:e-?mail|message|communication)\b.{0,80}\b(?:is|are|be|contains?) (?:\S+ ){0,3}"
    r"(?:confidential|privileged|intended (?:only|solely))",
    re.I,
)
_CONTACT = re.compile(r"\w@\w|\+\d|\d{3}\W+\d{3}|\b(?:tel|phone|mobile|fax)\b", re.I)
_LONGEST_NAME = 5  # words
_LONGEST_CARD_LINE = 12


def needs_cleaning(text: str) -> bool:
    """Tell whether cleaning would drop whole lines, and not only tags."""
    plain = text_of_html(text) if has_markup(text) else text
    return len(text_of_mail(text).split()) < len(plain.split())


def text_of_mail(text: str) -> str:
    """Take a body in plain text or HTML, or a whole message with its headers."""
    text = text.replace("\r\n", "\n")
    headers = _HEADERS.match(text)
    if is_mail(text) or (headers and _SENDER.search(headers[0])):
        mail = read_mail(text)
        return text_of_parts(mail.subject, mail.parts)
    return text_of_parts("", [MailPart(text)])


def text_of_parts(subject: str, parts: Sequence[MailPart]) -> str:
    if _REPLY_SUBJECT.match(subject):  # that is a quotation too
        subject = ""
    body = "\n".join(map(_without_marked_quotes, parts))
    body = _LONG_LINE.sub("\\1\n", body[:_MOST_CHARACTERS])
    return f"{subject}\n{_own_words(body, _MOST_FORWARDS) or body}".strip()


def _without_marked_quotes(part: MailPart) -> str:
    content = part.content
    if not (part.is_html or has_markup(content)):
        return content
    own = "" if _FORWARD.search(content) else text_of_html(content, f"{_SIGNATURES}, {_QUOTES}")
    return own or text_of_html(content, _SIGNATURES)


def _own_words(body: str, forwards: int) -> str:
    """A mail that was forwarded, or quoted with no word of comment, is the message itself."""
    parts = quotequail.unwrap(body) or {"text_top": body}
    is_forward = parts.get("type") == "forward" and _FORWARD.search(body)
    texts = [without_courtesies(parts.get(place, "")) for place in ("text_top", "text_bottom")]
    if (is_forward or not any(texts)) and forwards and "text" in parts:
        texts.append(_own_words(parts["text"], forwards - 1))
    return "\n".join(filter(None, texts))


def without_courtesies(text: str) -> str:
    """Drop the greeting and the signature. Where in doubt, a line is kept."""
    lines = [line.strip() for line in text.split("\n") if not line.lstrip().startswith(">")]
    filled = [n for n, line in enumerate(lines) if line]
    if filled and _GREETING.fullmatch(lines[filled[0]]):
        del filled[0]
    for place, n in enumerate(filled):
        following = lines[filled[place + 1]] if place + 1 < len(filled) else ""
        is_farewell = place and _FAREWELL.fullmatch(lines[n]) and _may_follow_farewell(following)
        if is_farewell or _FOOTER.match(lines[n]):
            del filled[place:]
            break
    paragraphs = "\n".join(lines[filled[0] : filled[-1] + 1] if filled else []).split("\n\n")
    if len(paragraphs) > 1 and _is_business_card(paragraphs[-1].strip().split("\n")):
        del paragraphs[-1]
    return "\n\n".join(paragraphs).strip()


def _may_follow_farewell(line: str) -> bool:
    is_one_word = len(line.split()) <= 1 and not line.endswith(("?", "!"))
    return is_one_word or _is_card_line(line) or bool(_FOOTER.match(line))


def _is_card_line(line: str) -> bool:
    """Names, titles and addresses are short, and have few words in lower case."""
    words = line.split()
    lower = sum(word.rstrip(".,!").isalpha() and word.islower() for word in words)
    return len(words) <= _LONGEST_CARD_LINE and 3 * lower <= len(words) and not line.endswith("?")


def _is_business_card(lines: list[str]) -> bool:
    has_name = len(lines[0].split()) <= _LONGEST_NAME and lines[0].istitle()
    return has_name and all(map(_is_card_line, lines)) and any(map(_CONTACT.search, lines[1:]))
