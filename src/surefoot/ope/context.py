"""A log made ready to judge policies against the practice that it records."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.core.progress import announce
from surefoot.core.settings import Settings
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset
from surefoot.data.splitting import in_rounds
from surefoot.diagnostics.checks import Check, check_log, propensities_vary
from surefoot.diagnostics.independence import combine
from surefoot.diagnostics.time_structure import check_horizon, infer_task
from surefoot.ingest.inference_rows import read_rows
from surefoot.ope.estimate import Estimate, Interval, Moments, cluster_robust, extreme_returns
from surefoot.ope.nuisance.interface import tools_for

STILL_GOING = 0.1


class EvaluationContext:
    """All episodes count toward the logged value and the checks, neither of which shapes a policy."""

    def __init__(self, log: Dataset, settings: Settings) -> None:
        check_horizon(log, settings.gamma, settings.horizon)
        self.log, self.settings = log, settings
        self.task = replace(infer_task(log, settings), fixed_starts=_fixed_starts(log, settings.start))
        self.tools = tools_for(log, settings.seed)
        self.complete = log.is_complete(self.task.timing.horizon)
        self.practice = log.take(np.flatnonzero(log.usual)) if in_rounds(log) else log

    @cached_property
    def checks(self) -> dict[str, Check]:
        announce("Checking the assumptions")
        return check_log(self.log, self.task.timing, self.settings.seed)

    @cached_property
    def logged(self) -> Estimate:
        """The mean return, or a model's value where some episodes were cut off."""
        log, task = self.practice, self.task
        if not self.complete:
            return self.tools.estimate_logger(log, task)
        horizon, gamma = task.timing.horizon, task.gamma
        moments = log.total(lambda part: Moments.of(part, returns=part.first_steps(horizon).returns(gamma)))
        return cluster_robust(
            Estimate.mean(moments, extreme_returns(task, moments.span("returns"), log), returns=1), log
        )

    @cached_property
    def trust_model(self) -> bool:
        """Not for single decisions whose propensities show that the logger knew more than the state."""
        if self.task.timing.horizon == 1 and self.log.has_propensities:
            log = self.log.sample
            arm = 0 * log.state if log.arm is None else log.arm[log.episode]
            if propensities_vary(log, combine(log.pair, arm)):
                return False
        return not self.checks["markov"].failed

    def logged_interval(self, delta: float) -> Interval:
        return self.logged.interval(delta, self.task.bounds)

    def assumptions(self) -> list[str]:
        log = self.log
        said = [
            a for a in log.assumptions if not (log.bare_transitions and "last row" in a)
        ] + self.task.timing.describe()
        if log.shared_ids:
            said.append("Decisions with different ids are independent, and none affects a later one.")
        elif not log.bare_transitions:
            independent = (
                "depend on each other only through the logger" if log.adaptive else "are independent"
            )
            said.append(f"Episodes {independent}, and future ones are like them.")
        elif self.settings.start is None:
            said.append(
                "Value is averaged over the states in the log, as it shows no starts; --start names one."
            )
        if self.practice.episodes < log.episodes:
            said.append(
                f"Today's practice is the {self.practice.episodes:,} episodes that followed no plan's "
                "policy. Which did was left to chance."
            )
        if not self.complete:
            said.append(
                "Some episodes go on past the log, for reasons unrelated to what came next; "
                "the rest is modelled."
            )
        return said

    def warnings(self) -> list[str]:
        said = [*self.log.warnings, *(check.message for check in self.checks.values() if check.failed)]
        stats, settings = self.log.stats, self.settings
        going = (stats.stopped[-1] - stats.ended[-1]) / stats.episodes
        if settings.gamma == 1 and settings.horizon is None and going > STILL_GOING:
            said.append(
                f"{going:.0%} of episodes are still going after {stats.longest:,} steps, where the count "
                "stops. A policy can gain just by bringing rewards forward, or by putting costs off."
            )
        return said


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
