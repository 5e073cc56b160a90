"""The greeting and the signature around a mail's message. Where in doubt, a line is kept."""

import re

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


def without_courtesies(text: str) -> str:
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
