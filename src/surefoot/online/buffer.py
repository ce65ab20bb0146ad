"""Rows of experience as one array of records, and the journal that keeps them as they come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT, Floats, Ints
from surefoot.core.files import PathLike, check_output, journal_of, replacing
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.data.schema import States
from surefoot.ingest.parsing.coding import as_columns
from surefoot.ingest.read import ADAPTIVE_COLUMN, read
from surefoot.ingest.sources.opening import JSON, PARQUET, Source, format_suffix, open_table
from surefoot.ingest.sources.table import Use
from surefoot.ingest.writing import TEXT, write_rows
from surefoot.online.spaces import Spaces

Experience = NDArray[np.void]
Row = tuple[int, int, Any, int, float, Any, int, float]
"""One record, with its fields in the order of `record_type`."""
Columns = dict[str, NDArray[Any]]
WENT_ON = 0
"""The `fate` of a row whose next state is known. The others are TERMINATED and UNKNOWN_NEXT."""
UNKNOWN_STEP = -1

ENV_COLUMN = "surefoot_env"
"""The environment's id, so that no run carries on with the rows of another."""


def record_type(spaces: Spaces) -> np.dtype[np.void]:
    state: Any = (spaces.precision, (len(spaces.columns),)) if spaces.table is None else np.int64
    return np.dtype(
        [
            *(("episode", np.int64), ("step", np.int64), ("state", state), ("action", np.int64)),
            *(("reward", np.float64), ("next_state", state), ("fate", np.int64), ("propensity", np.float64)),
        ]
    )


def experience_of(log: Log, spaces: Spaces) -> Experience:
    """A loose row's step is its time, if the times count steps from 0."""
    rows, states = np.empty(log.rows, record_type(spaces)), spaces.states_of(log)
    rows["episode"], rows["step"], rows["reward"] = log.episode, log.step, log.reward
    if log.bare_transitions:
        time = log.start_time
        counted = time is not None and time.min() == 0 and (time == np.floor(time)).all()
        rows["step"] = time if counted else UNKNOWN_STEP
    rows["state"] = states[log.state]
    rows["next_state"] = states[np.where(log.next_state >= 0, log.next_state, log.state)]
    rows["action"], rows["fate"] = spaces.actions_of(log)[log.action], np.minimum(log.next_state, WENT_ON)
    rows["propensity"] = np.nan if log.propensity is None else log.propensity
    return rows


def outcomes(rows: Experience, next_state: Ints) -> Ints:
    """`next_state` where the row went on, and otherwise TERMINATED or UNKNOWN_NEXT."""
    return np.where(rows["fate"] == WENT_ON, next_state, rows["fate"])


def first_rows(rows: Experience) -> Ints:
    return np.flatnonzero(np.diff(rows["episode"], prepend=-1))


def returns_of(rows: Experience, gamma: float) -> Floats:
    """The discounted sum of each episode's rewards."""
    return np.add.reduceat(rows["reward"] * gamma ** rows["step"], first_rows(rows))


def joined(earlier: Experience, later: Experience) -> Experience:
    """Both, with the later episodes numbered on from the earlier ones."""
    rows = np.concatenate([earlier, later])
    rows["episode"][len(earlier) :] += earlier["episode"].max(initial=-1) + 1
    return rows


def read_back(source: Source, spaces: Spaces) -> Log:
    """A table that `as_table` made."""
    probabilities = "propensity" if open_table(source, {}).has("propensity") else None
    return read(source, state=[column.name for column in spaces.columns], propensity=probabilities).whole()


def as_log(rows: Experience, spaces: Spaces) -> Log:
    """For listed states, which keep their numbers, as do the actions."""
    assert spaces.table is not None
    offsets = np.append(first_rows(rows), len(rows))
    return Log(
        name="the gathered log",
        roles=spaces.roles,
        states=spaces.table,
        actions=spaces.actions,
        offsets=offsets,
        state=rows["state"].copy(),
        action=rows["action"].copy(),
        reward=rows["reward"].copy(),
        next_state=outcomes(rows, rows["next_state"]),
        episode_key=np.arange(len(offsets) - 1, dtype=np.uint64),
        adaptive=True,
    )


