"""Places the points and ticks of a scatter plot. Positions are percentages of its width and height."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from provtrace.questions.answers import Activity
from provtrace.questions.labels import shortened, when
from provtrace.schema.terms import as_number, as_search_text

_TIME = "started"
_MOST_CATEGORIES = 8
_TICKS = 4
_LETTERS_OF_ALL_TICKS = 56
_MARGIN = 5
_SPAN_OF_A_LOG_SCALE = 1000
_LARGEST = 1e300


class Axis(NamedTuple):
    name: str
    ticks: list[tuple[float, str]]
    place: Callable[[Any], float | None]


class Point(NamedTuple):
    run: Activity
    row: dict[str, Any]
    x: float
    y: float


class Plot(NamedTuple):
    x: Axis
    y: Axis
    points: list[Point]


def may_be_y(cells: Sequence[Any]) -> bool:
    return any(_number(cell) is not None for cell in cells)


def may_be_x(name: str, cells: Sequence[Any]) -> bool:
    kinds = _categories(cells)
    return bool(kinds) and (name == _TIME or may_be_y(cells) or len(kinds) <= _MOST_CATEGORIES)


def plot(rows: Sequence[tuple[Activity, dict[str, Any]]], x: str, y: str) -> Plot:
    """A run that lacks either value has no point."""
    across, up = (_axis(name, [row[name] for _, row in rows]) for name in (x, y))
    placed = ((run, row, across.place(row[x]), up.place(row[y])) for run, row in rows)
    return Plot(
        across, up, [Point(run, row, a, b) for run, row, a, b in placed if a is not None and b is not None]
    )


def _axis(name: str, cells: Sequence[Any]) -> Axis:
    if name == _TIME:
        times = [time for time in map(_seconds, cells) if time is not None]
        ends = [(time, when(datetime.fromtimestamp(time, UTC))) for time in {min(times), max(times)}]
        return _scaled(name, ends, _seconds)
    if not (numbers := [number for cell in cells if (number := _number(cell)) is not None]):
        kinds = {kind: n for n, kind in enumerate(_categories(cells))}
        short = shortened(kinds, _LETTERS_OF_ALL_TICKS // len(kinds))
        ticks = [(float(n), short[kind]) for kind, n in kinds.items()]
        return _scaled(name, ticks, lambda cell: None if cell is None else kinds[as_search_text(cell)])
    low, high = min(numbers), max(numbers)
    if low > 0 and high >= low * _SPAN_OF_A_LOG_SCALE:
        powers = _round_numbers(math.log10(low), math.log10(high))
        ticks = [(power, f"{10**power:.3g}") for power in powers]
        return _scaled(name, ticks, _logarithm)
    return _scaled(name, [(tick, f"{tick:.15g}") for tick in _round_numbers(low, high)], _number)


def _scaled(name: str, ticks: list[tuple[float, str]], measure: Callable[[Any], float | None]) -> Axis:
    """The first and last ticks are the axis's ends."""
    (low, _), (high, _) = min(ticks), max(ticks)

    def share(value: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * ((value - low) / (high - low)), 2) if high > low else 50

    def place(cell: Any) -> float | None:
        return None if (value := measure(cell)) is None else share(value)

    return Axis(name, [(share(value), text) for value, text in sorted(ticks)], place)


def _round_numbers(low: float, high: float) -> list[float]:
    """A few at even steps, from at most `low` to at least `high`."""
    if (rough := (high - low) / _TICKS) < max(1 / _LARGEST, abs(high) / 1e14):  # they would all read the same
        return [low]
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [n * step for n in range(math.floor(round(low / step, 6)), math.ceil(round(high / step, 6)) + 1)]


def _number(cell: Any) -> float | None:
    return number if (number := as_number(cell)) is not None and abs(number) < _LARGEST else None


def _logarithm(cell: Any) -> float | None:
    return math.log10(number) if (number := _number(cell)) else None


def _seconds(cell: str | None) -> float | None:
    return datetime.fromisoformat(cell).timestamp() if cell else None


def _categories(cells: Sequence[Any]) -> list[str]:
    return sorted({as_search_text(cell) for cell in cells if cell is not None})
