"""What a policy does, as a few rules, and where that differs from the behaviour policy."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from surefoot.core.arrays import Bools, Floats, Ints, factorize, group_sum
from surefoot.data.log import Dataset
from surefoot.data.schema import Label
from surefoot.data.state_kind import needs_features
from surefoot.explain.decisions import Decisions, ids_in, left_as_today, owners_of
from surefoot.explain.drivers import Driver, drivers_of
from surefoot.explain.groups import Groups, groups_by_action, groups_by_number, sharpened
from surefoot.policy import PolicyTable
from surefoot.policy.external import spelt_out

LISTED = 20
USUAL = 0.6
"""An action is usual where it has more than this share. Nearer a coin toss, none is."""
FAITHFUL = 0.8
"""Rules that reproduce less of the advice than this say less than a list of states does."""
UNIFORM = 0.99
"""Where one rule gives this much of the advice, what the rest goes by would only mislead."""
RARE = "a rarely logged action"


@dataclass(frozen=True)
class Change:
    """Practice against advice, in one state or one group of them."""

    state: str
    """Who is in it; empty for everybody."""
    usual: Label | None
    advised: Label | None
    """The action that the policy takes most here; None if it mostly does whatever is done today."""
    rows: int
    """How many logged decisions here the policy would have changed."""
    usual_share: float
    advised_share: float
    """How often the log shows its commonest action here, and the advised one."""
    share: float
    """Of all logged decisions, those that are here."""
    agreement: float
    """Of the policy's advice here, the share that is `advised`."""
    amounts: dict[str, float] | None
    """If actions are amounts, the mean one here: "logged" and "advised"."""


@dataclass(frozen=True)
class Changes:
    share: float
    """Of all logged decisions, those that the policy would have changed."""
    states: int
    """In how many states the advice is not what is usually done."""
    largest: list[Change]
    unit: str
    """ "state"; or "group", if each of those states is a group of them."""
    rules: list[Change]
    """Groups that between them hold every decision, and in each of which the advice is alike."""
    fidelity: float
    """The share of the advice that the rules reproduce; for amounts, of its variance."""
    columns: list[Driver]
    finding: list[Change]
    """What tells the changes best: the rules, cut finer where practice differs within one; or `largest`."""
    finding_unit: str


class Division(NamedTuple):
    """Some states, or some groups. `places` is (stages, states), and holds `len(changes)` outside them."""

    changes: list[Change]
    places: Ints

    def where(self, change: Change) -> Bools:
        return self.places == self.changes.index(change)


def changes_of(log: Dataset, policy_table: PolicyTable) -> Changes:
    return Explanation(log, policy_table).changes


