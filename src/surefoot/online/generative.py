"""Planning with a generative model: a policy within ε of V* in every state, with probability 1 − δ.

L is how many steps' rewards add up in a value, and W is L times the width of the rewards' range.

Fixed. With n samples a pair, |r̂ + γP̂V − r − γPV| ≤ b = W·√(ι/2n) for all V at once, where ι has S·log 2
more than usual. The plug-in policy then loses at most 2Lb, so n = 2L²W²ι/ε² is enough.

Adaptive. The samples double, and Bernstein's bound around V* gives Q̲ ≤ Q* ≤ Q̄. An action with Q̄ below
its state's V̲ is never sampled again. The policy π that is greedy on Q̲ loses at most the less of two sums.

- Over steps, its largest doubt max_{a ≠ π(s)} Q̄(s, a) − Q̲(s, π(s)): 0 once the best actions stand out.
- V̄ − V̲ once, and over steps the most that V̲ can exceed its own true backup under π. The bonus covers
  (P̂ − P)V*, which leaves (P̂ − P)(V* − V̲) ≤ TV(P̂, P)·max(V̄ − V̲), a term of order 1/n. The variances along
  an episode sum to at most L², so V̄ − V̲ is of order √(L³ι/n): SAL³ι/ε² samples serve even where all ties.

It stops at the fixed n at the latest. Bernstein's bounds have δ/2, and TV and the fixed n have δ/4 each.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.core.arrays import TERMINATED, Bools, Floats, Ints
from surefoot.core.progress import announce
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, require
from surefoot.mdp.bellman import backup
from surefoot.mdp.bonus import bernstein_bonus, hoeffding_bonus, log_factor
from surefoot.mdp.empirical import Counts, EmpiricalModel, discounted_steps
from surefoot.mdp.model import pair_keys
from surefoot.mdp.problem import MDP
from surefoot.mdp.simulation import draw_successors
from surefoot.mdp.solvers.solve import solve
from surefoot.mdp.validation import (
    check_count,
    check_delta,
    check_gamma,
    check_seed,
    checked_range,
    distribution,
)

FIRST_SAMPLES, BLOCK = 32, 1 << 20
PLANNING_SHARE = 1e-3
"""Of ε, left for the planner's own error."""
SWEEPS_PER_REACH = 10


