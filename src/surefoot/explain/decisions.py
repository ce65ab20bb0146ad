"""A random sample of logged decisions, each beside the policy's advice for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, factorize, group_sum, safe_divide
from surefoot.data.log import Dataset, Log
from surefoot.data.schema import Column
from surefoot.ingest.parsing.shifts import AS_TODAY
from surefoot.policy import PolicyTable
from surefoot.policy.external import ModifiedPolicyTable

MAX_DECISIONS = 10_000
"""Enough to give a share to within one point."""
MAX_CELLS = 2_000_000
"""Of decisions times actions, so that a log with many actions takes no more memory."""
MAX_NAMED = 6
"""More numeric actions than this are told as an amount. It is also how many colours a reader tells apart."""
MAX_TARGETS = 12
"""A few rules can advise only a few actions, so only this many of the commonest are fitted."""
MAX_BINS = 12
MAX_CANDIDATES = 10
"""Of a wide table's columns, only this many are searched together. One pass over all of them picks these."""


@dataclass(frozen=True, eq=False)
class Decisions:
    """In random order. If the policy depends on the step, that is the last of `columns`."""

    columns: tuple[Column, ...]
    values: Floats
    steps: Floats
    """What the last column holds at each of the policy's stages; empty if the step is no column."""
    logged: Ints
    advice: Floats
    """(decisions, actions): the policy's probabilities."""
    as_today: Bools
    """Whether the policy leaves each to whatever is done today."""
    owner: Ints
    """The id that each decision belongs to, numbered from 0."""
    amounts: Floats | None
    """The size of each action, if the actions are amounts."""

    @classmethod
    def of(cls, log: Dataset, policy_table: PolicyTable, as_today: Bools) -> "Decisions":
        sample = log.sample
        size = min(sample.rows, MAX_DECISIONS, MAX_CELLS // len(log.actions))
        rows = np.random.default_rng(0).choice(sample.rows, size, replace=False)
        state, step = sample.state[rows], sample.step[rows]
        columns, values, steps = log.states.columns, log.states.values[state], np.empty(0)
        told = log.roles.time in log.states.names and not log.dated  # a state column already counts the steps
        if policy_table.n_stages > 1 and not told:
            name, first = _step_column(log)
            steps = first + np.arange(policy_table.n_stages, dtype=np.float64)
            columns = (*columns, Column(name))
            values = np.column_stack([values, steps[np.minimum(step, len(steps) - 1)]])
        advice = policy_table.table[policy_table.row(step, state)]
        owner, kept = owners_of(sample)[rows], as_today[np.minimum(step, len(as_today) - 1), state]
        return cls(columns, values, steps, sample.action[rows], advice, kept, owner, amounts_of(log))

    def __len__(self) -> int:
        return len(self.logged)

    def is_open_ended(self, place: int, value: float) -> bool:
        """Whether this is the policy's last stage, which stands for every later step too."""
        return bool(len(self.steps) and place == len(self.columns) - 1 and value == self.steps[-1])

    @cached_property
    def bins(self) -> list[Ints]:
        """Each column, coarsened. Three columns have about as many cells as there are decisions."""
        count = int(np.clip(len(self) ** (1 / 3), 3, MAX_BINS))
        return [_bins(*pair, count) for pair in zip(self.columns, np.ascontiguousarray(self.values.T))]

    def candidates(self, target: Floats, rows: Ints | slice = slice(None)) -> list[int]:
        """The columns that, each alone, explain most of `target` on these decisions; in the table's order."""
        if len(self.columns) <= MAX_CANDIDATES:
            return list(range(len(self.columns)))
        centred = np.ascontiguousarray((target[rows] - target[rows].mean(axis=0)).T)
        noise = centred.var(axis=1).sum()

        def explained(bins: Ints) -> float:
            sizes = np.bincount(found := bins[rows])
            between = sum(safe_divide(group_sum(found, each, 0) ** 2, sizes).sum() for each in centred)
            return float(between - noise * np.count_nonzero(sizes))

        return sorted(
            np.argsort([-explained(bins) for bins in self.bins], kind="stable")[:MAX_CANDIDATES].tolist()
        )

    def ids(self, rows: Bools) -> int:
        """How many different ids these decisions have."""
        return int(np.count_nonzero(np.bincount(self.owner[rows])))

    @property
    def agreement(self) -> Floats:
        """The probability that the policy takes the logged action."""
        return self.advice[np.arange(len(self)), self.logged]

    @cached_property
    def target(self) -> Floats:
        """What an explanation must reproduce: the advised amount, or the commonest actions' probabilities."""
        if self.amounts is not None:
            return (self.advice @ self.amounts)[:, None]
        votes = np.column_stack([self.advice * ~self.as_today[:, None], self.as_today])
        totals = votes.sum(axis=0)
        return votes[
            :, np.argsort(-totals, kind="stable")[: np.clip(np.count_nonzero(totals), 1, MAX_TARGETS)]
        ]


def left_as_today(policy_table: PolicyTable) -> Bools:
    """(stages, states): where the policy does whatever is done today."""
    if not isinstance(policy_table, ModifiedPolicyTable):
        return np.broadcast_to(False, policy_table.index.shape)
    return np.array([shift == AS_TODAY for shift in policy_table.shifts])[policy_table.index]


def amounts_of(log: Dataset) -> Floats | None:
    return np.array(log.actions, dtype=np.float64) if log.is_amount and len(log.actions) > MAX_NAMED else None


def owners_of(log: Log) -> Ints:
    """The id of each row, numbered from 0. Single decisions may share one."""
    return np.unique(log.episode_key, return_inverse=True)[1][log.episode]


def ids_in(group: Ints, owner: Ints, groups: int) -> Ints:
    """How many different ids each group of rows has."""
    ids = int(owner.max(initial=0)) + 1
    return np.bincount(factorize(group.astype(np.int64) * ids + owner)[0] // ids, minlength=groups)


def _step_column(log: Dataset) -> tuple[str, int]:
    """The user's own column where it counts the steps, so that a rule can be read against their table."""
    roles = log.roles
    if roles.time is not None and roles.first_step is not None:
        return roles.time, roles.first_step
    return "the number of earlier decisions", 0


def _bins(column: Column, values: Floats, count: int) -> Ints:
    """A bin for each label, or for each of few numbers; otherwise equal shares. Blanks have their own."""
    known = np.sort(values[~np.isnan(values)])
    edges = np.unique(known)
    if column.labels is None and len(edges) > count:
        edges = np.unique(known[np.arange(1, count + 1) * len(known) // count - 1])
    return np.searchsorted(edges, values)
