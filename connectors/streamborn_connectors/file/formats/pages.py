"""The text of a file that is a web page. Unlike `clean = "html"`, it keeps the page's title."""

PAGE_SUFFIXES = (".htm", ".html", ".xhtml")
_MOST_TAGS = 20_000  # the parser's time grows with the square of their nesting


def text_of_page(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    if html.count("<") > 2 * _MOST_TAGS:
        raise ValueError(f"it has more than {_MOST_TAGS:,} tags")
    page = LexborHTMLParser(html)
    page.strip_tags(["script", "style", "template"])
    return page.text(separator=" ")
