"""What each Q(s, a) is likely to be, given how much actions have been seen to differ across the log.

In units of its state's noise, a pair's sample mean is y = Q + noise/√n, under the prior

    Q = μ_s + √ρ_s·(β_s·x + ε),   ε ~ N(0, 1).

x is the pair's log-frequency. Each state draws its own ρ (how much the choice matters there) and β (how
well the behaviour policy knew it) from two distributions that are fitted to all states at once.

`benchmarks/discrete/ablation.py` switches off each of the constants below in turn.
"""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, safe_divide
from surefoot.learners.induction import StepSolution, best_pairs, following
from surefoot.mdp.bellman import backup
from surefoot.mdp.empirical import EmpiricalModel

RHO = np.geomspace(0.005, 200, 7)
"""From a choice that 200 rows could barely tell apart to one that a single row settles."""
BETA = np.array([0, 0.4, 1.2, 3.0])
"""From a behaviour policy that knows nothing to one whose favourite is nearly always the best."""
EM_STEPS = 20
"""They start from even distributions of ρ and β, which count for one state."""
POOLED_ROWS = 20.0
"""How many rows the log's variance counts for in a state's, and the state's in a pair's. A few rows that
missed a rare disaster look both good and steady, so their own variance counts for little."""
CHOICE_CAUTION, VALUE_CAUTION = 0.55, 0.2
"""Posterior deviations taken off when choosing, and off the value handed back, which adds up over steps."""
RARE_CAUTION, RARE_SHARE = 1.0, 0.045
"""More deviations off an action that is logged that rarely: the log could never prove a gain from it."""
STEADY_REWARD = 40.0
"""A step's reward is spared shrinking if its noise is this many times less than the whole target's."""
REFIT_SPACING = 1.4
"""A posterior costs many backups, so it is fitted at backups 1, 2, 3, 5, 7, 10 and so on."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """Its mean is linear in the sample means, so it can be reused while those change a little."""

    trust: Floats
    """The weight n/(n + m) on a pair's own mean."""
    anchor: Floats
    """The weight of a pair in its state's prior mean."""
    shift: Floats
    deviation: Floats

    def mean(self, model: EmpiricalModel, q: Floats) -> Floats:
        prior = model.by_state(self.anchor * q)[model.state]
        return self.trust * q + (1 - self.trust) * prior + self.shift

    def dv_dq(self, model: EmpiricalModel, policy: Floats) -> Floats:
        """The weight of each pair's sample mean in Σ_a π(a|s)·mean(s, a)."""
        borrowed = model.by_state(policy * (1 - self.trust))[model.state]
        return policy * self.trust + borrowed * self.anchor


@dataclass(frozen=True, eq=False)
class Noise:
    """Variances of one row's target."""

    overall: float
    state: Floats
    pair: Floats
    """Both `state` and `pair` have one entry a pair."""

    @classmethod
    def of(cls, model: EmpiricalModel, q: Floats, variance: Floats) -> "Noise":
        n, squares = model.visits, model.visits * variance
        between = n @ (q - model.by_state(model.logged_policy * q)[model.state]) ** 2
        # One row's worth of the total spread serves where no pair was seen twice.
        spread = (squares.sum() + between) / max(n.sum() - model.seen.sum(), 1)
        least = max(1e-12 * np.abs(q).max(), 1e-100) ** 2
        overall = max((squares.sum() + spread) / ((n - 1).sum() + 1), least)
        state = (model.by_state(squares) + POOLED_ROWS * overall) / (model.by_state(n - 1) + POOLED_ROWS)
        state = state[model.state]
        return cls(overall, state, (squares + POOLED_ROWS * state) / (n - 1 + POOLED_ROWS))


def fit_posterior(model: EmpiricalModel, q: Floats, noise: Noise, x: Floats, known: Floats) -> Posterior:
    """`known` is a part of each Q that needs no shrinking."""
    first, state = model.first_pair[:-1][model.seen], (np.cumsum(model.seen) - 1)[model.state]

    def by_state(values: Floats) -> Floats:
        return np.add.reduceat(values, first, axis=-1)

    # Arrays are (ρ, pairs) or (ρ, states). μ_s has a flat prior, so centring integrates it out.
    unit, error = np.sqrt(noise.state), noise.pair / noise.state / model.visits
    precision = 1 / (RHO[:, None] + error)
    total = by_state(precision)
    share = precision / total[:, state]
    y = (q - known) / unit
    y = y - by_state(share * y)[:, state]
    x = np.sqrt(RHO)[:, None] * (x - by_state(share * x)[:, state])
    beta = BETA[:, None, None]
    misfit = by_state(precision * y**2 - np.log(precision)) + np.log(total)
    misfit = misfit - 2 * beta * by_state(precision * x * y) + beta**2 * by_state(precision * x**2)
    belief = _beliefs(np.exp(-0.5 * (misfit - misfit.min(axis=(0, 1)))))

    probability, beta_mean, beta_square = ((belief * beta**power).sum(axis=0)[:, state] for power in range(3))
    pull = error * precision
    move = (pull * (beta_mean * x - probability * y)).sum(axis=0)
    move_square = (pull**2 * (probability * y**2 - 2 * beta_mean * x * y + beta_square * x**2)).sum(axis=0)
    within = (probability * (RHO[:, None] * pull + pull**2 / total[:, state])).sum(axis=0)
    deviation = unit * np.sqrt(within + np.maximum(move_square - move**2, 0))
    linear = Posterior(
        1 - (probability * pull).sum(axis=0), (probability * share).sum(axis=0), 0 * q, deviation
    )
    return Posterior(linear.trust, linear.anchor, q + unit * move - linear.mean(model, q), deviation)


