"""Categories and numbers as features, such as `plan=pro` and `amount=16..32`."""

import math
import re
from typing import Any
from unicodedata import normalize

from streamborn.documents.fields import as_text, folded
from streamborn.plugins import field_key

_LONGEST_VALUE = 200
_MOST_VALUES = 1000
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
_DECORATION = re.compile(r"[\s'’$€£¥%]")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_ONE_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")


def category_features(name: str, value: Any) -> list[str]:
    """A list, as of tags, gives a feature for each item."""
    values = value[:_MOST_VALUES] if isinstance(value, list) else [value]
    spelled = (" ".join(folded(as_text(each, name)[:_LONGEST_VALUE]).split()) for each in values)
    return [f"{field_key(name)}={each}" for each in spelled if each]


def number_features(name: str, value: Any) -> list[str]:
    """A number counts by its sign and its power of two."""
    number = as_number(value, name)
    if number is None:
        return []
    if not number:
        return [f"{field_key(name)}=0"]
    nearer = math.copysign(math.ldexp(0.5, math.frexp(number)[1]), number)
    low, high = sorted([nearer, 2 * nearer])
    return [f"{field_key(name)}={low:.10g}..{high:.10g}"]


def as_number(value: Any, name: str) -> float | None:
    """Give None for a missing value. A cell may have a decimal comma, groups and a currency."""
    number = value
    if isinstance(value, str):
        cell = _DECORATION.sub("", normalize("NFKC", value[:_LONGEST_VALUE])).lower()
        if cell in _MISSING:
            return None
        cell = cell.replace("−", "-")
        if _ONE_COMMA.fullmatch(cell):
            raise ValueError(
                f"the field {name!r} holds {value!r:.40}, whose comma may group thousands or begin "
                "the decimals; save the numbers with no groups, or with a decimal point"
            )
        grouped = _GROUPED.fullmatch(cell)
        if grouped and len(re.findall("[.,]", cell)) > 1:
            cell = cell.replace(grouped[1], "")
        cell = cell.replace(",", ".")
        number = float(cell) if _PLAIN.fullmatch(cell) else value
    if number is None or (isinstance(number, float) and math.isnan(number)):
        return None
    if isinstance(number, bool) or not isinstance(number, int | float) or abs(number) > 1e300:
        raise ValueError(f"the field {name!r} holds {value!r:.40}, which is not a number")
    return float(number)
