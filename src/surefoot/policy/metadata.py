"""What every policy remembers of the log and the question that it came from."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools
from surefoot.core.validation import SurefootError
from surefoot.data.fingerprints import Fingerprints
from surefoot.data.hashing import HashSplit
from surefoot.data.log import Dataset
from surefoot.data.schema import Column, Forbidden, Label, Roles, States

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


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
    trained_on: Fingerprints | None = None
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
        trained_on: Fingerprints | None = None,
    ) -> "PolicyMetadata":
        columns = log.states.columns
        return cls(
            method, log.roles, columns, log.actions, gamma, horizon, log.forbidden, trained_on, log.sources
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
            "forbidden": None,
            "source": None,
            "recipe": self.recipe,
            "verdict": self.verdict,
        }
        arrays: Arrays = {}
        if self.forbidden:
            where = self.forbidden.where
            header["forbidden"] = {
                "columns": [asdict(column) for column in where.columns],
                "actions": self.forbidden.actions,
            }
            arrays["forbidden"] = where.values
        if marks := self.trained_on:
            header["source"] = f"{marks.source:x}"
            header["held_out"] = marks.held_out and [f"{marks.held_out.salt:x}", f"{marks.held_out.cut:x}"]
            arrays["trained_on"] = np.array([marks.by_rows, marks.by_id])
        return header, arrays

    @classmethod
    def unpack(cls, header: Header, arrays: Arrays) -> "PolicyMetadata":
        forbidden = trained_on = None
        if rules := header["forbidden"]:
            forbidden = Forbidden(States(_columns(rules), arrays["forbidden"]), tuple(rules["actions"]))
        if header["source"]:
            source, *hash_split = (
                int(word, 16) % 2**64 for word in (header["source"], *(header["held_out"] or ()))
            )
            by_rows, by_id = arrays["trained_on"].astype(np.uint64).reshape(2, -1)
            trained_on = Fingerprints(by_rows, by_id, source, HashSplit(*hash_split) if hash_split else None)
        return cls(
            header["method"],
            Roles(**_tupled(header["roles"])),
            _columns(header),
            tuple(header["actions"]),
            header["gamma"],
            header["horizon"],
            forbidden,
            trained_on,
            recipe=_record(header.get("recipe")),
            verdict=_record(header.get("verdict")),
        )


def _record(found: Any) -> Header | None:
    if not isinstance(found, dict | None):
        raise ValueError("its recipe or verdict is not a record")
    return found


def _columns(header: Header) -> tuple[Column, ...]:
    return tuple(Column(**_tupled(column)) for column in header["columns"])


def _tupled(fields: Header) -> Header:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
