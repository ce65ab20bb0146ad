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
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_LIKE = re.compile(
    rf"((19|20)\d\d[-/.][01]?\d([-/.][0-3]?\d|(?<!\.\d)(?<!\.\d\d)$)"
    r"|[0-3]?\d[-/.][0-3]?\d[-/.]\d\d(\d\d)?|[01]?\d[-/](19|20)\d\d"
    rf"|([a-z]+,? )?(\d\d?(st|nd|rd|th)?[- ])?{_MONTH}[-., ]+\d+\w*"
    rf"|(19|20)\d\d\W?Q[1-4]|Q[1-4]\W\d{{4}})([ T,]|$)",
    re.IGNORECASE,
)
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


def looks_like_date(text: str) -> bool:
    """A cheap test, which spares trying every form of date on a column of words."""
    return _DATE_LIKE.match(text) is not None


def times_or_nan(cells: Cells, date_format: str | None) -> tuple[Floats, bool]:
    """Numbers, or dates in seconds, and whether they are dates. For a column that nobody has vouched for.

    Nothing is refused: a cell that is no time is NaN, and a day is taken to come before a month.
    """
    if cells.labels is None:
        kind = cells.values.dtype.kind
        return np.where(cells.blank(), np.nan, in_seconds(cells.values)), kind == "M"
    labels = cells.labels
    if 2 * sum(map(looks_like_date, labels[:100])) < min(len(labels), 100):
        return np.array([number_in(label) for label in labels], dtype=np.float64)[cells.values], False
    # Trying every form on each word would be slow, and a blank would read as a clock alone.
    fit = np.array([looks_like_date(label) for label in labels])
    readings = _readings([label for label, fits in zip(labels, fit) if fits], date_format)
    reading = min(readings, key=lambda found: int(np.isnat(found).sum()))
    seconds = np.full(len(labels), np.nan)
    seconds[fit] = np.where(np.isnat(reading), np.nan, in_seconds(reading))
    return seconds[cells.values], True


def _dates(cells: Cells, date_format: str | None) -> Times:
    labels, places = cells.as_text()
    readings = _readings(labels, date_format)
    if len(readings) > 1 and not np.isnat(readings).any():
        cells.refuse(
            (readings[0] != readings[-1])[places],
            "may have the day or the month first",
            'Say which with --date-format "%d/%m/%Y" or --date-format "%m/%d/%Y"',
        )
    reading = min(readings, key=lambda found: int(np.isnat(found).sum()))
    fault, advice = "is neither a number nor a date", 'Give its form, such as --date-format "%d/%m/%Y"'
    if date_format:
        fault, advice = f'does not fit --date-format "{date_format}"', ""
    cells.refuse(np.isnat(reading)[places], fault, advice)
    return reading[places]


def _readings(labels: Sequence[str], date_format: str | None) -> list[Times]:
    """The labels as dates; and again with the month first, if they could be meant so."""
    written = _Written(labels)
    if date_format:
        reading = written.read((date_format,), exactly=True)
        # A format that covers the clock too is tried on whole labels.
        if np.isnat(reading).any():
            whole = _each(labels, lambda text: _parsed(text, date_format), "M")
            reading = np.where(np.isnat(whole), reading, whole)
        return [reading]
    # Nobody puts the month first between dots.
    either_way = any(re.match(r"\d\d?[/ -]\d", day) for day in written.days)
    return [written.read(forms, exactly=False) for forms in (_DAY_FIRST, _MONTH_FIRST)[: 1 + either_way]]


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
