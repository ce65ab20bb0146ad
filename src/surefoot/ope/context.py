"""A log made ready for off-policy evaluation: its task, its checks and the behaviour policy's value."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.core.notes import Note
from surefoot.core.progress import announce
from surefoot.core.settings import Models, Settings
from surefoot.core.validation import SurefootError
from surefoot.data.hashing import HashSplit, Purpose
from surefoot.data.log import Choice, Dataset, Log
from surefoot.data.splitting import KFold, in_rounds
from surefoot.data.state_kind import needs_features
from surefoot.diagnostics.checks import check_log, propensities_vary
from surefoot.diagnostics.independence import combine
from surefoot.diagnostics.result import Breaks, Check
from surefoot.diagnostics.time_structure import check_horizon, infer_return_bounds, infer_task
from surefoot.ingest.inference_rows import read_rows
from surefoot.ope.behaviour_value import as_one_action, behaviour_value, settled_step
from surefoot.ope.estimate import Estimate, Interval
from surefoot.ope.estimators import estimate_policy
from surefoot.ope.nuisance.interface import NoEstimateError, NuisanceModel
from surefoot.ope.nuisance.tabular.model import TabularModel, tabular_tails

if TYPE_CHECKING:
    from surefoot.ope.nuisance.fitted.model import FittedModel

MAX_FITTED_ROWS = 600_000
"""A fitted model holds a few hundred numbers for each row. Beyond this many, its bias outweighs its noise."""


class EvaluationContext:
    """All episodes count toward the logged value and the checks, neither of which shapes a policy."""

    def __init__(self, log: Dataset, settings: Settings) -> None:
        check_horizon(log, settings.gamma, settings.horizon)
        self.log, self.settings, self.tabular = log, settings, not needs_features(log)
        task = replace(infer_task(log, settings), fixed_starts=_fixed_starts(log, settings.start))
        self.task, self._timing = task.to_the_end(), task.timing
        self._models: dict[tuple[Dataset, bool], NuisanceModel] = {}

    @cached_property
    def practice(self) -> Dataset:
        """The episodes that followed the behaviour policy."""
        return self.log.take(np.flatnonzero(self.log.usual)) if in_rounds(self.log) else self.log

    @property
    def complete(self) -> bool:
        return self.log.is_complete(self.task.timing.horizon)

    @cached_property
    def checks(self) -> dict[str, Check]:
        announce("Checking the assumptions")
        return check_log(self.log, self._timing, self.settings.seed)

    @cached_property
    def broken(self) -> Breaks:
        """The most that any check takes away."""
        found = [check.breaks for check in self.checks.values() if check.failed]
        if self.tabular and self.task.timing.horizon == 1 and self.log.has_propensities:
            log = self.log.sample
            arm = 0 * log.state if log.arm is None else log.arm[log.episode]
            if propensities_vary(
                log, combine(log.pair, arm)
            ):  # the behaviour policy knew more than the state
                found.append("ignorability")
        return max(found, key=get_args(Breaks).index, default="nothing")

    @cached_property
    def range_is_known(self) -> bool:
        """Declared, or plain from rewards that are only 0 and 1.

        A range read off the log may miss a rare loss.
        """
        span = self.log.reward_spans.both
        if self.task.ranges.declared or (span.least, span.most) != (
            (-1, 0) if self.settings.minimize else (0, 1)
        ):
            return self.task.ranges.declared
        return not self.log.total(lambda part: np.count_nonzero(part.reward != np.rint(part.reward)))

    @cached_property
    def folds(self) -> KFold:
        return KFold.of(self.log, self.settings.seed)

    @cached_property
    def logged(self) -> Estimate:
        log, task = self.practice, self.task
        if log.is_complete(task.timing.horizon):
            return behaviour_value(log, task)
        try:
            return self._modelled_behaviour(log)
        except NoEstimateError:  # too little to model a tail on, so it may be anything
            found = behaviour_value(log, task)
            return replace(
                found, bias_bound=(found.value - task.ranges.floor, task.ranges.ceiling - found.value)
            )

    def logged_interval(self, delta: float) -> Interval:
        return self.logged.interval(delta, self.task.bounds)

    def model_of(self, log: Dataset, fitted: bool = False) -> NuisanceModel:
        """The nuisance model of some of the episodes. It is kept, as it serves every policy."""
        # States that recur in the whole log may not do so in a small part of it.
        thin = (
            log is not self.log and isinstance(log, Log) and not log.bare_transitions and needs_features(log)
        )
        if (key := (log, fitted or thin or not self.tabular)) not in self._models:
            folds = self.folds if log is self.log else KFold.of(log, self.settings.seed)
            self._models[key] = self._fitted(log, folds) if key[1] else TabularModel(log, self.task, folds)
        return self._models[key]

    def within(self, segment: Choice) -> "EvaluationContext":
        """Of some episodes, with the task, the folds and the checks of all."""
        return self._about(self.log.only(segment))

    def rehearsal_on(self, log: Dataset) -> "EvaluationContext":
        """Of some episodes, knowing nothing of the others' outcomes, as if every check had passed."""
        other = copy.copy(self)
        other.checks, other.broken = {}, "nothing"
        return other._about(log)

    def of_costs(self) -> "EvaluationContext":
        """With each row's cost in place of its reward."""
        other = self._about(self.log.each(costs_as_rewards))
        ranges = infer_return_bounds(other.log, self.task.gamma, self.task.ranges.horizon)
        other.task = replace(self.task, ranges=ranges)
        return other

    def notes(self) -> list[Note]:
        log, said = self.log, []
        if log.shared_ids:
            unit = "Episodes of different groups" if log.roles.group else "Decisions with different ids"
            said.append(("independence", f"{unit} are independent, and none affects a later one."))
        elif not log.bare_transitions:
            independent = (
                "depend on each other only through the logger" if log.adaptive else "are independent"
            )
            said.append(("independence", f"Episodes {independent}, and future ones are like them."))
        elif self.settings.start is None:
            said.append(
                (
                    "starts",
                    "Value is averaged over the states in the log, as it shows no starts; --start names one.",
                )
            )
        if self.practice.episodes < log.episodes:
            usual = (
                f"Today's practice is the {self.practice.episodes:,} episodes that followed no plan's policy."
            )
            said.append(("practice", f"{usual} Which did was left to chance."))
        if not self.complete:
            unrelated = "Some episodes go on past the log, for reasons unrelated to what came next"
            said.append(("cut-off", f"{unrelated}; the rest is modelled."))
        return [
            *(note for note in log.notes if not (log.bare_transitions and note.code == "last-row")),
            *self.task.timing.describe(),
            *(Note.assumption(*each) for each in said),
            *(Note.warning(name, check.message) for name, check in self.checks.items() if check.failed),
        ]

    def _about(self, log: Dataset) -> "EvaluationContext":
        _ = self.broken, self.folds, self.range_is_known  # settled on all the episodes
        other = copy.copy(self)
        other.log, other._models = log, {}
        for derived in ("practice", "logged"):
            vars(other).pop(derived, None)
        return other

    def _fitted(self, log: Dataset, folds: KFold, first_step: int = 0) -> "FittedModel":
        from surefoot.ope.nuisance.fitted.model import FittedModel

        if log.rows > MAX_FITTED_ROWS:
            log = log.only(HashSplit.of(log, MAX_FITTED_ROWS / log.rows, Purpose.SAMPLE))
        whole = log.whole("judging on real-valued states")
        return FittedModel(whole, self.task, folds, self.settings.models, first_step)

    def _modelled_behaviour(self, log: Dataset) -> Estimate:
        (merged, only_action), task, sample = as_one_action(log), self.task, log.sample
        by_step = task.timing.clock or task.timing.separate
        settled = 0 if by_step else settled_step(sample, sample.state * self.tabular)
        settled = min(settled, (task.timing.horizon or settled + 1) - 1)
        if log.bare_transitions:
            model = self.model_of(merged)
            return estimate_policy(model, [only_action], task, Estimate.exact(0), markov=True).leading
        if self.tabular:
            return behaviour_value(merged, task, tabular_tails(merged, only_action, task, settled), settled)
        from surefoot.ope.nuisance.fitted.model import fitted_tails

        fitted = replace(self._fitted(merged, self.folds, settled), models=Models())
        return behaviour_value(fitted.log, task, fitted_tails(fitted, only_action), settled)


def costs_as_rewards(log: Log) -> Log:
    assert log.cost is not None
    return replace(log, reward=log.cost)


def _fixed_starts(log: Dataset, start: object) -> Ints | None:
    if start is None:
        return log.whole().state if log.bare_transitions else None
    if not log.bare_transitions:
        raise SurefootError(
            f"--start is for one long trajectory or loose rows; {log.name} has starts of its own"
        )
    names = log.states.names
    values = start if isinstance(start, list | tuple) else [start]
    given = dict(start) if isinstance(start, Mapping) else dict(zip(names, values))
    if set(given) != set(names) or len(values) > len(names):
        raise SurefootError(f"--start needs one value for each of {', '.join(names)}, not {start!r}")
    row = read_rows(
        {name: [value] for name, value in given.items()}, log.states.columns, log.roles, steps=False
    )
    state = log.states.find(row.states)
    if state[0] < 0:
        raise SurefootError(f"--start {start!r} is a state that {log.name} never shows")
    return np.asarray(state)
