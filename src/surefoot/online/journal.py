"""Keeping the rows of a run on disk as they come, and carrying on from those of an earlier run."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT
from surefoot.core.files import PathLike, check_output, claiming, journal_of
from surefoot.core.validation import SurefootError
from surefoot.data.schema import States
from surefoot.ingest.names import ADAPTIVE_COLUMN
from surefoot.ingest.parsing.cells import Cells, number_or_flag_in
from surefoot.ingest.sources.opening import JSON, format_suffix, open_table
from surefoot.ingest.sources.parquet import PARQUET
from surefoot.ingest.sources.table import Use, listing
from surefoot.ingest.writing import TEXT
from surefoot.online.buffer import WENT_ON, Experience, as_table, record_type, write_log
from surefoot.online.spaces import Spaces

ENV_COLUMN = "surefoot_env"
"""The environment's `identity`, so that no run carries on with the rows of another."""


class Journal:
    """A file of raw records beside the log. It is locked during a run, and outlives one that is cut short."""

    def __init__(self, path: PathLike, spaces: Spaces, env: str, inputs: Sequence[Path]) -> None:
        self._log, self._spaces, self._env, self._inputs = Path(path), spaces, env, inputs
        self._path, self._record = journal_of(self._log), record_type(spaces)
        if format_suffix(self._log) not in TEXT + PARQUET + JSON:
            raise SurefootError(f"{path}: the log's name must end in .csv, .tsv, .parquet or .jsonl")
        check_output(self._log, inputs)
        states = None if spaces.table is None else len(spaces.table)
        self._header = f"surefoot journal 2: {env} {states} {spaces.actions} {self._record}\n".encode()

    @contextmanager
    def recording(self) -> Iterator[tuple[Experience, Callable[[bytes], object]]]:
        """The rows of earlier runs, and a function that saves one more. The log ends up with them all."""
        with claiming(self._path, inputs=self._inputs), self._path.open("a+b", buffering=0) as file:
            try:
                earlier = self._recover(file)
                try:
                    yield earlier, file.write
                finally:
                    if len(rows := self._journalled(file)):
                        env = {ENV_COLUMN: np.full(len(rows), self._env, object)}
                        write_log(as_table(rows, self._spaces) | env, self._log, self._inputs)
                file.truncate(0)
            finally:
                if file.seek(0, os.SEEK_END) in (0, len(self._header)):
                    self._path.unlink()

    def _recover(self, file: BinaryIO) -> Experience:
        """Of the journal and the log, one holds all that the other does, and maybe more."""
        journalled, logged = self._journalled(file), self._logged()
        shared = min(len(journalled), len(logged))
        if any((journalled[name][:shared] != logged[name][:shared]).any() for name in ("action", "reward")):
            raise SurefootError(f"{self._log} has changed since its run was stopped; name another log")
        file.truncate(len(self._header) + journalled.nbytes if len(journalled) else 0)  # of any torn row
        file.write(self._header * (not len(journalled)) + logged[shared:].tobytes())
        return np.concatenate([journalled, logged[shared:]])

    def _journalled(self, file: BinaryIO) -> Experience:
        file.seek(0)
        if not (content := file.read() or self._header).startswith(self._header):
            raise SurefootError(f"{self._path} is not a journal of this environment; name another log")
        whole = (len(content) - len(self._header)) // self._record.itemsize
        return np.frombuffer(content, self._record, whole, len(self._header))

    def _logged(self) -> Experience:
        """Cell for cell, since the log will be written again from them and must lose nothing."""
        nothing = np.empty(0, self._record)
        if not self._log.exists():
            return nothing
        refusal = f"{self._log} exists, and is not a log that improve gathered here; name another"
        names = [name for name in as_table(nothing, self._spaces) if name != ADAPTIVE_COLUMN]
        try:
            table = open_table(self._log, {})
            table.find(ADAPTIVE_COLUMN)
            names += ["propensity"] * table.has("propensity")
            rows = self._rows({cells.name: cells for cells in table.fetch([(n, Use.NUMBER) for n in names])})
        except SurefootError as error:
            raise SurefootError(f"{refusal} ({error})") from None
        if added := [name for name in table.headers if name not in (*names, ADAPTIVE_COLUMN, ENV_COLUMN)]:
            raise SurefootError(
                f"{self._log} has columns that carrying on would lose: {listing(added)}. "
                "Give it as --log, and name another with --save"
            )
        if table.has(ENV_COLUMN):
            (cells,) = table.fetch([(ENV_COLUMN, Use.TEXT)])
            if other := set(cells.labels or ()) - {self._env}:
                raise SurefootError(
                    f"{self._log} was gathered in {min(other)}, not in {self._env}; name another log"
                )
        return rows

    def _rows(self, cells: dict[str, Cells]) -> Experience:
        spaces = self._spaces
        column = {name: each.numbers(number_or_flag_in) for name, each in cells.items()}
        seen, reached = (
            np.column_stack([column[prefix + each.name] for each in spaces.columns])
            for prefix in ("", "next_")
        )
        for name in ("episode", "step", "reward", "terminal"):
            cells[name].refuse(~np.isfinite(column[name]), "is not finite")
        cells["action"].refuse(~np.isin(column["action"], spaces.actions), "is no action of the environment")
        fresh = np.diff(column["episode"], prepend=np.nan) != 0
        in_turn = column["step"] == np.where(fresh, 0, np.roll(column["step"], 1) + 1)
        cells["step"].refuse(~in_turn, "is out of order")
        rows, unknown = np.empty(len(seen), self._record), np.isnan(reached).all(axis=1)
        rows["episode"], rows["step"], rows["reward"] = np.cumsum(fresh) - 1, column["step"], column["reward"]
        rows["action"] = np.searchsorted(spaces.actions, column["action"])
        rows["outcome"] = np.where(column["terminal"], TERMINATED, np.where(unknown, UNKNOWN_NEXT, WENT_ON))
        rows["propensity"] = column.get("propensity", 1.0)
        for name, values in (("state", seen), ("next_state", np.where(np.c_[unknown], seen, reached))):
            rows[name] = spaces.stored(States(spaces.columns, values), self._log.name)
        return rows
