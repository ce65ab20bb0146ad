"""Backward induction and policy iteration on a log's empirical model, for any backup."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.progress import announce
from surefoot.core.task import TimeStructure
from surefoot.mdp.bellman import NO_PAIR, greedy
from surefoot.mdp.empirical import EmpiricalModel
from surefoot.mdp.markov_chain import chain_values

IMPATIENCE = 1e-6
"""Undiscounted, waiting ties with finishing, and a policy that ignores the step could wait for ever."""
SETTLED = 1e-9
"""Policy iteration stops once no value moves by more than this share of the largest."""
CYCLE_GRACE, MAX_ITERATIONS = 10, 5_000
"""It also stops on meeting a policy again, unless that was among the first few, when doubts still move."""


class StepSolution(NamedTuple):
    policy: Floats
    """The probability of taking each pair."""
    values: Floats
    """A backup gives NaN where it has no opinion of a state, and the induction fills that in."""
    dv_dq: Floats
    """∂V(s)/∂Q(s, a) of each pair, which makes the rule a Markov chain that can be solved exactly."""


BackupOperator = Callable[[EmpiricalModel, Floats, float, int], StepSolution]
"""(model, next values, γ, step) to that step's decisions."""


def best_pairs(model: EmpiricalModel, score: Floats) -> Floats:
    """1 on each state's best pair. Of pairs that tie, the one logged most wins."""
    nudge = 1e-11 * (np.abs(score[np.isfinite(score)]).max(initial=0) or 1.0)
    choice = greedy(model, score + nudge * model.logged_policy).choice
    policy = np.zeros(model.pairs)
    policy[choice[choice != NO_PAIR]] = 1
    return policy


def following(model: EmpiricalModel, policy: Floats, q: Floats) -> StepSolution:
    return StepSolution(policy, np.where(model.seen, model.by_state(policy * q), np.nan), policy)


def backward_induction(
    models: Sequence[EmpiricalModel], timing: TimeStructure, rule: BackupOperator
) -> tuple[list[Floats], Floats]:
    """The policy of each step (one, if there is no deadline), and the values at the first."""
    policies: list[Floats] = []
    for solution in step_solutions(models, timing, rule):
        unchanged = policies and np.array_equal(solution.policy, policies[-1])
        policies.append(policies[-1] if unchanged else solution.policy)  # equal rules share one array
    return policies[::-1], solution.values


def step_solutions(
    models: Sequence[EmpiricalModel], timing: TimeStructure, rule: BackupOperator
) -> Iterator[StepSolution]:
    """Each step's solution, from the last step to the first; or just one, if there is no deadline.

    A horizon that is no deadline does not stop the count: the plan is to the episode's end.
    """
    if timing.horizon is None:
        yield _policy_iteration(models[0], timing.gamma, rule)
    elif not timing.deadline:
        gamma = timing.gamma * (1 - IMPATIENCE)
        yield _policy_iteration(_without_endless_gains(models[0], gamma, timing.horizon), gamma, rule)
    else:
        values: Floats = np.zeros(models[0].states)
        unknown = ~np.any([model.seen for model in models], axis=0)
        for step in reversed(range(timing.horizon)):
            announce("Learning", 1 - step / timing.horizon)
            model = models[timing.phase_at(step)]
            solution = rule(model, values, timing.gamma, step)
            typical = np.inf if timing.separate else model.typical_value(timing.gamma, timing.horizon - step)
            ceiling = np.where(unknown, min(typical, _worst(model, solution.values)), typical)
            values = _fill_unseen(model, solution.values, ceiling)
            yield solution._replace(values=values)


def _without_endless_gains(model: EmpiricalModel, gamma: float, longest: int) -> EmpiricalModel:
    """A loop that the log never shows ending pays for `longest` steps on average, and no more.

    What the behaviour policy would have lost from there is then still owed, so a loop is no way out of a
    cost. Where no pair at all leads out of a loop, its costs stop in the same way.
    """
    from surefoot.mdp.solvers.reachability import end_components

    component, looping = end_components(model, np.ones(model.pairs, dtype=np.bool_))
    if not looping.any():
        return model
    trapped = ~np.isin(component, component[model.state[~looping]])[model.state]
    model = model.stopped(trapped / longest, np.zeros(model.pairs))
    paying = looping & ~trapped & (model.reward > 0)
    if not paying.any():
        return model
    owed = np.minimum(model.transitions @ _behaviour_values(model, gamma), 0)
    return model.stopped(paying / longest, owed)


def _behaviour_values(model: EmpiricalModel, gamma: float) -> Floats:
    reward = model.by_state(model.logged_policy * model.reward)
    reward[~model.seen] = model.typical_value(gamma, np.inf)
    return chain_values(model.chain(model.logged_policy), reward, gamma)


def _policy_iteration(model: EmpiricalModel, gamma: float, rule: BackupOperator) -> StepSolution:
    values = _behaviour_values(model, gamma)
    ceiling = min(model.typical_value(gamma, np.inf), _worst(model, values))
    tried: list[int] = []
    while True:
        announce("Learning")
        stage = rule(model, values, gamma, 0)
        chain = model.chain(stage.dv_dq)
        reward = _fill_unseen(model, stage.values, ceiling) - gamma * (chain @ values)
        values, before = chain_values(chain, reward, gamma, values), values
        # A rule that re-estimates its doubts as it goes can circle among policies that nearly tie.
        tried.append(hash((stage.policy.tobytes(), (stage.dv_dq > 0).tobytes())))
        if _settled(values, before) or tried[-1] in tried[CYCLE_GRACE:-1] or len(tried) == MAX_ITERATIONS:
            return stage._replace(values=values)


def _fill_unseen(model: EmpiricalModel, values: Floats, ceiling: Floats | float) -> Floats:
    """A state with no rows in this model is worth the average seen one, but no more than `ceiling`."""
    return np.where(np.isnan(values), np.minimum(model.average(values), ceiling), values)


def _worst(model: EmpiricalModel, values: Floats) -> float:
    """A state with no rows at all is worth no more, or it would look like a way out of the bad states."""
    return float(values[model.seen].min(initial=np.inf))


def _settled(values: Floats, before: Floats) -> bool:
    return bool(np.abs(values - before).max() <= SETTLED * np.abs(values).max())
