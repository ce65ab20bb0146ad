"""A linear class for Bilinear-UCB, Q_θ(s, a) = φ_h(s, a)·θ_h, whose members cannot be listed.

Finding the most hopeful θ that the data allow is not a convex problem, because V_θ is a maximum. With the
greedy actions held fixed it is one: V_θ(s_0) and every mean loss are then linear in θ. So the search solves
that problem, takes the greedy actions of the result, and repeats, from several starting points. A result that
the data do not allow is drawn back toward the least-squares fit until they do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize, group_sum
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError
from surefoot.mdp.model import pair_keys
from surefoot.mdp.validation import check_count, checked_range
from surefoot.online.rollouts import Act, Triples

STARTS, ALTERNATIONS = 8, 3
"""A round starts from so many random θ, beside the least-squares fit and the last round's θ."""
DRAWN_BACK = (0.0, 0.25, 0.5, 0.75, 1.0)
MAX_PARAMETERS = 500
"""The solver's time grows as their cube."""
SOLVER_SLACK = 1.01
"""A sum of squares may pass the radius squared by this factor, as the solver stops on the boundary."""


@dataclass(frozen=True, eq=False)
class LinearHypotheses:
    """`features(step, states)` gives φ as (states, actions, d), for steps from 0. Each step has its own θ."""

    features: Callable[[int, Any], Any]
    horizon: int
    parameter_range: Range = (-1.0, 1.0)
    """It holds every entry of Q*'s θ."""

    def __post_init__(self) -> None:
        check_count(self.horizon, "horizon")
        object.__setattr__(self, "parameter_range", checked_range(self.parameter_range, "parameter_range"))

    def phi(self, step: int, states: Any, actions: int) -> Floats:
        """`features`, checked."""
        phi = np.asarray(self.features(step, states), dtype=np.float64)
        if phi.ndim != 3 or phi.shape[:2] != (len(states), actions) or not np.isfinite(phi).all():
            raise SurefootError(
                f"features must give finite numbers of shape ({len(states)}, {actions}, d) "
                f"(states, actions, features), but at step {step} gave shape {phi.shape}"
            )
        return phi


class _Sample(NamedTuple):
    """One data set D_{h,i}. Equal rows are merged, and each sum is weighted to give a mean."""

    step: int
    here: Floats
    after: Floats
    """φ of the distinct states, and of the distinct next states."""
    pair: Ints
    next_state: Ints
    rows: Floats
    reward: Floats
    went_on: Floats
    own_action: bool

    def linearised(self, theta: Floats, next_theta: Floats) -> tuple[Floats, Floats, float]:
        """(x, x′, y) such that the mean loss is x·θ_h − x′·θ_{h+1} − y, under these θ's greedy actions."""
        counted = np.ones(self.here.shape[:2])
        if self.own_action:
            counted = np.eye(self.here.shape[1])[(self.here @ theta).argmax(axis=1)]
        counted = counted.ravel()[self.pair]
        taken = group_sum(self.pair, counted * self.rows, self.here[..., 0].size)
        reached = group_sum(self.next_state, counted * self.went_on, len(self.after))
        x = taken @ self.here.reshape(len(taken), -1)
        return x, reached @ _greedy_features(self.after, next_theta), float(counted @ self.reward)


