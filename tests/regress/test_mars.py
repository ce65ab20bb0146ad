import numpy as np
import pytest

from surefoot.regress.mars import AdaptiveBasis, Dictionary, standardised


def dictionary(x, label=None):
    terms = sum(map(Dictionary.of_numbers, x), Dictionary())
    return terms if label is None else terms + Dictionary.of_labels(label)


@pytest.mark.parametrize(
    "truth",
    [
        lambda x, _: x[0] * x[1],
        lambda x, _: np.abs(x[2]) + 2 * (x[3] > 0),
        lambda x, _: 2 * np.tanh(x.sum(axis=0)),
        lambda x, label: np.cos(label) + x[0],
    ],
)
def test_new_rows_are_predicted(truth):
    random = np.random.default_rng(0)
    x, label = random.normal(size=(6, 4000)), random.integers(40, size=4000)
    mean, train = truth(x, label), np.arange(4000) < 3000
    target = np.float32(random.normal(mean, 0.5))[None]
    fitted = AdaptiveBasis(dictionary(x, label), train).grown(target).fitted(target * train)[0]
    assert (fitted - mean)[~train].var() < 0.04 * mean.var()


def test_noise_is_left_alone():
    """With nothing fitted, not even rounding may carry the target into a term."""
    *x, noise = np.random.default_rng(0).normal(size=(7, 3000))
    target = np.float32(noise)[None]
    basis = AdaptiveBasis(dictionary(x), np.ones(3000, bool), all_linear=False).grown(target)
    assert basis.residuals(target).var() > 0.99 * noise.var()


def test_balanced_weights_reproduce_the_sums_of_all_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(3, 1000))
    rows = random.random(1000) < 0.4 + 0.3 * np.tanh(x[0])
    weights = AdaptiveBasis(dictionary(x), rows).balanced(np.ones(1000))
    assert not weights[~rows].any()
    np.testing.assert_allclose([weights.sum(), *x @ weights], [1000, *x.sum(axis=1)], atol=0.1)


def test_any_scale_is_tamed():
    values = standardised(np.array([-1e308, 1e308, *np.arange(100.0)]))
    assert np.isfinite(values).all() and values.argmax() == 1 and values.std() == pytest.approx(1, rel=1e-4)
