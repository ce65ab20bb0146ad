"""What a column's name suggests. A name only says where to look: the cells decide."""

import re

from surefoot.data.schema import ARM_COLUMN

TERMINAL_NAMES = ("done", "dones", "terminated", "terminal", "terminals", "termination", "terminations")
TRUNCATED_NAMES = (
    *("truncated", "truncation", "truncations", "trunc", "timeout", "timeouts", "timedout", "timelimit"),
    *("timelimittruncated", "cutoff", "censored"),
)
STOP_NAMES = ("last", "episodeend", "endofepisode")
"""These say that an episode stopped, and not why."""
ADAPTIVE_COLUMN = "surefoot_adaptive"

_KEYS = {"id", "uid", "uuid", "guid", "mrn"}
_UNITS = {
    *("customer", "client", "patient", "user", "subject", "participant", "person", "member", "account"),
    *("email", "household", "school", "clinic", "hospital", "store", "site", "branch", "cluster"),
    *("episode", "run", "trajectory", "session", "key"),
}
_SERIALS = {"no", "nr", "num", "number", "code", "name", "ref"}
_DATES = {"date", "datetime", "timestamp"}
_CALENDAR = _DATES | {
    "t",
    "ts",
    "dt",
    "at",
    "when",
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "period",
    "wave",
}
_TIMES = _CALENDAR | {
    "time",
    "round",
    "stage",
    "step",
    "timestep",
    "visit",
    "seq",
    "sequence",
    "turn",
    "cycle",
}
_COUNTDOWNS = {"left", "remaining", "remain", "until", "till", "to", "ago", "since", "before", "countdown"}
_TOTALS = {"cum", "cumul", "cumulative", "cumsum", "running", "ytd", "accumulated", "far", "lifetime"}


def words_in(name: str) -> list[str]:
    """Of customer_id, customerId, CustomerID and customerid alike."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][a-z]*", name)]
    if words and words[-1].endswith("id") and words[-1][:-2] in _UNITS:
        words[-1:] = words[-1][:-2], "id"
    return words


def names_a_time(name: str) -> bool:
    return bool(_TIMES.intersection(words_in(name))) and not names_a_countdown(name)


def names_a_calendar(name: str) -> bool:
    """As against a time taken or a rate, such as time_on_site or calls_per_day."""
    words = [word for word in words_in(name) if word not in _SERIALS | {"index", "id"}]
    return (
        bool(_CALENDAR.intersection(words[-1:]) or words[:2] in (["day", "of"], ["week", "of"]))
        and names_a_time(name)
        and "per" not in words
    )


def names_a_countdown(name: str) -> bool:
    return bool(_COUNTDOWNS.intersection(words_in(name)))


def names_a_total(name: str, weakly: bool = False) -> bool:
    """The word "total" counts only `weakly`, as an order's total is one row's own."""
    return bool((_TOTALS | {"total"} if weakly else _TOTALS).intersection(words_in(name)))


def names_an_id(name: str) -> bool:
    words = [word for word in words_in(name) if word not in _SERIALS]
    return bool(_KEYS.intersection(words) or _UNITS.intersection(words[-1:]))


def names_a_flag(name: str, among: tuple[str, ...]) -> bool:
    return "".join(words_in(name)).removeprefix("is") in among


def names_bookkeeping(name: str) -> bool:
    """A row number, a propensity, a flag or one of Surefoot's own, none of which describes a case."""
    is_index = re.fullmatch(r"|index|Unnamed: \d+|__index_level_\d+__", name) is not None
    flags = TERMINAL_NAMES + TRUNCATED_NAMES + STOP_NAMES
    return is_index or name in (ARM_COLUMN, ADAPTIVE_COLUMN) or names_a_flag(name, (*flags, "propensity"))


def names_a_key_or_date(name: str) -> bool:
    return bool((_KEYS | _DATES).intersection(words_in(name)))