def _beliefs(likelihood: Floats) -> Floats:
    """P(β, ρ | a state's rows), as (β, ρ, states), with the two distributions fitted by EM."""
    states = likelihood.shape[2]
    flat = likelihood.reshape(-1, states)
    prior = np.full((len(BETA), len(RHO)), 1 / len(flat))
    for _ in range(EM_STEPS):
        found = prior * (flat @ (1 / (prior.ravel() @ flat))).reshape(prior.shape)
        found = (found + 1 / len(flat)) / (states + 1)
        prior = np.outer(found.sum(axis=1), found.sum(axis=0))
    return prior[..., None] * likelihood / (prior.ravel() @ flat)


class PosteriorQ:
    """Q's posterior, for one backup after another. It is refitted ever more rarely as the values settle."""

    def __init__(self) -> None:
        self._model: EmpiricalModel | None = None
        self._posterior: Posterior

    def __call__(self, model: EmpiricalModel, next_values: Floats, gamma: float) -> tuple[Floats, Posterior]:
        """The posterior's mean, and the posterior."""
        q = backup(model, next_values, gamma).q
        if model.pairs == 0:
            self.share = q
            return q, Posterior(q, q, q, q)
        if model is not self._model:
            self._model, self._calls, self._next_refit = model, 0, 0.0
            self.share, self._step_reward = smoothed_shares(model, model.visits), step_reward(model)
            usual = self.share if model.usual_visits is None else smoothed_shares(model, model.usual_visits)
            self._preference = np.log(usual)  # what an explorer tries often, it need not think good
        self._calls += 1
        if self._calls >= self._next_refit:
            self._next_refit = self._calls * REFIT_SPACING
            noise = Noise.of(model, q, model.target_variance(next_values, gamma))
            reward, reward_noise = self._step_reward
            known = reward / (1 + STEADY_REWARD * reward_noise / noise.overall)
            self._posterior = fit_posterior(model, q, noise, self._preference, known)
        return self._posterior.mean(model, q), self._posterior


class EmpiricalBayesLCB:
    """Choose by the posterior mean of Q, less a part of its deviation."""

    def __init__(self) -> None:
        self._posterior_q = PosteriorQ()

    def __call__(self, model: EmpiricalModel, next_values: Floats, gamma: float, step: int) -> StepSolution:
        mean, posterior = self._posterior_q(model, next_values, gamma)
        caution = CHOICE_CAUTION + RARE_CAUTION / (1 + (self._posterior_q.share / RARE_SHARE) ** 4)
        policy = best_pairs(model, mean - caution * posterior.deviation)
        values = following(model, policy, mean - VALUE_CAUTION * posterior.deviation).values
        return StepSolution(policy, values, posterior.dv_dq(model, policy))


def smoothed_shares(model: EmpiricalModel, visits: Floats) -> Floats:
    """The behaviour policy under a Dirichlet prior fitted to the counts: flat if they look like chance."""
    pairs = np.unique(visits, return_counts=True)
    states = np.unique(model.by_state(visits), return_counts=True)

    def rising(counts: tuple[Floats, np.ndarray], start: float) -> float:
        return sum(times * (math.lgamma(start + n) - math.lgamma(start)) for n, times in zip(*counts))

    alpha = max(
        np.geomspace(0.05, 200, 12), key=lambda a: rising(pairs, a) - rising(states, a * model.actions)
    )
    return (visits + alpha) / (model.by_state(visits)[model.state] + alpha * model.actions)


def step_reward(model: EmpiricalModel) -> tuple[Floats, float]:
    """How each pair's reward on rows that go on differs from its state's, shrunk; and the noise of rewards.

    A cost or a fee is often known long before an action's effect on the future is.
    """
    going = model.visits * (1 - model.ending)
    sums = model.visits * model.reward_moves.sum(axis=1)
    state_rows = model.by_state(going)
    excess = safe_divide(sums, going) - safe_divide(model.by_state(sums), state_rows)[model.state]
    variance = np.maximum(model.reward_squares - model.reward**2, 0)
    noise = float(model.visits @ variance / max((model.visits - 1).sum(), 1))
    # The analysis-of-variance estimate of how much rewards truly differ within a state.
    freedom = (going > 0).sum() - (state_rows > 0).sum()
    scale = (state_rows - safe_divide(model.by_state(going**2), state_rows)).sum()
    signal = max(going @ excess**2 - noise * freedom, 0) / max(scale, 1e-9)
    return excess * safe_divide(signal * going, signal * going + noise), noise
