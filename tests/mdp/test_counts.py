import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT
from surefoot.mdp.empirical import Counts, EmpiricalModel

ROWS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(-4, 4), st.integers(UNKNOWN_NEXT, 3))
)


def counts_of(rows, shape=(4, 2)):
    state, action, reward, after = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    return Counts.of(shape, state, action, 1.0 * reward, after)


@settings(derandomize=True, deadline=None)
@given(ROWS, ROWS)
def test_counts_merge_by_addition(first, second):
    merged, whole = counts_of(first) + counts_of(second), counts_of(second + first)
    for name in ("keys", "n", "reward_sum", "reward_squares"):
        assert np.array_equal(getattr(merged, name), getattr(whole, name))


@settings(derandomize=True, deadline=None)
@given(ROWS)
def test_each_pair_ends_or_goes_on(rows):
    model = EmpiricalModel.of(counts_of(rows))
    assert model.ending + model.transitions.sum(axis=1) == approx(np.ones(model.pairs))


def test_a_cut_off_row_goes_where_the_others_went():
    model = EmpiricalModel.of(
        counts_of([(0, 0, 4, TERMINATED), (0, 0, 0, 1), (0, 0, 0, UNKNOWN_NEXT), (0, 0, 0, UNKNOWN_NEXT)])
    )
    assert model.reward.tolist() == [1]
    assert model.transitions.toarray().tolist() == [[0, 0.75, 0, 0, 0]]


def test_target_variance():
    model = EmpiricalModel.of(counts_of([(0, 0, 1, 1), (0, 0, 3, 2), (0, 0, 2, TERMINATED)]))
    assert model.target_variance(np.array([0, 4.0, -2, 0, 0]), 0.5) == approx([np.var([3, 2, 2])])


def test_memory_follows_the_transitions_seen():
    model = EmpiricalModel.of(counts_of([(999_999, 999, 1, 0), (0, 0, 0, TERMINATED)], (1_000_000, 1000)))
    assert (model.pairs, model.transitions.nnz) == (2, 1)
