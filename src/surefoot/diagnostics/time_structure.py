"""Inferring the task from a log: how far ahead value is counted, and whether the step matters."""

import math

import numpy as np

from surefoot.core.arrays import TERMINATED, Ints
from surefoot.core.reducers import Span, Sums
from surefoot.core.settings import Settings, Stages
from surefoot.core.task import Range, ReturnBounds, Task, TimeStructure, show_range
from surefoot.core.validation import SurefootError
from surefoot.data.counting import count_transitions
from surefoot.data.log import Dataset, Log
from surefoot.diagnostics.independence import ConditionalIndependenceTest, combine, quantile_bins

LEVEL = 0.002
"""A false alarm costs data, not validity."""
MAX_STAGE_STATES = 200_000_000


def has_finite_value(log: Dataset, gamma: float, horizon: int | None) -> bool:
    return gamma < 1 or horizon is not None or (not log.bare_transitions and bool(log.stats.ended.any()))


def check_horizon(log: Dataset, gamma: float, horizon: int | None) -> None:
    if not has_finite_value(log, gamma, horizon):
        cause = (
            "its rows are not grouped into episodes"
            if log.bare_transitions and log.stats.ended.any()
            else "no episode ends"
        )
        raise SurefootError(
            f"{log.name}: {cause}, so rewards could add up for ever. Pass --gamma (0.99 looks about 100 "
            "steps ahead) or --horizon (the number of steps to count)."
        )


def infer_time_structure(
    log: Dataset, gamma: float, horizon: int | None, stages: Stages = "auto"
) -> TimeStructure:
    longest, longest_end = (
        log.stats.longest,
        bool(log.stats.ended[-1] == log.stats.stopped[-1]),
    )
    steps = horizon or (longest if gamma == 1 else None)
    if log.bare_transitions:
        return TimeStructure(gamma, steps, deadline=horizon is not None)
    if longest == 1 and longest_end:
        return TimeStructure(gamma, 1, deadline=True)
    if stages != "separate" and _state_tells_step(log):
        return TimeStructure(gamma, steps, deadline=horizon is not None)
    clock = longest if longest_end and _ends_by_clock(log) else None
    # With no data on later steps, a model for each stage can only serve episodes that end by then.
    bounded = (steps or math.inf) <= longest or longest_end
    fits = longest * len(log.states) <= MAX_STAGE_STATES
    if stages == "separate" and not (bounded and fits):
        raise SurefootError(
            f"{log.name}: --stages separate needs a --horizon of at most {longest:,}, the longest episode, "
            f"and at most {MAX_STAGE_STATES:,} steps times states"
        )
    separate = stages == "separate" or (
        stages == "auto" and bounded and fits and _step_p_value(log.sample, clock) < LEVEL
    )
    if clock or separate:
        return TimeStructure(gamma, min(steps or longest, longest), True, clock, separate)
    return TimeStructure(gamma, steps, deadline=horizon is not None)


def step_contexts(log: Log, pair: Ints) -> list[Ints]:
    period = quantile_bins(log.step, 8) + 20 * (log.step == log.step.max())
    return [period, combine(log.action, period), combine(pair, period), log.step]


def _step_p_value(log: Log, clock: int | None) -> float:
    pair = combine(log.state, log.action, TimeStructure(1, None, clock=clock).phase(log.step))
    return ConditionalIndependenceTest(log, pair).p_value(step_contexts(log, pair))


def _state_tells_step(log: Dataset) -> bool:
    """Whether states recur, yet each at one step only."""
    longest = log.stats.longest
    for tested in (log.sample, log):  # the sample nearly always settles it
        state = tested.total(lambda part: Sums.of(part.state * longest + part.step)).keys // longest
        if (state[1:] == state[:-1]).any():
            return False
    return 2 * len(state) <= log.rows


def _ends_by_clock(log: Dataset) -> bool:
    """Whether more episodes end at the last step than either the steps before or their last pairs explain."""
    stats = log.stats
    longest, reached, late = (
        stats.longest,
        stats.stopped[-1],
        stats.lengths >= stats.longest - 3,
    )
    if reached < 2 or reached == stats.episodes:
        return bool(reached >= 2)
    before = (stats.lengths - max(longest - 4, 0))[late] @ stats.stopped[late] - reached
    endings = stats.ended[late].sum() - reached

    def log_rising(start: float) -> float:
        return math.lgamma(start + reached) - math.lgamma(start + 1)

    # Fisher's exact test. The longest episode ends last whatever the cause, so one is left out.
    if log_rising(endings) - log_rising(before) >= math.log(LEVEL):
        return False
    earlier, last = count_transitions(log, TimeStructure(1, None, clock=longest))
    rows = Sums.of(earlier.pair, n=earlier.n).count_of(last.pair)
    ends = Sums.of(earlier.pair, n=earlier.n * (earlier.outcome == TERMINATED)).count_of(last.pair)
    return bool(last.n @ np.log((ends + endings / before + 1e-9) / (rows + 1)) < math.log(LEVEL))


def infer_task(log: Dataset, settings: Settings) -> Task:
    timing = infer_time_structure(log, settings.gamma, settings.horizon, settings.stages)
    ranges = infer_return_bounds(
        log, settings.gamma, timing.horizon, settings.reward_range, settings.return_range
    )
    return Task(timing, ranges, bool(log.stats.ended[log.stats.lengths != timing.clock].any()))


def infer_return_bounds(
    log: Dataset,
    gamma: float,
    horizon: int | None,
    rewards: Range | None = None,
    returns: Range | None = None,
) -> ReturnBounds:
    """Declared ranges are checked against the log. One read off the log is stretched to include 0."""
    if log.missing_rewards:  # modelled rewards are corrected past any range, and carry no guarantee
        rewards = returns = None
    if returns and not log.bare_transitions:
        ended = log.total(lambda part: Span.of(part.first_steps(horizon).returns(gamma)[part.ended]))
        _check(log.name, "--return-range", "an episode's return", returns, ended)
    if rewards:
        _check(log.name, "--reward-range", "a reward", rewards, log.reward_spans.both)
        return ReturnBounds(gamma, horizon, rewards, rewards, returns, rewards_declared=True)
    going, ending = ((min(span.least, 0.0), max(span.most, 0.0)) for span in log.reward_spans)
    return ReturnBounds(gamma, horizon, going, ending, returns)


def _check(name: str, option: str, what: str, bounds: Range, found: Span) -> None:
    slack = 1e-9 * (bounds[1] - bounds[0])
    if found.least < bounds[0] - slack or found.most > bounds[1] + slack:
        outside = found.most if found.most > bounds[1] + slack else found.least
        raise SurefootError(f"{name}: {what} of {outside:g} is outside {option} {show_range(bounds)}")
