"""Numbers as people, banks and spreadsheets write them: `1,234.50`, `($30.00)`, `-19,99 EUR`."""

import logging
import math
import re
from collections import ChainMap
from collections.abc import MutableMapping
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from streamborn.plugins import field_key

_LONGEST = 200  # characters
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
_SPACING = re.compile(r"[\s'’%\u200e\u200f]")
_DASHES = re.compile("[−–]")
_NO_CENTS = re.compile(r"(?<=\d)[.,]-+")  # as in 12,- €
_AMOUNT = re.compile(
    r"(?P<before>\D*?(?:[^\W\d]\.)?)"
    r"(?P<digits>[.,]?\d[\d.,]*+)(?P<exponent>[eE][-+]?\d+)?"
    r"(?P<after>\D*)"
)
_SIGNS = re.compile(r"[-+()]")
_POSITIVE = ("", "+")
_NEGATIVE = ("-", "()", "(-)")
# Statements mark credits and debits, in German as Haben and Soll. But 5 H may be five hours.
_CREDIT = re.compile(r"(?i:(?<=\d)cr)$|(?<=[.,]\d\d)[CH]$")
_DEBIT = re.compile(r"(?i:(?<=\d)dr)$|(?<=[.,]\d\d)[DS]$")
_ACCOUNTING_ZERO = re.compile(r"[$€£¥]-|-[$€£¥]")
_WITH_DECIMAL_POINTS = ("$", "£", "¥", "₹")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}(?:(?!\1)[.,]\d*)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_LONGEST_LEAD = 10  # cells; so it soon stops changing, and can follow a feed that changes
_ADVICE = 'set --decimal, or `decimal` in [fields], to "." or ","'

_log = logging.getLogger(__name__)

CommaLead = dict[str, int]
"""For each column, by how many cells its decimal commas outnumber its decimal points."""


def as_number(value: Any, name: str, decimal: str | None = None) -> float | None:
    """Give None for a missing value. The `decimal` mark settles what 25.000 and 25,000 are."""
    number = value
    if isinstance(value, str):
        cell = _plain(value)
        if cell.lower() in _MISSING:
            return None
        number = _amount_in(cell, name, decimal)
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(number, bool) or not isinstance(number, int | float) or abs(number) > 1e300:
        raise ValueError(f"the field {name!r} holds {value!r:.40}, which is not a number")
    return float(number)


def _plain(value: str) -> str:
    cell = _SPACING.sub("", normalize("NFKC", value[:_LONGEST]))
    return _NO_CENTS.sub("", _DASHES.sub("-", cell))


def _amount_in(cell: str, name: str, decimal: str | None) -> float | None:
    if _ACCOUNTING_ZERO.fullmatch(cell):
        return 0.0
    parts = _AMOUNT.fullmatch(_DEBIT.sub("-", _CREDIT.sub("", cell)))
    if not parts:
        return None
    signs = "".join(_SIGNS.findall(parts["before"]) + _SIGNS.findall(parts["after"]))
    currencies = [_SIGNS.sub("", parts[side]) for side in ("before", "after")]
    if signs not in _POSITIVE + _NEGATIVE or not all(map(_is_currency, filter(None, currencies))):
        return None

    digits = parts["digits"]
    grouped = _GROUPED.fullmatch(digits)
    if _AMBIGUOUS.fullmatch(digits) and not parts["exponent"]:
        if not decimal and "," in digits and currencies[0] in _WITH_DECIMAL_POINTS:
            decimal = "."
        # Measurements often have three decimals after a point, and money hardly ever has.
        if not decimal and ("," in digits or any(currencies)):
            raise ValueError(_ambiguity(name, cell))
        if (decimal or ".") not in digits:
            digits = re.sub("[.,]", "", digits)
    elif grouped and not parts["exponent"]:
        digits = digits.replace(grouped[1], "")
    try:
        number = float(digits.replace(",", ".") + (parts["exponent"] or ""))
    except ValueError:
        return None
    return -number if signs in _NEGATIVE else number


@lru_cache(maxsize=256)
def _is_currency(word: str) -> bool:
    """The library knows the currencies. It drops signs and guesses marks, so it reads no digits."""
    from price_parser import Price

    spellings = (word, word.upper(), word.rstrip("."))
    return any(Price.fromstring(each).currency == each for each in spellings)


def _ambiguity(name: str, cell: str) -> str:
    return (
        f"the field {name!r} holds {cell!r:.40}, whose mark may group thousands or begin the "
        f"decimals; {_ADVICE}"
    )


def decimal_mark_of(value: Any) -> str | None:
    """Give the decimal mark that a cell shows beyond doubt, as 19,99 and 1.000.000 do."""
    digits = _digits_in(value)
    marks = re.findall("[.,]", digits)
    if not marks or _AMBIGUOUS.fullmatch(digits):
        return None
    if marks.count(marks[-1]) > 1:
        return "," if marks[-1] == "." else "."
    return str(marks[-1])


def _digits_in(value: Any) -> str:
    parts = _AMOUNT.fullmatch(_plain(value)) if isinstance(value, str) else None
    return parts["digits"] if parts and not parts["exponent"] else ""


class DecimalCommas:
    """Keeps 25.000 from counting as 25 in a column that mostly has decimal commas.

    It does not read that as 25,000, since the next run may be given that one cell alone.
    """

    def __init__(self) -> None:
        self._own_lead: CommaLead = {}
        self._lead: MutableMapping[str, int] = self._own_lead
        self._doubtful: dict[str, str] = {}  # the first that was read before any comma
        self._warned: set[str] = set()

    def go_on_from(self, models_lead: CommaLead, may_change: bool = False) -> None:
        """Count on from what a model has seen, or a restart would read 25.000 as 25 again."""
        self._lead = models_lead if may_change else ChainMap(self._own_lead, models_lead)

    def are_the_rule(self) -> bool:
        """Tell whether all columns that have shown a decimal mark mostly have commas."""
        return bool(self._lead) and min(self._lead.values()) > 0

    def check(self, name: str, value: Any) -> None:
        if not isinstance(value, str):
            return
        column = field_key(name)
        lead = self._lead.get(column, 0)
        mark = decimal_mark_of(value)
        if mark:
            lead += 1 if mark == "," else -1
            self._lead[column] = max(-_LONGEST_LEAD, min(lead, _LONGEST_LEAD))
        elif "." in _digits_in(value):
            if lead > 0:
                raise ValueError(_ambiguity(name, value))
            self._doubtful.setdefault(name, value)
        if lead > 0 and name in self._doubtful and name not in self._warned:
            self._warned.add(name)
            _log.warning(
                "The field %r has decimal commas, but its earlier values such as %.40r were read "
                "with a decimal point. To settle that, %s, and learn them anew.",
                name,
                self._doubtful[name],
                _ADVICE,
            )
