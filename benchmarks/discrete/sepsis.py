"""ICU-Sepsis: true survival of each learner's policy, and what default settings claim for ours.

python -m benchmarks.discrete.sepsis quality|claims [--seeds N] [--first SEED]
"""

import argparse
from collections import Counter

import numpy as np

import surefoot
from benchmarks.common import logged, markdown, table_of
from surefoot.envs import icu_sepsis

LEARNERS = {
    "default": {},
    "plug-in": {"method": "mle"},
    "PEVI": {"method": "pevi"},
    "PEVI, Bernstein": {"method": "pevi", "bonus": "bernstein"},
    "SPIBB, 10": {"method": "spibb"},
    "SPIBB, 20": {"method": "spibb", "min_count": 20},
}


def quality(world, clinicians, seeds):
    for episodes in (10_000, 100_000):
        values = {name: [] for name in LEARNERS}
        for seed in seeds:
            log = logged(world, clinicians, episodes, seed)
            for name, options in LEARNERS.items():
                values[name].append(
                    world.value(table_of(surefoot.fit(log, holdout=0, **options).policy, world))
                )
        means = {
            name: f"{np.mean(v):.4f} ± {np.std(v, ddof=1) / len(v) ** 0.5:.4f}" for name, v in values.items()
        }
        yield {"episodes": f"{episodes:,}", **means}


def claims(world, clinicians, seeds):
    for episodes in (10_000, 100_000):
        fits = [surefoot.fit(logged(world, clinicians, episodes, seed), seed=seed) for seed in seeds]
        truth = np.array([world.value(table_of(fit.policy, world)) for fit in fits])
        said = {
            key: np.array([fit.to_dict()["policy"][key] for fit in fits], float)
            for key in ("estimate", "low", "high", "guarantee")
        }
        verdicts = Counter(fit.verdict for fit in fits)
        yield {
            "episodes": f"{episodes:,}",
            "truth": f"{truth.mean():.4f}",
            **{key: f"{said[key].mean():.4f}" for key in ("estimate", "low", "high")},
            "covered": int(((said["low"] <= truth) & (truth <= said["high"])).sum()),
            "error": f"{np.sqrt(np.mean((said['estimate'] - truth) ** 2)):.4f}",
            "guarantee over truth": int((said["guarantee"] > truth).sum()),
            "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["quality", "claims"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=300_000)
    given = parser.parse_args()
    table = {"quality": quality, "claims": claims}[given.table]
    markdown(table(*icu_sepsis(), range(given.first, given.first + given.seeds)))
