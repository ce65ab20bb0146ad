"""How often reading refuses true propensities, and how often false ones.

python -m benchmarks.checks.propensities [--seeds 500]
"""

import argparse

import numpy as np

import surefoot
from benchmarks.common import markdown


def chosen(rng, n, actions, sharpness=1.0, closed=False, hidden=False):
    """A table, and every action's true probability on each row. `closed` rules one out by the state."""
    x = rng.normal(size=(n, 3))
    scores = sharpness * (x + hidden * rng.normal(size=x.shape)) @ rng.normal(size=(3, actions)) / 2
    odds = np.exp(scores + sharpness * np.linspace(0, 0.8, actions))
    if closed:
        odds[np.arange(n), (x[:, 0] > 0) * 1 + (x[:, 1] > 0)] = 0
    chances = odds / odds.sum(axis=1, keepdims=True)
    action = (chances.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1).clip(max=actions - 1)
    table = {f"x{c}": column for c, column in enumerate(x.T)}
    return table | {"action": np.array(list("ABCDEFGHIJ"))[action], "reward": rng.random(n)}, chances, action


def written(actions, slip=lambda p, chances, rng: p, **options):
    def make(rng, n):
        table, chances, action = chosen(rng, n, actions, **options)
        return table | {"p": np.clip(slip(chances[np.arange(n), action], chances, rng), 1e-9, 1)}

    return make


def two_decimals(p, *_):
    return np.maximum(p.round(2), 0.01)


def rescaled(power):
    """Another model's probabilities, which are more or less sure than the true ones."""
    return lambda p, chances, _: p**power / (chances**power).sum(axis=1)


TRUE = {
    "two actions": written(2),
    "two actions, some tiny": written(2, sharpness=4),
    "five actions, rounded": written(5, two_decimals, sharpness=2),
    "ten actions, hidden causes": written(10, hidden=True),
    "one of three actions closed": written(3, closed=True),
    "a third, as 0.33": written(3, two_decimals, sharpness=0),
}
FALSE = {
    "P(treated) on every row": written(2, lambda p, chances, _: chances[:, 1]),
    "P(first action), of four": written(4, lambda p, chances, _: chances[:, 0]),
    "the complement, two actions": written(2, lambda p, *_: 1 - p),
    "the complement, four actions": written(4, lambda p, *_: 1 - p),
    "odds, six actions": written(6, lambda p, *_: p / (1 - p), sharpness=0.4),
    "scaled weights": written(3, lambda p, *_: p.min() / p),
    "0.5, though not even": written(2, lambda p, *_: 0 * p + 0.5),
    "0.5, for three even actions": written(3, lambda p, *_: 0 * p + 0.5, sharpness=0),
    "too sure, two actions": written(2, rescaled(2)),
    "too unsure, four actions": written(4, rescaled(0.5)),
}


def complaint(table):
    try:
        surefoot.read(table, state=["x0", "x1", "x2"], one_step=True, propensity="p")
    except surefoot.SurefootError as error:
        return str(error)
    return None


def refused(make, n, seeds):
    return sum(complaint(make(np.random.default_rng([seed, n]), n)) is not None for seed in seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--first", type=int, default=100_000)
    given = parser.parse_args()
    markdown(
        {"propensities": name}
        | {
            f"{n:,} rows": f"{refused(make, n, range(given.first, given.first + count))} of {count}"
            for n, share in ((200, 1), (2000, 2), (50_000, 50))
            for count in [max(seeds // share, 5)]
        }
        for kinds, seeds in ((TRUE, given.seeds), (FALSE, given.seeds // 10))
        for name, make in kinds.items()
    )