class Explanation:
    """It names no state, group or action that fewer than `min_ids` different ids have."""

    def __init__(self, log: Dataset, policy_table: PolicyTable, min_ids: int = 1) -> None:
        self.as_today, policy_table = left_as_today(policy_table), spelt_out(policy_table, log)
        self.log, self.policy_table, self.min_ids = log, policy_table, min_ids
        self.decisions = Decisions.of(log, policy_table, self.as_today)
        self.stage, self.state, self.action, self.n = log.cases(policy_table.n_stages)
        case = factorize(self.stage * len(log.states) + self.state)[1]
        wanted = group_sum(case, self.n, 0)[case] * policy_table.probability(
            self.stage, self.state, self.action
        )
        # A policy that mixes actions just as practice does changes nothing.
        self.changed = np.maximum(self.n - wanted, 0)

    @cached_property
    def changes(self) -> Changes:
        listed = self._states if self.by_state else self._groups
        differing = sorted(filter(differs, listed.changes), key=lambda change: -change.rows)
        return Changes(
            share=float(self.changed.sum() / self.log.rows),
            states=len(self._differing_states) if self.by_state else len(differing),
            largest=differing,
            unit="state" if self.by_state else "group",
            rules=self._rules.changes,
            fidelity=self._fidelity,
            columns=list(self.drivers.values()),
            finding=self.finding.changes,
            finding_unit="state" if self.by_state and self.finding is self._states else "group",
        )

    @cached_property
    def by_state(self) -> bool:
        return self.decisions.amounts is None and not needs_features(self.log)

    @cached_property
    def drivers(self) -> dict[int, Driver]:
        uniform = len(self._rules.changes) == 1 and self._fidelity > UNIFORM
        return {} if uniform else drivers_of(self.decisions)

    @cached_property
    def finding(self) -> Division:
        by_state = self.by_state and self._fidelity < FAITHFUL and self._states.changes
        return self._states if by_state else self._groups

    @cached_property
    def _rules(self) -> Division:
        return self._of_groups(self._rule_groups)

    @cached_property
    def _groups(self) -> Division:
        """Groups that change alike."""
        decisions = self.decisions
        if decisions.amounts is None:
            return self._of_groups(sharpened(self._rule_groups))
        shift = decisions.target[:, 0] - decisions.amounts[decisions.logged]
        return self._of_groups(groups_by_number(decisions, shift, self.min_ids))

    @cached_property
    def _states(self) -> Division:
        """The states that change most."""
        states = self._differing_states
        states = states[self.shared(self.log.sample.state, len(self.log.states))[states]][:LISTED]
        places = np.full(len(self.log.states), len(states), dtype=np.int8)
        places[states] = np.arange(len(states))
        names = list(map(self.log.states.describe, states))
        return self._tally(names, np.broadcast_to(places, self.policy_table.index.shape))

    @cached_property
    def named(self) -> Bools:
        """Whether each action may be named."""
        return self.shared(self.log.sample.action, len(self.log.actions))

    def shared(self, group: Ints, groups: int) -> Bools:
        """Whether each group of the rows of the log's sample singles nobody out."""
        if self.min_ids <= 1:
            return np.ones(groups, dtype=np.bool_)
        return ids_in(group, self._owners, groups) >= self.min_ids

    def counts(self, place: Ints, places: int) -> tuple[Floats, Floats]:
        """(places, actions): the logged decisions, and the advised ones. `place` is that of each case."""
        table, actions = self.policy_table.table, len(self.log.actions)
        logged = group_sum(place.astype(np.int64) * actions + self.action, self.n, places * actions)
        met = csr_array(
            (self.n, (place, self.policy_table.row(self.stage, self.state))), (places, len(table))
        )
        return logged.reshape(places, actions), met @ table

    @cached_property
    def _owners(self) -> Ints:
        return owners_of(self.log.sample)

    @cached_property
    def _rule_groups(self) -> Groups:
        if self.decisions.amounts is None:
            return groups_by_action(self.decisions, self.min_ids)
        return groups_by_number(self.decisions, self.decisions.target[:, 0], self.min_ids)

    @cached_property
    def _differing_states(self) -> Ints:
        """Those that change most come first."""
        changed, rows = group_sum(self.state, self.changed, 0), group_sum(self.state, self.n, 0)
        states = np.flatnonzero(changed > (1 - USUAL) * rows)
        return states[np.argsort(-changed[states], kind="stable")]

    @cached_property
    def _fidelity(self) -> float:
        if self.decisions.amounts is None:
            return min(sum(rule.share * rule.agreement for rule in self._rules.changes), 1.0)
        amount, member = self.decisions.target[:, 0], self._rule_groups.member
        left = amount - (group_sum(member, amount, 0) / np.bincount(member))[member]
        return float(1 - left.var() / amount.var()) if np.ptp(amount) else 1.0

    def _of_groups(self, groups: Groups) -> Division:
        names = list(map(groups.describe, range(len(groups.paths))))
        return self._tally(names, groups.places(self.log.states, self.policy_table.n_stages))

    def _tally(self, names: list[str], places: Ints) -> Division:
        place = places[self.stage, self.state]
        changed, amounts = group_sum(place, self.changed, len(names) + 1), self.decisions.amounts
        kept = group_sum(place, self.n * self.as_today[self.stage, self.state], len(names) + 1)
        changes = []
        for name, logged, advised, rows, left in zip(
            names, *self.counts(place, len(names) + 1), changed, kept
        ):
            size, usual, chosen = float(logged.sum()), int(logged.argmax()), int(advised.argmax())
            as_today = left > size / 2
            means = {"logged": logged / size, "advised": advised / size}
            changes.append(
                Change(
                    state=name,
                    usual=self._label(usual) if logged[usual] > USUAL * size else None,
                    advised=None if as_today else self._label(chosen),
                    rows=round(rows),
                    usual_share=float(logged[usual] / size),
                    advised_share=1.0 if as_today else float(logged[chosen] / size),
                    share=size / self.log.rows,
                    agreement=float((left if as_today else advised[chosen]) / size),
                    amounts=None if amounts is None else {k: float(v @ amounts) for k, v in means.items()},
                )
            )
        return Division(changes, places)

    def _label(self, action: int) -> Label:
        return self.log.actions[action] if self.named[action] else RARE


def differs(change: Change) -> bool:
    """Whether the advice is other than what is usually done."""
    return change.rows > 0 and (change.amounts is not None or change.advised not in (None, change.usual))
