"""Are the verdicts right, and are they sharp? Whole fits with default settings, against the truth.

python -m benchmarks.verdicts.sharpness [--runs 100] [--first 1000] [--unseen] [KIND ...]
"""

import argparse
import time
from functools import cache

import numpy as np

import surefoot
from benchmarks.common import markdown
from benchmarks.verdicts.worlds import DESIGNED_ON

PRACTICE_EPISODES = 1_000_000


@cache
def practice_value(world):
    return world.value(None, PRACTICE_EPISODES // (1 if world.clock == 1 else 4), 0)


def run(world, episodes, seed):
    """The gain is simulated with the luck of today's practice, so most of the simulation's noise cancels."""
    log, start = world.log(episodes, np.random.default_rng([seed, episodes])), time.process_time()
    result = surefoot.fit(log, gamma=world.gamma, seed=seed)
    seconds, many = time.process_time() - start, int(np.clip(15 * episodes, 4000, 300_000))
    gain = world.value(world.following(result.policy), many, seed) - world.value(None, many, seed)
    return result, practice_value(world), gain, seconds


def summary(runs):
    """`runs` holds each result, the true value of practice, the true gain and the seconds that it took."""
    shown = [(result.judgement, logged + gain, gain) for result, logged, gain, _ in runs if result.judgement]
    claimed = np.array([result.verdict in ("certified", "likely") for result, *_ in runs])
    gains = np.array([gain for _, _, gain, _ in runs])
    row = {"runs": len(runs), "no figure": len(runs) - len(shown), "true gain": f"{gains.mean():.3g}"}
    for place, name in enumerate(("value", "gain"), 1):
        truth = np.array([each[place] for each in shown])
        estimate, low, high = np.array([[*vars(getattr(each[0], name)).values()] for each in shown]).T
        error = np.sqrt(np.mean((estimate - truth) ** 2))
        row |= {
            f"{name} covered": f"{np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)):.0%}",
            f"{name} error": f"{error:.2g}",
            f"{name} half-width / error": f"{np.mean(high - low) / 2 / error:.1f}",
        }
    return row | {
        "gain bias / error": f"{np.mean(estimate - truth) / error:+.1f}",
        "gain / error": f"{gains.mean() / error:.1f}",
        "claimed": f"{claimed.mean():.0%}",
        "false claims": f"{np.mean(claimed & (gains <= 1e-9)):.0%}",
        "CPU s": f"{np.median([seconds for *_, seconds in runs]):.1f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="the first letters of their names")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--most", type=int, default=10**9, help="leave out logs of more episodes")
    parser.add_argument(
        "--unseen", action="store_true", help="the worlds written after the design was frozen"
    )
    given, kinds = parser.parse_args(), DESIGNED_ON
    if given.unseen:
        from benchmarks.verdicts.unseen_worlds import UNSEEN as kinds

    def rows():
        for name, (make, sizes) in kinds.items():
            for episodes in sizes if name.startswith(tuple(given.kinds) or "") else ():
                world, runs = make(), given.runs if episodes < 20_000 else given.runs // 4
                if episodes <= given.most:
                    found = summary([run(world, episodes, given.first + number) for number in range(runs)])
                    yield {"world": name, "episodes": f"{episodes:,}"} | found

    markdown(rows())


if __name__ == "__main__":
    main()
