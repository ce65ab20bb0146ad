"""The policy to be evaluated, as the fitted models see it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.ingest.parsing.shifts import AS_TODAY
from surefoot.ope.nuisance.fitted.features import Features
from surefoot.policy import PolicyTable
from surefoot.policy.external import ModifiedPolicyTable

MAX_CACHED = 32


class TargetStep(NamedTuple):
    """The policy's at one step, were every case met then."""

    codes: Floats
    """(cases, codes): the mean of c(a)."""
    ratio: Floats
    """ρ = π(a|s) / μ(a|s) of each row."""
    unsupported: Floats
    """Of each case, the probability of an action that the behaviour policy hardly ever takes there."""


class Target:
    def __init__(self, features: Features, policy: PolicyTable) -> None:
        self.features, self.policy, self.cases = features, policy, features.cases
        differs = np.append(True, (policy.index[1:] != policy.index[:-1]).any(axis=1))
        self._first_alike = np.maximum.accumulate(np.arange(policy.n_stages) * differs)
        self._decisions: dict[int, TargetStep] = {}

    def stage_of(self, step: int) -> int:
        """The first step whose rule holds from then until `step`."""
        return int(self._first_alike[min(step, self.policy.n_stages - 1)])

    def at(self, step: int) -> TargetStep:
        stage = self.stage_of(step)
        if stage not in self._decisions:
            if len(self._decisions) >= MAX_CACHED or len(self.cases) * len(self._decisions) > 2_000_000:
                self._decisions.clear()
            self._decisions[stage] = self._decide(self.policy.row(stage, self.cases.state))
        return self._decisions[stage]

    @cached_property
    def propensity(self) -> Floats:
        """Logged where it is known exactly, and otherwise fitted and kept from 0."""
        cases = self.cases
        if cases.log.propensity is not None and not self.features.codes.rounded:
            return cases.log.propensity[cases.order]
        return np.maximum(self._behaviour[np.arange(cases.rows), cases.action], self._least)

    @property
    def _behaviour(self) -> Floats:
        return self.features.behaviour.probabilities

    @cached_property
    def _least(self) -> float:
        """The bound of Gruber and others (2022) on a propensity, scaled to the number of actions."""
        rows = max(self.cases.rows, 30)
        return float(5 / (rows**0.5 * np.log(rows)) / max(self._behaviour.shape[1], 2))

    def _decide(self, rule: Ints) -> TargetStep:
        cases, table, smoothing = self.cases, self.policy.table, self.features.behaviour.smoothing
        near = table if smoothing is None else table @ smoothing
        codes = (table @ self.features.codes.of_actions)[rule]
        ratio = near[rule[: cases.rows], cases.action] / self.propensity
        if (table.max(axis=1) == table.sum(axis=1)).all():
            lacking = (
                self._lacking[np.arange(len(rule)), table.argmax(axis=1)[rule]] * table.max(axis=1)[rule]
            )
        else:
            lacking = np.einsum("ca,ca->c", table[rule], self._lacking)
        decisions = TargetStep(codes, ratio, lacking)
        if isinstance(self.policy, ModifiedPolicyTable):
            shifts = self.policy.shifts
            own = np.flatnonzero(np.array([shift is not None for shift in shifts])[rule])
            factor, offset = np.array([shift or AS_TODAY for shift in shifts])[rule[own]].T
            same = (factor == 1) & (offset == 0)
            self._keep(decisions, own[same])
            if not same.all():
                self._shift(decisions, own[~same], factor[~same], offset[~same])
        return decisions

    @cached_property
    def _lacking(self) -> Floats:
        smoothing = self.features.behaviour.smoothing
        if smoothing is None:
            return (1 - self._behaviour / self._least).clip(0)
        return (
            1 - self._behaviour @ (smoothing / smoothing.max(axis=1, keepdims=True)).T / self._least
        ).clip(0)

    def _keep(self, decisions: TargetStep, own: Ints) -> None:
        """A case with a row keeps that row's own action, so the behaviour policy needs no model."""
        codes, rows = self.features.codes, own[own < self.cases.rows]
        decisions.codes[own] = self._behaviour[own] @ codes.of_actions
        decisions.codes[rows], decisions.ratio[rows] = codes.of_rows[rows], 1

    def _shift(self, decisions: TargetStep, own: Ints, factor: Floats, offset: Floats) -> None:
        """Likewise it shifts its row's own amount. Only the weights need to know where the others' go."""
        cases, codes, smoothing = self.cases, self.features.codes, self.features.behaviour.smoothing
        moved, rows = np.zeros((len(own), len(codes.levels))), own[own < cases.rows]
        for level, share in zip(codes.levels, self._behaviour[own].T):
            moved += share[:, None] * codes.shared_among_levels(level * factor + offset)
        decisions.codes[own] = moved @ codes.of_actions
        amounts = cases.log.logged_amounts()[cases.order[rows]] * factor[: len(rows)] + offset[: len(rows)]
        decisions.codes[rows] = codes.of_amounts(amounts)
        decisions.unsupported[own] = np.einsum("ca,ca->c", moved, self._lacking[own])
        logged = cases.log.logged_amounts()
        decisions.unsupported[rows[(amounts < logged.min()) | (amounts > logged.max())]] = 1
        near = moved if smoothing is None else np.where(factor[:, None] == 0, moved @ smoothing, moved)
        decisions.ratio[rows] = near[np.arange(len(rows)), cases.action[rows]] / self.propensity[rows]
