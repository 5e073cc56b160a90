"""Turns data into the coordinates that the page's SVG draws."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streamborn.evaluation.details import Point

WIDTH = 280  # of a chart's plot area
HEIGHT = 200
RADIUS = 100

_LABEL_HEIGHT = 12
_NAMED_WORDS = 10


class Chart(NamedTuple):
    """Lines and ticks, in the SVG's coordinates."""

    lines: list[list[Point]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


class Arrow(NamedTuple):
    """A word's complex weight, in the SVG's coordinates."""

    word: str
    x: float
    y: float
    label_y: float | None  # only the strongest are named


def chart(
    lines: Sequence[Sequence[Point]], x_is_a_count: bool = False, from_zero: bool = False
) -> Chart:
    """The y axis is a fraction, and so is the x axis unless it is a count."""
    points = [point for line in lines for point in line]
    right = max((x for x, _ in points), default=1) if x_is_a_count else 1
    lowest = 0 if from_zero else min((y for _, y in points), default=0)
    y_step = _round_step(max(1 - lowest, 0.05))
    bottom = max(0, 1 - y_step * max(1, math.ceil((1 - lowest) / y_step - 1e-9)))

    def placed(x: float, y: float) -> Point:
        return round(WIDTH * x / right, 1), round(HEIGHT * (1 - y) / (1 - bottom), 1)

    x_step = max(1, _round_step(right)) if x_is_a_count else 0.25
    xs = [n * x_step for n in range(int(right / x_step) + 1)]
    ys = [1 - n * y_step for n in range(int((1 - bottom) / y_step + 1e-9) + 1)]
    return Chart(
        [[placed(*point) for point in line] for line in lines],
        [(placed(x, 1)[0], f"{x:,.0f}" if x_is_a_count else f"{x:.0%}") for x in xs],
        [(placed(0, y)[1], f"{abs(y):.0%}") for y in ys],
    )


def _round_step(span: float) -> float:
    """Find a round number that goes into the span at most five times."""
    unit = 10.0 ** math.floor(math.log10(span / 5))
    return next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= span - 1e-9)


def polar(weights: Sequence[tuple[str, float, float]]) -> list[Arrow]:
    """Place words, given strongest first, by their modulus and phase."""
    arrows: list[Arrow] = []
    for rank, (word, modulus, phase) in enumerate(weights):
        length = RADIUS * modulus / weights[0][1]
        x = round(length * math.cos(phase), 1)
        y = round(-length * math.sin(phase), 1)
        label_y = y if rank < _NAMED_WORDS else None
        taken = [
            each.label_y for each in arrows if each.label_y is not None and (each.x < 0) == (x < 0)
        ]
        while label_y is not None and any(abs(label_y - other) < _LABEL_HEIGHT for other in taken):
            label_y -= math.copysign(2, y)
        arrows.append(Arrow(word, x, y, label_y))
    return arrows
