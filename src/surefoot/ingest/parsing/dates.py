"""A time column as values that sort: numbers, or dates in UTC."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Floats
from surefoot.ingest.parsing.cells import Cells, number_in

_CLOCK = re.compile(
    r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?)?",
    re.IGNORECASE,
)
_QUARTER = re.compile(r"^Q([1-4])(?=\W\d{4}$)|(?<=\d{4})\W?Q([1-4])$")
_NAMED_MONTHS = ("%d {} %Y", "%d {} %y", "{} %d %Y", "{} %Y")
_PLAIN = (
    "%Y %m %d",
    "%Y %m",
    "%m %Y",
    *(
        day + form.format(name)
        for day in ("", "%a ", "%A ")
        for name in ("%b", "%B")
        for form in _NAMED_MONTHS
    ),
)
_DAY_FIRST = ("%d %m %Y", "%d %m %y", *_PLAIN)
_MONTH_FIRST = ("%m %d %Y", "%m %d %y", *_PLAIN)
_EPOCH = datetime(1970, 1, 1)
Times = NDArray[Any]


def times_of(cells: Cells, date_format: str | None) -> NDArray[Any]:
    """Numbers, or datetime64 for dates."""
    cells.refuse(cells.blank(), advice="Every row needs its time; delete any rows of totals or notes")
    if date_format and cells.values.dtype.kind not in "Mm":
        return _dates(cells, date_format)
    labels = cells.labels
    if labels is None:
        times = cells.values
    elif all(label.isascii() and label.isdigit() and int(label) < 2**63 for label in labels):
        # Nanoseconds since 1970 are too large for a float to keep apart.
        times = np.array([int(label) for label in labels], dtype=np.int64)[cells.values]
    elif 2 * sum(":" not in label and number_in(label) is not None for label in labels) > len(labels):
        times = cells.numbers()
    else:
        return _dates(cells, None)
    if times.dtype.kind in "fMm":
        cells.refuse(~np.isfinite(times), "is not a time")
    return times


def in_seconds(times: NDArray[Any]) -> Floats:
    """Dates as seconds since 1970, and numbers as they are."""
    if times.dtype.kind in "Mm":
        return times.astype(f"{times.dtype.kind}8[us]").astype(np.int64) / 1e6
    return times.astype(np.float64)


def _dates(cells: Cells, date_format: str | None) -> Times:
    labels, places = cells.as_text()
    written = _Written(labels)
    if date_format:
        reading = written.read((date_format,), exactly=True)
        # A format that covers the clock too is tried on whole labels.
        if np.isnat(reading).any():
            whole = _each(labels, lambda text: _parsed(text, date_format), "M")
            reading = np.where(np.isnat(whole), reading, whole)
        fault, advice = f'does not fit --date-format "{date_format}"', ""
    else:
        reading = written.read(_DAY_FIRST, exactly=False)
        fault, advice = "is neither a number nor a date", 'Give its form, such as --date-format "%d/%m/%Y"'
        # Nobody puts the month first between dots.
        if any(re.match(r"\d\d?[/ -]\d", day) for day in written.days):
            other = written.read(_MONTH_FIRST, exactly=False)
            if not (np.isnat(reading).any() or np.isnat(other).any()):
                cells.refuse(
                    (reading != other)[places],
                    "may have the day or the month first",
                    'Say which with --date-format "%d/%m/%Y" or --date-format "%m/%d/%Y"',
                )
            reading = min(reading, other, key=lambda found: int(np.isnat(found).sum()))
    cells.refuse(np.isnat(reading)[places], fault, advice)
    return reading[places]


class _Written:
    """Days and clocks repeat, so each distinct one is read once."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.days: dict[str, int] = {}
        clocks: dict[str, int] = {}
        day_of, clock_of = [], []
        for label in labels:
            day = label.partition(":")[0].rstrip("0123456789") if ":" in label else label
            day_of.append(self.days.setdefault(day, len(self.days)))
            clock_of.append(clocks.setdefault(label[len(day) :], len(clocks)))
        self._day, self._clock = (
            np.array(day_of, dtype=np.int64),
            _each(clocks, _since_midnight, "m")[clock_of],
        )

    def read(self, forms: tuple[str, ...], *, exactly: bool) -> Times:
        return _each(self.days, lambda text: _day_in(text, forms, exactly), "M")[self._day] + self._clock


def _each(texts: Iterable[str], meaning: Callable[[str], Any], kind: str) -> Times:
    """None becomes NaT."""
    return np.array([meaning(text) for text in texts], dtype=f"{kind}8[us]")


def _day_in(text: str, forms: tuple[str, ...], exactly: bool) -> datetime | None:
    if not (text := re.sub(r"(?<=\d)T$", "", text)):  # a clock alone
        return _EPOCH
    if not exactly:
        with suppress(ValueError, OverflowError):
            return _in_utc(datetime.fromisoformat(text.strip()))
        text = _as_strptime_knows(text)
    return next(filter(None, (_parsed(_spaced(text), _spaced(form)) for form in forms)), None)


def _parsed(text: str, form: str) -> datetime | None:
    with suppress(ValueError, OverflowError, re.error):
        return _in_utc(datetime.strptime(text, form))
    return None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _as_strptime_knows(text: str) -> str:
    """It has no code for the ending of 1st, for Sept, or for a quarter, which stands for its first month."""
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", text, flags=re.IGNORECASE)
    return _QUARTER.sub(lambda quarter: f" {3 * int(quarter[1] or quarter[2]) - 2}", text)


def _spaced(text: str) -> str:
    """Separators differ from one program to the next, and say nothing."""
    return re.sub(r"[\s/.,-]+", " ", text).strip()


def _since_midnight(text: str) -> timedelta | None:
    if not (clock := _CLOCK.fullmatch(text)):
        return None if text else timedelta()
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    ahead = (60 * int(zone_hours or 0) + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return timedelta(hours=hours, minutes=int(minute) - ahead, seconds=float(second.replace(",", ".") or 0))