def as_table(rows: Experience, spaces: Spaces, adaptive: bool = True) -> Columns:
    """Columns that `surefoot.read` knows by name."""
    following = np.where((rows["fate"] == UNKNOWN_NEXT)[:, None], np.nan, spaces.values(rows["next_state"]))
    seen, reached = (
        as_columns(States(spaces.columns, values.astype(np.float64)))
        for values in (spaces.values(rows["state"]), following)
    )
    words = any(isinstance(label, str) for label in spaces.actions)
    table = {
        "episode": rows["episode"],
        "step": rows["step"],
        **seen,
        "action": np.array(spaces.actions, dtype=object if words else None)[rows["action"]],
        "reward": rows["reward"],
        "terminal": rows["fate"] == TERMINATED,
        **{f"next_{name}": column for name, column in reached.items()},
    }
    # A logger that never drew lots has no chances worth weighting by.
    if not np.isnan(rows["propensity"]).any() and (rows["propensity"] < 1).any():
        table["propensity"] = rows["propensity"]
    if adaptive:
        table[ADAPTIVE_COLUMN] = np.ones(len(rows), dtype=np.bool_)
    return {name: np.ascontiguousarray(column) for name, column in table.items()}


def write_log(table: Columns, path: PathLike, inputs: Sequence[Path]) -> None:
    *others, last = table
    write_rows({name: table[name] for name in others}, {last: table[last]}, path, inputs)


class Journal:
    def __init__(self, path: PathLike, spaces: Spaces, env_id: str | None, inputs: Sequence[Path]) -> None:
        self._log, self._spaces, self._env_id, self._inputs = Path(path), spaces, env_id, inputs
        self._path, self._record = journal_of(self._log), record_type(spaces)
        if format_suffix(self._log) not in TEXT + PARQUET + JSON:
            raise SurefootError(f"{path}: the log's name must end in .csv, .tsv, .parquet or .jsonl")
        for output in (self._log, self._path):
            check_output(output, inputs)
        states = None if spaces.table is None else len(spaces.table)
        self._header = f"surefoot journal 1: {env_id} {states} {spaces.actions} {self._record}\n".encode()

    def recover(self) -> Experience:
        """The rows of earlier runs. A journal holds all that its log does, and maybe more."""
        if self._path.exists():
            content = self._path.read_bytes()
            if not content.startswith(self._header):
                raise SurefootError(f"{self._path} is not a journal of this environment; name another log")
            whole = (len(content) - len(self._header)) // self._record.itemsize
            return np.frombuffer(content, self._record, whole, len(self._header)).copy()
        if not self._log.exists():
            return np.empty(0, self._record)
        refusal = f"{self._log} exists, and is not a log that improve gathered here; name another"
        try:
            log = read_back(self._log, self._spaces)
            rows = experience_of(log, self._spaces)
        except SurefootError as error:
            raise SurefootError(f"{refusal} ({error})") from None
        if not log.adaptive:
            raise SurefootError(refusal)
        if self._env_id and (table := open_table(self._log, {})).has(ENV_COLUMN):
            (cells,) = table.fetch([(ENV_COLUMN, Use.TEXT)])
            if other := set(cells.labels or ()) - {self._env_id}:
                raise SurefootError(f"{self._log} was gathered in {min(other)}; name another log")
        return rows

    @contextmanager
    def recording(self, earlier: Experience) -> Iterator[Callable[[Row], object]]:
        """Yield a function that saves one row. However the block ends, the log then holds every row."""
        with replacing(self._path, self._inputs) as scratch:
            scratch.write_bytes(self._header + earlier.tobytes())
        try:
            with self._path.open("ab", buffering=0) as journal:
                yield lambda row: journal.write(np.array(row, self._record).tobytes())
        finally:
            if len(rows := self.recover()):
                env = {ENV_COLUMN: np.full(len(rows), self._env_id, object)} if self._env_id else {}
                write_log(as_table(rows, self._spaces) | env, self._log, self._inputs)
        self._path.unlink()
