import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from surefoot.policy.file.records import pack, unpack
from surefoot.regress.encoding import MAX_FLAGS, encoding_for

any_numbers = arrays(np.float64, (12, 3), elements=st.floats(width=64))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(any_numbers, any_numbers)
def test_any_numbers_give_finite_features_in_the_same_order(training, later):
    encoding = encoding_for(training, [False] * 3)
    features = encoding(later)
    assert np.isfinite(features).all()
    for place, column in enumerate(encoding.numbers):
        known = ~np.isnan(later[:, column])
        assert (np.diff(features[known, place][np.argsort(later[known, column])]) >= 0).all()


def test_scale_and_offset_do_not_matter():
    x = np.random.default_rng(0).normal(size=(500, 1))
    plain = encoding_for(x, [False])(x)
    for moved in (1e30 * x, 1e-30 * x, 1e9 + x):
        np.testing.assert_allclose(encoding_for(moved, [False])(moved), plain, atol=1e-4)


def test_an_outlier_does_not_squash_the_rest():
    x = np.append(np.arange(100.0), 1e30)[:, None]
    assert encoding_for(x, [False])(x)[:100].std() > 0.5


def test_a_blank_differs_from_every_number():
    x = np.array([[1.0], [2.0], [3.0], [np.nan]])
    assert len(np.unique(encoding_for(x, [False])(x), axis=0)) == 4


def test_every_label_stays_apart_however_many():
    x = np.append(np.arange(3.0 * MAX_FLAGS), [np.nan, -1])[:, None]
    encoding = unpack(*pack(encoding_for(x[:-1], [True])))
    assert encoding(x).shape[1] == MAX_FLAGS + 2
    assert len(np.unique(encoding(x), axis=0)) == len(x)


def test_new_labels_and_new_blanks_are_unfamiliar():
    encoding = encoding_for(np.array([[0.0, 1.0], [2.0, 5.0], [np.nan, 2.0]]), [True, False])
    later = np.array([[0, 3], [np.nan, 3], [1, 3], [7, 3], [-1, 3], [0, np.nan]])
    assert list(encoding.familiar(later)) == [True, True, False, False, False, False]
