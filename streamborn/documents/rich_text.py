"""The text of an editor's tree of nodes, as Jira Cloud and ProseMirror store a description."""

from collections.abc import Mapping
from typing import Any

_LINE_BREAKS = ("hardBreak", "hard_break")
_SHOWN_ATTRIBUTES = ("text", "shortName", "label", "title", "url")  # as of a mention or an emoji


def is_rich_text(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    return value.get("type") == "doc" and isinstance(value.get("content"), list)


def text_of_rich_text(root: Mapping[str, Any]) -> str:
    """Give each block a line. Nothing parts its pieces, since half a word may be bold."""
    pieces = []
    unread: list[Any] = [root]  # a stack, since JSON may be nested deeper than Python recurses
    while unread:
        node = unread.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif isinstance(node, Mapping):
            pieces.append(_own_text(node))
            if isinstance(node.get("content"), list):
                unread += ["\n", *reversed(node["content"]), "\n"]
    lines = map(str.strip, "".join(pieces).splitlines())
    return "\n".join(filter(None, lines))


def _own_text(node: Mapping[str, Any]) -> str:
    if node.get("type") in _LINE_BREAKS:
        return "\n"
    shown = [node.get("text")]
    if isinstance(node.get("attrs"), Mapping):
        shown += map(node["attrs"].get, _SHOWN_ATTRIBUTES)
    return next((each for each in shown if isinstance(each, str)), "")