@dataclass(frozen=True, eq=False)
class Simulator:
    """`sample(states, actions, rng)` takes two arrays, and gives the rewards and the next states.

    A next state of -1 ends the episode. `start` holds the probability of starting in each state.
    """

    states: int
    actions: int
    sample: Callable[[Ints, Ints, np.random.Generator], tuple[Any, Any]]
    reward_range: Range = (0.0, 1.0)
    start: Any = None

    def __post_init__(self) -> None:
        check_count(self.states, "states")
        check_count(self.actions, "actions")
        object.__setattr__(self, "reward_range", checked_range(self.reward_range, "reward_range"))
        start = np.full(self.states, 1 / self.states) if self.start is None else self.start
        object.__setattr__(self, "start", distribution(start, "start", (self.states,)))

    @classmethod
    def of(cls, source: "Simulator | MDP") -> "Simulator":
        """An MDP is sampled as if its model were unknown."""
        if isinstance(source, Simulator):
            return source
        if not isinstance(source, MDP):
            raise SurefootError(f"expected a Simulator or an MDP, got {type(source).__name__}")
        model = source.models[0]
        if source.horizon is not None or model.pairs < source.states * source.actions:
            raise SurefootError("an MDP to sample must have one model for all stages, and forbid no action")

        def sample(state: Ints, action: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
            pair = pair_keys(state, action, source.actions)
            return model.reward[pair], draw_successors(model, pair, rng)

        low, high = min(model.reward.min(), 0.0), max(model.reward.max(), 0.0)
        return cls(source.states, source.actions, sample, (low, high if high > low else 1.0), source.start)

    def draw(self, state: Ints, action: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """`sample`, checked, since every guarantee rests on the ranges."""
        reward, after = map(np.asarray, self.sample(state, action, rng))
        if reward.shape != state.shape or after.shape != state.shape or after.dtype.kind not in "iu":
            raise SurefootError(
                f"sample must give {len(state):,} rewards and as many whole next states, "
                f"not shapes {reward.shape} and {after.shape} of {after.dtype}"
            )
        bounds = {"reward": (reward, *self.reward_range), "next state": (after, TERMINATED, self.states - 1)}
        for name, (values, low, high) in bounds.items():
            if not (inside := (low <= values) & (values <= high)).all():
                row = inside.argmin()
                raise SurefootError(
                    f"a {name} must be from {low:g} to {high:g}, but action {action[row]} in state "
                    f"{state[row]} gave {values[row]:g}"
                )
        return reward.astype(np.float64), after.astype(np.int64)


@dataclass(frozen=True, eq=False)
class SampledPlan:
    policy: Ints
    """An action for each state, or (H, S) with a horizon."""
    bound: float
    """With probability 1 − δ, in no state does the policy lose more than this. It is at most ε."""
    samples: int
    counts: Counts


def plan_by_sampling(
    simulator: Simulator | MDP,
    *,
    epsilon: float,
    delta: float = 0.05,
    gamma: float = 1.0,
    horizon: int | None = None,
    adaptive: bool = True,
    max_samples: int = 10**9,
    seed: int = 0,
) -> SampledPlan:
    """Sample until the policy is within `epsilon` of the best. Needing over `max_samples` is an error."""
    simulator = Simulator.of(simulator)
    check_gamma(gamma)
    check_delta(delta)
    check_seed(seed)
    if horizon is not None:
        check_count(horizon, "horizon")
    require(isinstance(epsilon, int | float) and 0 < epsilon < math.inf, "epsilon", "above 0", epsilon)
    require(gamma < 1 or horizon is not None, "gamma", "below 1 where there is no horizon", gamma)
    shape, rng = (simulator.states, simulator.actions), np.random.default_rng(seed)
    reach = discounted_steps(gamma, horizon or math.inf)
    low, high = min(simulator.reward_range[0], 0.0) * reach, max(simulator.reward_range[1], 0.0) * reach
    iota = log_factor(*shape, 1, delta) + shape[0] * math.log(2)
    enough = math.ceil(
        (2 * reach * hoeffding_bonus(np.ones(1), high - low, iota)[0] / epsilon / (1 - PLANNING_SHARE)) ** 2
    )
    doublings = math.ceil(math.log2(max(enough / FIRST_SAMPLES, 1))) if adaptive else 0
    intervals = _Intervals(gamma, horizon, shape, (low, high), delta / (doublings + 1))

    none = np.empty(0, dtype=np.int64)
    counts, taken, live = Counts.of(shape, none, none, np.empty(0), none), 0, np.ones(shape, dtype=np.bool_)
    for n in [*(FIRST_SAMPLES << doubling for doubling in range(doublings)), enough]:
        if (needed := int(counts.n.sum()) + (n - taken) * int(live.sum())) > max_samples:
            raise SurefootError(
                f"epsilon={epsilon:g} needs at least {needed:,} samples, and max_samples is {max_samples:,}: "
                "raise either one" + " or pass adaptive=True" * (not adaptive)
            )
        counts, taken = _sampled(simulator, counts, live, n - taken, rng), n
        if n < enough:
            intervals.narrow(seen := EmpiricalModel.of(counts))
            policy, bound = intervals.best(seen)
            if bound <= epsilon:
                return SampledPlan(policy if horizon else policy[0], bound, needed, counts)
            live &= intervals.plausible()
    model = MDP.from_counts(counts.only(live))
    policy = solve(model, gamma, horizon=horizon, tolerance=PLANNING_SHARE * epsilon).policy
    return SampledPlan(policy, epsilon, needed, counts)


def _sampled(
    simulator: Simulator, counts: Counts, live: Bools, each: int, rng: np.random.Generator
) -> Counts:
    pairs, total = np.flatnonzero(live), each * int(live.sum())
    for first in range(0, total, BLOCK):
        announce("Sampling", first / total)
        state, action = np.divmod(pairs[np.arange(first, min(first + BLOCK, total)) // each], counts.actions)
        counts += Counts.of(counts.shape, state, action, *simulator.draw(state, action, rng))
    return counts


class _Intervals:
    """Q̲ and Q̄, as (stages, S, A). Every backup keeps Q* between them, so any number of sweeps is safe."""

    def __init__(
        self, gamma: float, horizon: int | None, shape: tuple[int, int], ends: Range, delta: float
    ) -> None:
        self._gamma, self._horizon, self._span = gamma, horizon, ends[1] - ends[0]
        self._reach = discounted_steps(gamma, horizon or math.inf)
        self._iota = log_factor(*shape, horizon or 1, delta)
        self._iota_of_sets = log_factor(*shape, 1, delta) + shape[0] * math.log(2)
        self.lower, self.upper = (np.full((horizon or 1, *shape), end) for end in ends)

    def narrow(self, model: EmpiricalModel) -> None:
        horizon, sweeps = self._horizon, math.ceil(SWEEPS_PER_REACH * self._reach)
        for step in reversed(range(horizon)) if horizon else [0] * sweeps:
            low, high, bonus = self._following(model, step)
            lower, upper = self.lower[step].ravel(), self.upper[step].ravel()
            np.maximum(lower, backup(model, low, self._gamma, -bonus).q, out=lower)
            np.minimum(upper, backup(model, high, self._gamma, bonus).q, out=upper)

    def best(self, model: EmpiricalModel) -> tuple[Ints, float]:
        """The policy of the best lower bounds, and the most that it can lose."""
        policy, values = self.lower.argmax(axis=2), self.lower.max(axis=2)
        rivals = np.where(policy[..., None] == np.arange(self.upper.shape[2]), -np.inf, self.upper)
        doubt = (rivals.max(axis=2) - values).max(axis=1, initial=0.0)
        excess = [self._excess(model, step, policy[step], values[step]) for step in range(len(policy))]
        weights = self._gamma ** np.arange(len(policy)) if self._horizon else np.array([self._reach])
        width = (self.upper[0].max(axis=1) - values[0]).max()
        return policy, float(min(weights @ doubt, width + weights @ excess))

    def _following(self, model: EmpiricalModel, step: int) -> tuple[Floats, Floats, Floats]:
        """V̲ and V̄ after `step`, and each pair's b ≥ |r̂ − r + γ(P̂ − P)V*|."""
        low, high = (self._values(q, step + bool(self._horizon)) for q in (self.lower, self.upper))
        # V* is unknown, but no further than half the interval from its middle.
        unsure = self._gamma * np.sqrt(model.transitions @ ((high - low) / 2) ** 2)
        deviation = np.sqrt(model.target_variance((low + high) / 2, self._gamma)) + unsure
        return low, high, bernstein_bonus(model.visits, deviation**2, self._span, self._iota)

    def _excess(self, model: EmpiricalModel, step: int, policy: Ints, values: Floats) -> float:
        """The most that V̲ can lie above r + γPV̲ under `policy`."""
        low, high, bonus = self._following(model, step)
        bonus += self._gamma * hoeffding_bonus(model.visits, (high - low).max(), self._iota_of_sets)
        taken = pair_keys(np.arange(len(policy)), policy, model.actions)
        return float((values - backup(model, low, self._gamma, -bonus).q[taken]).max(initial=0.0))

    def plausible(self) -> Bools:
        """(S, A): whether the action may still be the best at some step."""
        beaten = self.upper < self.lower.max(axis=2, keepdims=True)
        return ~(beaten & (self.lower < self.lower.max(axis=2, keepdims=True))).all(axis=0)

    @staticmethod
    def _values(q: Floats, step: int) -> Floats:
        """With a 0 for the empirical model's extra state."""
        return np.append(q[step].max(axis=1), 0.0) if step < len(q) else np.zeros(q.shape[1] + 1)
