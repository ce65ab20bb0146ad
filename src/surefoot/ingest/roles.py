"""Which columns play which roles, from what the user named and what the table calls them."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count, takewhile
from typing import Any

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.core.validation import SurefootError, require, require_one_of
from surefoot.data.schema import ARM_COLUMN, Roles
from surefoot.ingest.names import names_a_key_or_date, names_bookkeeping
from surefoot.ingest.parsing.cells import Cells, number_in
from surefoot.ingest.sources.table import SourceTable, Use, fold, listing

MAX_STATE_COLUMNS = 2_000
LAST_ROWS = ("ended", "cut-off", "by-date")
MISSING_REWARDS = ("error", "zero", "model")
REWARD_KINDS = ("per-row", "running-total", "remaining-total", "outcome")
ACCEPTED = ("copies", "long-episodes")
NO_STATE = ("",)
"""Asks for no state, where an empty tuple leaves the state to be found."""

_MEANINGS = {
    "episode": "whose rows belong together; give --one-step instead if each row stands alone",
    "time": "what puts an episode's rows in order",
    "state": 'what was known before the decision: columns with commas between, "*" for the rest, or none',
    "action": "what was decided",
    "reward": "what followed, as a number of which more is better",
}
_SENSIBLE_PAIRS = {
    *(("state", role) for role in ("time", "next_state", "group", "cost", "date")),
    *((role, "terminal") for role in ("action", "reward")),
    *((role, "cost") for role in ("action", "reward", "terminal")),
    *((role, "group") for role in ("episode", "time")),
    *((role, "date") for role in ("episode", "time", "group")),
}
# With rewards on the next row, a row's reward and flag are known when its action is chosen.
_KNOWN_IN_TIME = {("state", "reward"), ("state", "terminal")}

_USES = {
    "action": Use.EITHER,
    "reward": Use.NUMBER,
    "episode": Use.TEXT,
    "time": Use.TIME,
    "terminal": Use.NUMBER,
    "truncated": Use.NUMBER,
    "propensity": Use.NUMBER,
    "gathered": Use.EITHER,
    "group": Use.TEXT,
    "cost": Use.NUMBER,
    "date": Use.TIME,
}


def as_names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return () if given is None else (str(given),) if isinstance(given, str | int) else tuple(map(str, given))


def settle_roles(table: SourceTable, asked: Roles, complete: bool = True) -> Roles:
    """`asked`, in which an empty role was left out, with such roles filled from the table's own names.

    Unless they must be `complete`, those that cannot be filled stay empty.
    """
    _refuse_contradictions(asked)
    ignored = set(map(fold, asked.ignore))
    stateless = asked.state == NO_STATE or (asked.state == ("none",) and not table.has("none"))
    asked = replace(
        asked,
        state=() if stateless else asked.state,
        propensity=_column_or_probability(table, asked.propensity),
        # A policy remembers these two even if they were only found, so the user can still set them aside.
        date=None if fold(asked.date or "") in ignored else asked.date,
        group=None if fold(asked.group or "") in ignored else asked.group,
    )
    named = {table.find(name, option(role)): role for role, name in _columns(asked)}

    def own(name: str, *even_if_named_as: str) -> str | None:
        free = table.has(name) and named.get(table.find(name)) in (None, *even_if_named_as)
        return name if free and name not in ignored else None

    state = asked.state or as_names(own("state", "time"))
    state = state or tuple(takewhile(own, map("state_{}".format, count())))  # as `improve` writes them
    state = () if stateless else state
    following = (
        ("next_state",) if len(state) == 1 and own("next_state") else tuple(f"next_{c}" for c in state)
    )
    follows = bool(state) and all(map(own, following)) and not (asked.one_step or asked.reward_on_next_row)
    roles = replace(
        asked,
        state=state,
        action=asked.action or own("action", "state", "terminal") or "",
        reward=asked.reward or own("reward", "state", "terminal") or "",
        episode=asked.episode or (None if asked.one_trajectory else own("episode", "state")),
        time=asked.time or own("time", "state") or own("step", "state"),
        terminal=None if asked.one_step else asked.terminal or own("terminal", "action", "reward"),
        truncated=None if asked.one_step else asked.truncated or own("truncated"),
        gathered=asked.gathered or own(ARM_COLUMN),
        next_state=None if asked.one_step else asked.next_state or (following if follows else None),
    )
    if roles.truncated and not (roles.episode or roles.next_state):  # the flags alone mark off episodes
        roles = replace(roles, one_trajectory=True)
    if not complete:
        return roles
    unused = (table.headers[place] for place in unused_places(table, roles))
    stateless |= not state and all(names_bookkeeping(name) or names_a_key_or_date(name) for name in unused)
    if stateless and not (
        roles.episode or roles.one_trajectory or roles.terminal or roles.reward_on_next_row
    ):
        roles = replace(roles, one_step=True)
    _refuse_missing(table, roles, stateless)
    _refuse_double_use(table, roles)
    labelled = {table.find(name, "--categorical") for name in asked.categorical}
    categorical = tuple(name for name in (*roles.state, roles.action) if table.find(name) in labelled)
    if roles.levels and roles.action in categorical:
        raise SurefootError(
            f"--levels is for an amount, but --categorical says that {roles.action} is not one"
        )
    return replace(roles, categorical=categorical)


def unused_places(table: SourceTable, roles: Roles) -> list[int]:
    """The columns that have no role and are not ignored, and that every file has."""
    used, ignored = {table.find(name) for _, name in _columns(roles)}, set(map(fold, roles.ignore))
    return [
        place
        for place, name in enumerate(table.headers)
        if not (
            place in used or place in table.gaps or fold(name) in ignored or table.headers.count(name) > 1
        )
    ]


def _column_or_probability(table: SourceTable, given: str | float | None) -> str | float | None:
    """On the command line a number comes as text, and may be a fraction such as 1/3."""
    if given is None or table.has(str(given)):
        return None if given is None else str(given)
    fraction = re.fullmatch(r"(\d+)/([1-9]\d*)", text := str(given))
    number = int(fraction[1]) / int(fraction[2]) if fraction else number_in(text)
    if number is None or not text:
        return text
    require(0 < number <= 1, "propensity", "a column, or a probability above 0 and at most 1", given)
    return number


def option(role: str) -> str:
    return "--" + role.replace("_", "-")


def _columns(roles: Roles) -> list[tuple[str, str]]:
    order = ("state", *_single_roles(roles), "next_state")
    return [(role, str(name)) for role in order for name in as_names(getattr(roles, role))]


def _refuse_contradictions(asked: Roles) -> None:
    for first, second in (
        ("one_step", "one_trajectory"),
        ("one_step", "reward_on_next_row"),
        ("one_trajectory", "episode"),
        ("next_state", "reward_on_next_row"),
    ):
        if getattr(asked, first) and getattr(asked, second):
            raise SurefootError(f"{option(first)} and {option(second)} contradict each other; give only one")
    if asked.last_row not in (None, *LAST_ROWS):
        raise SurefootError(f'--last-row must be one of {listing(LAST_ROWS)}, not "{asked.last_row}"')
    if asked.missing_reward not in MISSING_REWARDS:
        raise SurefootError(
            f'--missing-reward must be one of {listing(MISSING_REWARDS)}, not "{asked.missing_reward}"'
        )
    if asked.reward_is is not None:
        require_one_of("reward_is", asked.reward_is, REWARD_KINDS)
    for slip in asked.accept:
        require_one_of("accept", slip, ACCEPTED)
    if len(asked.state) > MAX_STATE_COLUMNS:
        raise SurefootError(
            f"--state names {len(asked.state):,} columns, and the limit is {MAX_STATE_COLUMNS:,}. "
            "Keep those that bear on the decision, or reduce them to fewer features first"
        )


def _refuse_missing(table: SourceTable, roles: Roles, stateless: bool) -> None:
    missing = [role for role in ("state", "action", "reward")[stateless:] if not getattr(roles, role)]
    linked = roles.episode or roles.next_state or roles.one_step or roles.one_trajectory
    if missing:
        guesses = [] if linked else ["episode", *([] if roles.time else ["time"])]
        given = [
            f"{option(role)} {shlex.quote(','.join(as_names(getattr(roles, role))))}"
            for role in _named(roles)
        ]
        given += [option(flag) for flag in ("one_step", "one_trajectory") if getattr(roles, flag)]
        blanks = [f"{option(role)} {shlex.quote(_likely_column(role, table))}" for role in guesses + missing]
        file = shlex.quote(str(table.sources[0])) if len(table.sources) == 1 else "LOG"
        raise SurefootError(
            f"{table.name}: name the columns for {listing(map(option, missing))}. "
            f"Its columns are: {listing(table.headers)}\n"
            + "\n".join(f"  {option(role):<11}{_MEANINGS[role]}" for role in guesses + missing),
            command_tip=f"Start from: surefoot fit {file} {' '.join(given + blanks)}",
        )
    if not linked:
        raise SurefootError(
            f"{table.name}: nothing says which rows belong together. Name the column of patients or "
            "runs with --episode; or pass --one-step if each row stands alone, or --one-trajectory if all "
            f"rows are one long run. Its columns are: {listing(table.headers)}"
        )
    if roles.next_state and len(roles.next_state) != len(roles.state):
        raise SurefootError(
            f"--next-state names {len(roles.next_state)} columns and --state {len(roles.state)}; "
            "give one for each, in the same order"
        )


def _likely_column(role: str, table: SourceTable) -> str:
    return next((header for header in table.headers if fold(header).startswith(role)), "COLUMN")


def _named(roles: Roles) -> list[str]:
    return list(dict.fromkeys(role for role, name in _columns(roles) if name != role))


def _refuse_double_use(table: SourceTable, roles: Roles) -> None:
    sensible = _SENSIBLE_PAIRS | (_KNOWN_IN_TIME if roles.reward_on_next_row else set())
    uses: dict[int, list[str]] = {}
    for role, name in _columns(roles):
        uses.setdefault(table.find(name), []).append(role)
    for place, shared in uses.items():
        for first, second in combinations(shared, 2):
            if (first, second) not in sensible:
                both = (
                    f"twice in {option(first)}"
                    if first == second
                    else f"as both {option(first)} and {option(second)}"
                )
                raise SurefootError(
                    f'{table.name}: "{table.headers[place]}" is given {both}{_why(first, second)}'
                )


def _why(first: str, second: str) -> str:
    if (first, second) == ("state", "episode"):
        return (
            ". An id never recurs, so nothing can be learned from it; give the columns that describe the case"
        )
    if first == "state" != second:
        return ". The state holds only what is known before the action is chosen"
    return ""


@dataclass(frozen=True, eq=False)
class RoleCells:
    state: tuple[Cells, ...]
    next_state: tuple[Cells, ...]
    action: Cells
    reward: Cells
    episode: Cells | None = None
    time: Cells | None = None
    terminal: Cells | None = None
    propensity: Cells | None = None
    gathered: Cells | None = None
    truncated: Cells | None = None
    group: Cells | None = None
    cost: Cells | None = None
    date: Cells | None = None

    @classmethod
    def of(cls, roles: Roles, columns: Sequence[Cells]) -> "RoleCells":
        """From the columns in the order of `wanted_columns`."""
        single, width = _single_roles(roles), len(roles.state)
        several = tuple(
            replace(cells, worded=True) if name in roles.categorical else cells
            for cells, name in zip(columns[len(single) :], roles.state * 2)
        )
        return cls(several[:width], several[width:], **dict(zip(single, columns)))

    @property
    def columns(self) -> list[Cells]:
        single = [cells for role in _USES if (cells := getattr(self, role)) is not None]
        return [*single, *self.state, *self.next_state]

    def take(self, rows: Ints | None) -> "RoleCells":
        single = {role: cells.take(rows) for role in _USES if (cells := getattr(self, role)) is not None}
        state, next_state = (
            tuple(cells.take(rows) for cells in part) for part in (self.state, self.next_state)
        )
        return RoleCells(state, next_state, **single)


def wanted_columns(roles: Roles) -> list[tuple[str, Use]]:
    single = [(getattr(roles, role), _USES[role]) for role in _single_roles(roles)]
    uses = [Use.TEXT if name in roles.categorical else Use.EITHER for name in roles.state]
    return [*single, *zip(roles.state + as_names(roles.next_state), uses * 2)]


def _single_roles(roles: Roles) -> list[str]:
    """Those that one column plays."""
    return [role for role in _USES if (name := getattr(roles, role)) and not isinstance(name, float)]


def fetch_roles(table: SourceTable, roles: Roles) -> RoleCells:
    """The columns in use, without the rows that are blank in all of them."""
    cells = RoleCells.of(roles, columns := table.fetch(wanted_columns(roles)))
    empty = cells.action.blank()
    for column in columns[1:]:
        if empty.any():
            empty &= column.blank()
    if empty.all() and not table.partial:
        raise SurefootError(f"{table.name} has no rows")
    return cells.take(np.flatnonzero(~empty)) if empty.any() else cells


def with_further_roles(table: SourceTable, roles: Roles, cells: RoleCells) -> RoleCells:
    """With the columns of those roles that were filled after `cells` were fetched."""
    further = [role for role in _single_roles(roles) if getattr(cells, role) is None]
    columns = table.fetch([(getattr(roles, role), _USES[role]) for role in further]) if further else []
    added: dict[str, Any] = {role: new.take(cells.action.table_rows) for role, new in zip(further, columns)}
    return replace(cells, **added)
