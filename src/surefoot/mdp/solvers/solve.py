"""`solve`: the optimal values and policy of a known MDP, with a bound on their error."""

import math
import numbers
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.core.progress import announce
from surefoot.core.validation import SurefootError
from surefoot.mdp.bellman import backup
from surefoot.mdp.model import Model
from surefoot.mdp.problem import MDP
from surefoot.mdp.solvers.discounted import plan_discounted
from surefoot.mdp.solvers.plan import Plan
from surefoot.mdp.solvers.sweeps import Sweeper
from surefoot.mdp.validation import check_count, check_gamma

WITH_HORIZON = ("backward_induction", "value_iteration")
UNDISCOUNTED = ("policy_iteration",)
DISCOUNTED = ("value_iteration", "policy_iteration", "modified_policy_iteration")


def plan_stages(models: Sequence[Model], gamma: float) -> Plan:
    """`models[h]` rules stage h, counted from 0."""
    horizon, last = len(models), models[-1]
    values, policy = np.zeros((horizon + 1, last.states)), np.empty((horizon, last.states), dtype=np.int32)
    sweeper = Sweeper(last, gamma) if all(model is last for model in models) else None
    for h in reversed(range(horizon)):
        announce("Planning backward", 1 - h / horizon)
        if sweeper is None:
            _, values[h], choice = backup(models[h], values[h + 1], gamma)
            policy[h] = models[h].actions_of(choice)
        elif h == horizon - 1:
            values[h], policy[h] = sweeper.values, last.actions_of(sweeper.choice)
        else:
            sweeper.improve(out=values[h])
            policy[h] = last.actions_of(sweeper.choice) if sweeper.switched else policy[h + 1]
    largest = max(values.max(), -values.min())
    error = max(model.rounding for model in set(models)) * largest + math.ulp(
        sweeper.largest_increase if sweeper else 0.0
    )
    return Plan(values, policy, float(horizon * error), horizon)


class ConvergenceWarning(RuntimeWarning):
    """A solution's bound is wider than the tolerance that was asked for."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimal values and policy of a known model, with a bound on how far off they can be."""

    values: Floats
    """V*, (S,). With a horizon, that of the first stage."""
    policy: Ints
    """An action for each state, or (H, S) with a horizon. It is -1 where there is none to take."""
    bound: float
    """In no state is `values`, or the true value of `policy`, further than this from V*."""
    converged: bool
    """Whether `bound` is within the tolerance."""
    iterations: int
    """The number of backups over all actions."""
    stage_values: Floats | None = field(repr=False)
    """With a horizon, (H + 1, S), whose last row is 0."""
    mdp: MDP = field(repr=False)
    gamma: float = field(repr=False)

    @property
    def value(self) -> float:
        """The expected return from the start distribution."""
        return float(self.mdp.start @ self.values)

    @cached_property
    def q(self) -> Floats:
        """Q*, (S, A) or (H, S, A), and -inf where the action is forbidden."""
        after = [self.values] if self.stage_values is None else self.stage_values[1:]
        models = self.mdp.stages(len(after)) or ()
        q = [
            self.mdp.table(model, backup(model, v, self.gamma).q, -np.inf) for model, v in zip(models, after)
        ]
        return q[0] if self.stage_values is None else np.array(q)


def solve(
    mdp: MDP,
    gamma: float = 1.0,
    *,
    horizon: int | None = None,
    tolerance: float = 1e-6,
    method: str = "auto",
    max_iterations: int | None = None,
) -> Solution:
    """Maximise the expected sum of γᵗ·r over `horizon` steps, or until the episode ends.

    If `max_iterations` or rounding keeps the bound above `tolerance`, a ConvergenceWarning says so.
    """
    if not isinstance(mdp, MDP):
        raise SurefootError(f"expected a surefoot.MDP, got {type(mdp).__name__}")
    check_gamma(gamma)
    if not (isinstance(tolerance, numbers.Real) and tolerance > 0):
        raise SurefootError(f"tolerance must be a number above 0, not {tolerance!r}")
    if max_iterations is not None:
        check_count(max_iterations, "max_iterations")
    most = max_iterations or math.inf

    if stages := mdp.stages(horizon):
        _check_method(method, WITH_HORIZON, "with a horizon")
        plan = plan_stages(stages, gamma)
    else:
        plan = best_plan(mdp.models[0], gamma, method, tolerance, most)

    converged = bool(plan.bound <= tolerance)
    if not converged:
        capped = not stages and plan.iterations >= most
        cause = f"max_iterations={max_iterations} was reached" if capped else "rounding allows no better"
        message = f"the error bound is {plan.bound:.3g}, above the tolerance {tolerance:g}: {cause}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    values, stage_values = (plan.values[0], plan.values) if stages else (plan.values, None)
    return Solution(values, plan.policy, plan.bound, converged, plan.iterations, stage_values, mdp, gamma)


def best_plan(model: Model, gamma: float, method: str, tolerance: float, max_iterations: float) -> Plan:
    """With no horizon."""
    if gamma * max(model.going_on[1], 1.0) < 1:
        _check_method(method, DISCOUNTED, "with no horizon")
        return plan_discounted(model, gamma, method, tolerance, max_iterations)
    from surefoot.mdp.solvers.total_reward import plan_episodic

    _check_method(method, UNDISCOUNTED, "with gamma=1 and no horizon")
    return plan_episodic(model, max_iterations)


def _check_method(method: str, methods: tuple[str, ...], case: str) -> None:
    if method not in ("auto", *methods):
        raise SurefootError(f"{case}, method must be one of auto, {', '.join(methods)}; not {method!r}")
