"""What every policy remembers of the log and the question that it came from."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools
from surefoot.core.validation import SurefootError
from surefoot.data.conditions import Condition, Conjunction, Sign
from surefoot.data.fingerprints import Fingerprints
from surefoot.data.forbidden import Ban, Forbidden, as_states
from surefoot.data.labels import resembles
from surefoot.data.log import Dataset
from surefoot.data.provenance import Provenance, Standing, provenance_of
from surefoot.data.recognition import trained_episodes
from surefoot.data.schema import Column, Label, Roles, States
from surefoot.data.sketch import LogSketch
from surefoot.ingest.inference_rows import Strangers
from surefoot.ingest.steps import STEP
from surefoot.policy.file.training import pack_training, unpack_training

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


class StepColumn(NamedTuple):
    name: str
    first: int
    """What it holds at the first step."""


@dataclass(frozen=True, eq=False)
class PolicyMetadata:
    method: str
    roles: Roles
    columns: tuple[Column, ...]
    actions: tuple[Label, ...]
    gamma: float
    horizon: int | None
    """As the user gave it."""
    forbidden: Forbidden | None = None
    trained_on: LogSketch | Fingerprints | None = None
    """Only a policy from a format 1 file has fingerprints."""
    sources: tuple[Path, ...] = ()
    """Files that saving must not overwrite. They are not saved."""
    recipe: Header | None = None
    """The options that the policy was learned with, as far as JSON can hold them."""
    verdict: Header | None = None
    """What judging found: the word under "verdict", and any "gain" as {"estimate", "low", "high"}."""

    @classmethod
    def of(
        cls,
        log: Dataset,
        method: str,
        gamma: float,
        horizon: int | None,
        trained_on: LogSketch | None = None,
    ) -> "PolicyMetadata":
        columns = log.states.columns
        return cls(
            method, log.roles, columns, log.actions, gamma, horizon, log.forbidden, trained_on, log.sources
        )

    @property
    def step_column(self) -> StepColumn:
        """Where printed rules and exports take the step from: the log's time, if that counted steps."""
        roles = self.roles
        counted = roles.time and roles.first_step is not None
        return StepColumn(roles.time or STEP, roles.first_step or 0) if counted else StepColumn(STEP, 0)

    @cached_property
    def bans(self) -> list[list[Conjunction]]:
        """For each action, the places where it is forbidden, as conditions on the columns' codes."""
        columns = {column.name: column for column in self.columns}
        return [
            [tuple(part.on_codes(columns[part.column]) for part in where) for where in its]
            for its in (self.forbidden or Forbidden(())).against(self.actions)
        ]

    def provenance(self, log: Dataset) -> Provenance:
        """Whether `log` holds episodes that trained the policy, and which of its episodes surely did not."""
        had_ids = self.roles.episode is not None
        if isinstance(self.trained_on, LogSketch):
            return provenance_of(self.trained_on, log, had_ids)
        if self.trained_on is None:
            return Provenance(Standing.FRESH, lambda part: np.ones(part.episodes, dtype=np.bool_))
        trained = trained_episodes(self.trained_on, self.columns, had_ids, log)
        overlaps = log.total(lambda part: int(trained(part).sum()))
        return Provenance(Standing.OVERLAPS if overlaps else Standing.FRESH, lambda part: ~trained(part))

    def refuse_near_bans(self, strangers: tuple[Strangers, ...]) -> None:
        """An unknown label that looks like one in a rule might mean it, and must not slip past the rule."""
        for found in strangers:
            for named in self.forbidden.labels(found.column) if self.forbidden else ():
                if close := next((label for label in found.labels if resembles(label, named)), None):
                    raise SurefootError(
                        f'{found.column} "{close[:60]}" is not a label that the policy knows, and looks like '
                        f'"{named}", which a forbidden action depends on. Write it as "{named}" if it means '
                        "that, and otherwise as another label"
                    )

    def allowed(self, states: States) -> Bools | None:
        """(states, actions), or None if nothing is forbidden. A state with no action left is an error."""
        if self.forbidden is None:
            return None
        allowed = self.forbidden.allowed(states, self.actions)
        if len(stuck := np.flatnonzero(~allowed.any(axis=1))):
            raise SurefootError(f"every action is forbidden where {states.describe(stuck[0])}")
        return allowed

    def pack(self) -> tuple[Header, Arrays]:
        header: Header = {
            "method": self.method,
            "roles": asdict(self.roles),
            "columns": [asdict(column) for column in self.columns],
            "actions": self.actions,
            "gamma": self.gamma,
            "horizon": self.horizon,
            "forbidden": self.forbidden and self.forbidden.bans,
            "recipe": self.recipe,
            "verdict": self.verdict,
        }
        training, arrays = pack_training(self.trained_on)
        return header | training, arrays

    @classmethod
    def unpack(cls, header: Header, arrays: Arrays) -> "PolicyMetadata":
        metadata = cls(
            header["method"],
            Roles(**_tupled(header["roles"])),
            _columns(header),
            tuple(header["actions"]),
            header["gamma"],
            header["horizon"],
            _forbidden(header, arrays),
            unpack_training(header, arrays),
            recipe=_record(header.get("recipe")),
            verdict=_record(header.get("verdict")),
        )
        if metadata.forbidden:  # a condition that does not fit the columns fails here, and not in use
            blank = States(metadata.columns, np.full((1, len(metadata.columns)), np.nan))
            metadata.forbidden.allowed(blank, metadata.actions)
        return metadata


def _forbidden(header: Header, arrays: Arrays) -> Forbidden | None:
    if not (rules := header["forbidden"]):
        return None
    if isinstance(rules, list):
        return Forbidden(tuple(Ban(*map(_conjunction, ban)) for ban in rules))
    # Format 1 has a row of values for each rule, in which NaN matches anything.
    actions = as_states(header["roles"]["action"], rules["actions"])
    return Forbidden(
        tuple(
            Ban(_equalities(_columns(rules), where), _equalities(actions.columns, what))
            for where, what in zip(arrays["forbidden"].tolist(), actions.values.tolist())
        )
    )


def _conjunction(parts: list[Any]) -> Conjunction:
    if any(sign not in get_args(Sign) for _, sign, _ in parts):
        raise ValueError("a condition has no sign")
    return tuple(Condition(name, sign, tuple(values)) for name, sign, values in parts)


def _equalities(columns: tuple[Column, ...], values: list[float]) -> Conjunction:
    return tuple(
        Condition(column.name, "=", (repr(value) if column.labels is None else column.show(value),))
        for column, value in zip(columns, values)
        if not np.isnan(value)
    )


def _record(found: Any) -> Header | None:
    if not isinstance(found, dict | None):
        raise ValueError("its recipe or verdict is not a record")
    return found


def _columns(header: Header) -> tuple[Column, ...]:
    return tuple(Column(**_tupled(column)) for column in header["columns"])


def _tupled(fields: Header) -> Header:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
