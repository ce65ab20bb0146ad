"""Q^π of a tabular policy, with the standard errors behind the interval for its advantage.

The estimate is Q's posterior mean, whichever learner chose π: a sample mean would flatter a pair that was
chosen for its luck. Its error has two parts. One is the pair's own: its posterior deviation, without the
narrowing that the prior gave it, since the prior is wrong in some states. The other is the error u of the
values that follow, of which the advantage carries γ(P^π − P^μ)u, where μ is the behaviour policy. That part
is simulated: each state gets normal errors e of its own, and u = e + γP^π·u.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from surefoot.core.arrays import Floats, Ints, index_of, safe_divide
from surefoot.core.task import TimeStructure
from surefoot.learners.empirical_bayes import PosteriorQ
from surefoot.learners.induction import StepSolution, following, step_solutions
from surefoot.mdp.empirical import EmpiricalModel
from surefoot.policy.tabular import QTable

MAX_VALUES = 10_000_000
"""A policy with a deadline keeps no Q beyond this many steps times pairs. It also limits the draws."""
DRAWS = 32
"""They give a standard error to about an eighth."""
KEPT_BITS = 24
"""Of the largest value, which is single precision."""
MAX_STEPS, FADED = 100, 0.01
"""With no deadline, errors are followed until a step adds this share of their sum."""


def q_table(
    models: Sequence[EmpiricalModel], timing: TimeStructure, policies: Sequence[Floats], pairs: Ints
) -> QTable | None:
    """`policies` holds each step's probabilities on the pairs of its model."""
    steps, states = len(policies), models[0].states
    if steps > 1 and steps * len(pairs) > MAX_VALUES:
        return None
    table, posterior_q = QTable(*np.full((2, steps, len(pairs)), np.nan)), PosteriorQ()
    places = [index_of(pairs, model.keys) for model in models]

    def evaluate(model: EmpiricalModel, next_values: Floats, gamma: float, step: int) -> StepSolution:
        (q, posterior), place = posterior_q(model, next_values, gamma), places[timing.phase_at(step)]
        table.q[step, place] = q
        table.standard_error[step, place] = posterior.deviation / np.sqrt(posterior.trust)
        return following(model, policies[step], q)._replace(dv_dq=posterior.dv_dq(model, policies[step]))

    random, shape = np.random.default_rng(0), (states, min(DRAWS, MAX_VALUES // states + 1))
    error: Floats = np.zeros(shape)
    for step, _ in zip(reversed(range(steps)), step_solutions(models, timing, evaluate)):
        phase, policy = timing.phase_at(step), policies[step]
        if step == steps - 1 or phase != timing.phase_at(step + 1):  # steps of one model share its errors
            model, place, draws = models[phase], places[phase], random.standard_normal(shape)
            behaviour = timing.gamma * model.chain(model.logged_policy)
        variance, chain = table.standard_error[step, place] ** 2, timing.gamma * model.chain(policy)
        own = np.sqrt(model.by_state(policy**2 * variance))[:, None] * draws
        error = error if timing.deadline else _accumulated(chain, own)
        ahead = chain @ error
        inherited = np.mean((ahead - behaviour @ error) ** 2, axis=1)[model.state]
        # The advantage weighs the advised pair by 1 − μ(a|s), so this share gives it the whole.
        variance += safe_divide(inherited * (policy > 0), (1 - model.logged_policy) ** 2)
        table.standard_error[step, place], error = np.sqrt(variance), own + ahead
    return QTable(*_rounded(np.array(table)))


def _rounded(values: Floats) -> Floats:
    """Sums depend in their last bits on how a log is partitioned, and a policy's file should not."""
    unit = np.ldexp(1.0, np.frexp(np.nanmax(np.abs(values), initial=0))[1] - KEPT_BITS)
    return np.round(values / unit) * unit + 0.0


def _accumulated(chain: csr_array, own: Floats) -> Floats:
    """Σ_t chainᵗ·own."""
    total = term = own
    for _ in range(MAX_STEPS):
        term = chain @ term
        total = total + term
        if np.linalg.norm(term) <= FADED * np.linalg.norm(total):
            break
    return total
