"""The text that a browser would show of some HTML."""

import html
import re

_ANY_TAG = re.compile(r"<[a-z!/][^<>]*+>", re.I)
_SURE_MARKUP = re.compile(r"</[a-z]\w*>|<!doctype|<(?:br|p|div)\b[^<]*+<(?:br|p|div)\b", re.I)
_CROWDED_TAG = re.compile(r"<[a-z](?:[^<>\s]*+\s++){2000}", re.I)
_ENDLESS_NUMBER = re.compile(r"&#\d{100,};?")  # which Python refuses to convert
_UNSEEN = (
    "head, script, style, template, noscript, svg, [hidden], "
    '[style*="display:none" i], [style*="display: none" i]'
)
_BLOCKS = (
    "address, article, aside, blockquote, br, caption, dd, div, dt, figcaption, footer, form, h1, "
    "h2, h3, h4, h5, h6, header, hr, li, main, nav, option, p, pre, section, table, td, th, tr"
)
# Private characters, which outlive the collapse of white space.
_BREAK = "\ue000"
_END = "\ue001"
_EDGES = re.compile(f"{_BREAK}?(?: ?{_END})+ ?|{_BREAK}")
_MOST_TAGS = 20_000  # the parser's time grows with the square of their depth


def has_markup(text: str) -> bool:
    """A text that only mentions a tag has none."""
    return bool(_SURE_MARKUP.search(text))


def within_limits(markup: str, share: int = 1) -> str:
    """Cut it short where `text_of_html` would refuse it. So many texts `share` the limit."""
    *tags, rest = markup.split("<", _MOST_TAGS // share)
    if "<" in rest:
        markup = "<".join(tags)
    crowded = _CROWDED_TAG.search(markup)
    return markup[: crowded.start()] if crowded else markup


def text_of_html(markup: str, without: str = "") -> str:
    """Each block gets a line. `without` selects further elements to leave out."""
    from selectolax.lexbor import LexborHTMLParser

    if not _ANY_TAG.search(markup):  # as in amount<limit
        return html.unescape(_ENDLESS_NUMBER.sub("\ufffd", markup))
    if markup.count("<") > _MOST_TAGS or _CROWDED_TAG.search(markup):
        raise ValueError(f"it has over {_MOST_TAGS:,} tags, or a tag of over 2,000 words, to clean")
    page = LexborHTMLParser(markup.encode(errors="replace"))
    for node in reversed(page.css(", ".join(filter(None, [_UNSEEN, without])))):
        if node.tag not in ("html", "body"):
            node.decompose()
    for node in page.css(_BLOCKS):
        if node.tag == "br":
            node.insert_after(_BREAK)
        else:
            node.insert_before(_END)
            node.insert_after(_END)
    text = " ".join(page.body.text().split()) if page.body else ""
    return "\n".join(line.strip() for line in _EDGES.split(text)).strip()