class LinearVersionSpace:
    def __init__(
        self, hypotheses: LinearHypotheses, starts: Any, actions: int, radius: float, rng: np.random.Generator
    ) -> None:
        self._hypotheses, self._actions, self._radius, self._rng = hypotheses, actions, radius, rng
        states, repeats = np.unique(starts, axis=0, return_counts=True)
        self._starts, self._shares = hypotheses.phi(0, states, actions), repeats / len(starts)
        self._shape = hypotheses.horizon, self._starts.shape[2]
        if np.prod(self._shape) > MAX_PARAMETERS:
            raise SurefootError(
                f"a linear class may have {MAX_PARAMETERS} parameters, not {self._shape[0]:,} steps of "
                f"{self._shape[1]:,}; improve takes a linear function class of any size"
            )
        self._samples: list[_Sample] = []
        self._last: list[Floats] = []

    def add(self, step: int, data: Triples, weight: float, own_action: bool) -> None:
        if len(data.reward) == 0:
            return
        states, state = np.unique(data.state, axis=0, return_inverse=True)
        reached, next_state = np.unique(data.next_state, axis=0, return_inverse=True)
        keys, group = factorize(pair_keys(state, data.action, self._actions) * len(reached) + next_state)
        here, last = self._phi(step, states), step + 1 == self._shape[0]
        after = np.zeros((len(reached), *here.shape[1:])) if last else self._phi(step + 1, reached)
        rows, reward, on = (
            weight * group_sum(group, x, len(keys)) for x in (None, data.reward, data.went_on)
        )
        pair, next_state = np.divmod(keys, len(reached))
        self._samples.append(_Sample(step, here, after, pair, next_state, rows, reward, on, own_action))

    def most_hopeful(self) -> tuple[Any, float] | None:
        """The best θ found that the data allow, and V_θ(s_0)."""
        fit, best, top = self._least_squares(), None, -np.inf
        drawn = self._rng.uniform(*self._hypotheses.parameter_range, (STARTS, *self._shape))
        for theta in [fit, *self._last, *drawn]:
            linear = self._linearised(theta)
            for _ in range(ALTERNATIONS):
                theta = self._solved(theta, *linear)
                if self._allows(theta, linear := self._linearised(theta)):
                    break
            for share in DRAWN_BACK:
                tried = theta + share * (fit - theta)
                value = float(self._shares @ (self._starts @ tried[0]).max(axis=1))
                if value > top and self._allows(tried, self._linearised(tried) if share else linear):
                    best, top = tried, value
        self._last = [] if best is None else [best]
        return None if best is None else (best, top)

    def greedy(self, theta: Any) -> Act:
        return lambda states, step: (self._phi(step, np.asarray(states)) @ theta[step]).argmax(axis=1)

    def _phi(self, step: int, states: Any) -> Floats:
        if len(states) == 0:
            return np.empty((0, *self._starts.shape[1:]))
        phi = self._hypotheses.phi(step, states, self._actions)
        if phi.shape[2] != self._shape[1]:
            raise SurefootError(
                f"features must give as many numbers at step {step} as at step 0, {self._shape[1]}, "
                f"not {phi.shape[2]}; pad them with zeros"
            )
        return phi

    def _least_squares(self) -> Floats:
        """Fitted Q-iteration on all the rows, from the last step back."""
        horizon, size = self._shape
        theta = np.zeros((horizon + 1, size))
        for step in reversed(range(horizon)):
            gram, moment = np.zeros((size, size)), np.zeros(size)
            for each in (each for each in self._samples if each.step == step):
                x, following = each.here.reshape(-1, size), (each.after @ theta[step + 1]).max(axis=1)
                y = each.reward + each.went_on * following[each.next_state]
                gram += x.T @ (group_sum(each.pair, each.rows, len(x))[:, None] * x)
                moment += group_sum(each.pair, y, len(x)) @ x
            theta[step] = np.linalg.lstsq(gram, moment)[0].clip(*self._hypotheses.parameter_range)
        return theta[:-1]

    def _linearised(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """Under θ's greedy actions, V(s_0) = value·θ, and the samples' mean losses are losses·θ − targets."""
        (horizon, size), count = self._shape, len(self._samples)
        value, losses, targets = np.zeros(self._shape), np.zeros((count, horizon + 1, size)), np.zeros(count)
        value[0] = self._shares @ _greedy_features(self._starts, theta[0])
        for place, each in enumerate(self._samples):
            x, following, targets[place] = each.linearised(theta[each.step], theta[(each.step + 1) % horizon])
            losses[place, each.step], losses[place, each.step + 1] = x, -following
        return value.ravel(), losses[:, :horizon].reshape(count, value.size), targets

    def _allows(self, theta: Floats, linear: tuple[Floats, Floats, Floats]) -> bool:
        """Whether Σ_i (E_{D_{h,i}} ℓ)² ≤ R² at every step h."""
        _, losses, targets = linear
        squares = self._of_step @ (losses @ theta.ravel() - targets) ** 2
        return bool(squares.max() <= SOLVER_SLACK * self._radius**2)

    @property
    def _of_step(self) -> Floats:
        return 1.0 * (np.arange(self._shape[0])[:, None] == [each.step for each in self._samples])

    def _solved(self, theta: Floats, value: Floats, losses: Floats, targets: Floats) -> Floats:
        from scipy.optimize import minimize

        of_step, unit = self._of_step, self._radius**2 or 1.0
        allowed = {
            "type": "ineq",
            "fun": lambda x: (self._radius**2 - of_step @ (losses @ x - targets) ** 2) / unit,
            "jac": lambda x: -2 * (of_step * (losses @ x - targets)) @ losses / unit,
        }
        bounds = [self._hypotheses.parameter_range] * theta.size
        best = minimize(
            lambda x: (-value @ x, -value),
            theta.ravel(),
            jac=True,
            method="SLSQP",
            bounds=bounds,
            constraints=allowed,
        )
        return best.x.reshape(self._shape)


def _greedy_features(phi: Floats, theta: Floats) -> Floats:
    """φ(s, π_θ(s)) of each state."""
    return phi[np.arange(len(phi)), (phi @ theta).argmax(axis=1)]
