"""Lists of weights that a notebook shows as bars."""

import re
from html import escape
from typing import Any

_MOST_ROWS = 30
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Explanation(list[Any]):
    """Each item is a feature or an example, and then its weight."""

    def _repr_html_(self) -> str:
        largest = max((abs(each[1]) for each in self), default=0) or 1
        rows = [_row(name, weight, abs(weight) / largest) for name, weight, *_ in self[:_MOST_ROWS]]
        more = len(self[_MOST_ROWS:])
        if more:
            rows.append(f'<tr><td colspan="3">and {more:,} more</td></tr>')
        # These classes keep MathJax from taking what lies between two $ for a formula.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


def _row(name: object, weight: float, share: float) -> str:
    text = escape(_UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", str(name)))
    bar = f"width: {8 * share:.2f}em; height: .8em; background: {'#27b' if weight > 0 else '#c53'}"
    cells = f"<bdi>{text}</bdi>", f"{weight:.3g}", f'<div style="{bar}"></div>'
    return f"<tr><td>{'</td><td>'.join(cells)}</td></tr>"
