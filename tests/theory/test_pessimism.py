"""The theorems on the plug-in and PEVI. Each holds for the product's learners, and fails for broken ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.lectures.learners import pevi, plug_in, random_mdp
from surefoot import MDP, solve, theory
from surefoot.learners import pevi as classic
from surefoot.mdp import bonus, policy_values, stage_occupancy
from surefoot.mdp.bellman import backup
from surefoot.mdp.empirical import EmpiricalModel

S, A, H, DELTA = 5, 3, 3, 0.001
seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds = st.integers(0, 10**6)


def setting(seed, on_optimum, elsewhere):
    """A random MDP, the sample sizes and the data."""
    mdp = random_mdp(seed, S, A, H, by_state=seed % 2)
    n = np.where(np.eye(A)[solve(mdp).policy], on_optimum, elsewhere)
    return mdp, n, theory.offline_data(mdp, n, seed)


def hoeffding(seed, n=400):
    means = np.random.default_rng(seed).binomial(n, 0.5, (500, 20)) * 3 / n
    return (np.abs(means - 1.5) > theory.hoeffding_width(n, 0.1, span=3, events=20)).any(axis=1).mean() <= 0.1


def good_event(seed, on_optimum=10**5, elsewhere=30):
    mdp, n, counts = setting(seed, on_optimum, elsewhere)
    (policy, values), lower = plug_in(counts), pevi(counts, DELTA).values
    estimate, b = MDP.from_counts(counts), theory.bonus(n, DELTA)
    return theory.good_event(mdp, estimate, b, policy=policy, values=values, lower_values=lower).holds


def mle_bound(seed, on_optimum=10**9, elsewhere=10**8):
    mdp, n, counts = setting(seed, on_optimum, elsewhere)
    policy = plug_in(counts).policy
    return (
        theory.suboptimality(mdp, policy, H) <= theory.mle_bound(mdp, policy, theory.bonus(n, DELTA))
    ).all()


def sandwich(seed, on_optimum=10**4, elsewhere=1):
    mdp, _, counts = setting(seed, on_optimum, elsewhere)
    return theory.sandwich(mdp, *pevi(counts, DELTA)).holds


def pessimism_bound(seed, on_optimum=10**7, elsewhere=1):
    mdp, n, counts = setting(seed, on_optimum, elsewhere)
    gap = theory.suboptimality(mdp, pevi(counts, DELTA).policy, H)
    return (gap <= theory.pessimism_bound(mdp, theory.bonus(n, DELTA))).all()


def offline_complexity(seed, epsilon=0.02):
    mdp, _, counts = setting(seed, theory.samples_per_pair(S, A, H, epsilon=epsilon, delta=DELTA), 1)
    return mdp.start @ theory.suboptimality(mdp, pevi(counts, DELTA).policy, H)[0] <= epsilon


def generative_complexity(seed, epsilon=0.05):
    each = theory.generative_sample_complexity(S, A, H, epsilon=epsilon) // (S * A * H)
    mdp, _, counts = setting(seed, each, each)
    return mdp.start @ theory.suboptimality(mdp, plug_in(counts).policy, H)[0] <= epsilon


@pytest.mark.parametrize("theorem", [good_event, mle_bound, sandwich, pessimism_bound])
@seeded
@given(
    seed=seeds,
    on_optimum=st.sampled_from([1, 100, 10**4, 10**7]),
    elsewhere=st.sampled_from([0, 1, 30, 10**6]),
)
def test_holds_under_any_coverage(theorem, seed, on_optimum, elsewhere):
    assert theorem(seed, on_optimum, elsewhere)


@pytest.mark.parametrize("theorem", [hoeffding, offline_complexity, generative_complexity])
@seeded
@given(seed=seeds)
def test_holds(theorem, seed):
    assert theorem(seed)


def wrapped(owner, name, change):
    """A break: `owner.name` returns `change(result)`."""
    original = getattr(owner, name)
    return owner, name, lambda *arguments: change(original(*arguments))


def blurred(model):
    model.transitions.data[:] = 0.9 * model.transitions.data
    return model


BREAKS = {
    "bonus flipped": wrapped(classic.PEVI, "width", np.negative),
    "bonus dropped": wrapped(classic.PEVI, "width", np.zeros_like),
    "bonus halved": wrapped(bonus, "hoeffding_bonus", lambda b: b / 2),
    "future ignored": (classic, "backup", lambda model, values, *rest: backup(model, 0 * values, *rest)),
    "model biased": wrapped(EmpiricalModel, "of", blurred),
}


@pytest.mark.parametrize(
    ("theorem", "fault"),
    [
        (hoeffding, "bonus halved"),
        (good_event, "model biased"),
        (mle_bound, "future ignored"),
        (sandwich, "bonus flipped"),
        (sandwich, "bonus dropped"),
        (pessimism_bound, "bonus flipped"),
        (pessimism_bound, "bonus dropped"),
        (offline_complexity, "bonus dropped"),
        (generative_complexity, "future ignored"),
    ],
)
def test_fails_when_broken(theorem, fault, monkeypatch):
    assert all(map(theorem, range(10)))
    monkeypatch.setattr(*BREAKS[fault])
    assert sum(not theorem(seed) for seed in range(10)) >= 4


@seeded
@given(seed=seeds)
def test_decomposition(seed):
    mdp, n, counts = setting(seed, 50, 2)
    policy, values = plug_in(counts)
    shortfall, overestimate = theory.decomposition(mdp, policy, values)
    b = theory.bonus(n, DELTA)
    assert shortfall + overestimate == pytest.approx(theory.suboptimality(mdp, policy, H))
    assert values == pytest.approx(policy_values(MDP.from_counts(counts), policy))
    assert overestimate == pytest.approx(values - policy_values(mdp, policy))
    assert (shortfall <= 3 * theory.expected_bonus(mdp, solve(mdp).policy, b)).all()
    assert (overestimate <= 3 * theory.expected_bonus(mdp, policy, b)).all()


def test_expected_bonus_is_the_sum_over_occupancies():
    mdp, n, _ = setting(0, 7, 2)
    policy, b = np.zeros((H, S), dtype=int), theory.bonus(n, DELTA)
    assert mdp.start @ theory.expected_bonus(mdp, policy, b)[0] == pytest.approx(
        np.sum(stage_occupancy(mdp, policy) * b)
    )


def test_pevi_subtracts_the_bonus_of_the_theory():
    mdp, n, counts = setting(0, 10**5, 10**4)
    expected = (solve(mdp).q[-1] - theory.bonus(n, DELTA)[-1]).max(axis=1)
    assert pevi(counts, DELTA).values[H - 1] == pytest.approx(expected)


def test_formulas_by_hand():
    iota = np.log(8 * 10 * 2 * 5 / 0.05)
    assert theory.hoeffding_width(50, 0.05, span=2) == pytest.approx(0.2 * np.sqrt(np.log(40)))
    assert theory.log_factor(10, 2, 5, 0.05) == pytest.approx(iota)
    assert theory.bonus(np.full((5, 10, 2), 8), 0.05) == pytest.approx(5 * np.sqrt(iota) / 4)
    per_pair = np.ceil(2 * 625 * iota / 0.01)
    assert theory.offline_sample_complexity(10, 2, 5, support=7, epsilon=0.1, delta=0.05) == 7 * per_pair
    assert theory.generative_sample_complexity(10, 2, 5, epsilon=0.5) == 10_000
    corridor = MDP(np.eye(4)[[1, 2, 3, 3]][:, None], np.ones((4, 1)), start=[1, 0, 0, 0])
    assert theory.support_size(corridor, [0] * 4, 3) == 3
    assert theory.pessimism_bound(corridor, np.full((3, 4, 1), 0.1))[:, 0] == pytest.approx(
        [0.6, 0.4, 0.2, 0]
    )
    assert theory.mle_bound(corridor, [0] * 4, np.full((3, 4, 1), 0.1))[0, 0] == pytest.approx(1.8)
