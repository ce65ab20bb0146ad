"""The inputs of `benchmarks.scale.width`. A case takes a scale and a folder, and gives the call to time.

At scale 1 a log has 10,000 episodes, about 100,000 rows, and a model has 10,000 states.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import surefoot
from benchmarks.planning.models import arrays
from surefoot import envs, mdp, online, theory

SEED = 424_242
ROLES = "--episode id --time date --state site,grade"
COMMANDS = {
    "`surefoot demo`": "demo --episodes {n}0",
    "`surefoot fit`, text ids and dates": f"fit log.csv {ROLES} -o out.policy",
    "`surefoot fit --report`": f"fit log.csv {ROLES} -o out.policy --report out.html",
    "`surefoot fit --memory-limit`": f"fit log.csv {ROLES} -o out.policy --memory-limit 500MB",
    "`surefoot compare`": f"compare log.csv shrinkage spibb pevi {ROLES} -o out.policy",
    "`surefoot evaluate`": "evaluate log.policy log.csv",
    "`surefoot inspect`": f"inspect log.csv {ROLES}",
    "`surefoot act`": "act log.policy log.csv -o out.csv",
    "`surefoot rules`": "rules tree.policy --sql",
    "`surefoot collect`": f"collect log.csv {ROLES} -o out.policy",
    "`surefoot explore`": f"explore log.csv {ROLES} -o out.policy",
    "`surefoot improve`": "improve FrozenLake8x8-v1 --episodes {n} -o out.policy",
}
FUNCTIONS = {}


def case(name):
    return partial(FUNCTIONS.__setitem__, name)


def table(scale, states=200, clock=None, cut_after=10_000, ending=0.1, episodes=10_000):
    world = replace(envs.random_rewards(SEED, states, 5, ending), clock=clock)
    return world.draw(world.uniform, max(round(episodes * scale), 1), SEED, cut_after)


def export(scale):
    """As a database would give it: shuffled, with words and dates."""
    rows = pd.DataFrame(table(scale)).sample(frac=1, random_state=0)
    minutes = rows["episode"] * 7 + rows["step"] * 1440
    return rows[["reward", "terminal"]].assign(
        id="C" + rows["episode"].astype(str),
        date=pd.to_datetime(minutes, unit="m", metadata="2020-01-01"),
        site="site " + (rows["state"] // 10).astype(str),
        grade=rows["state"] % 10,
        action=np.array(list("ABCDE"))[rows["action"]],
    )


def measured(scale):
    """The same kind of log, seen through six noisy measurements."""
    rows, random = table(scale / 5, states=30), np.random.default_rng(SEED)
    seen = random.normal(size=(30, 6))[rows.pop("state")] + random.normal(0, 0.3, (len(rows["step"]), 6))
    return rows | {f"state_{place}": column for place, column in enumerate(seen.T)}


def write_files(scale, folder):
    rows = export(scale)
    rows.to_csv(folder / "log.csv", index=False)
    rows.to_parquet(folder / "log.parquet", index=False)
    rows.to_json(folder / "log.jsonl", orient="records", lines=True, date_format="iso")
    rows.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    surefoot.fit(read(folder / "log.parquet")).policy.save(folder / "log.policy")
    surefoot.fit(measured(0.1), "tree").policy.save(folder / "tree.policy")


read = partial(surefoot.read, episode="id", time="date", state=["site", "grade"])
for file in ("log.csv", "commas.csv", "log.parquet", "log.jsonl"):
    FUNCTIONS[f"`read`, {file}"] = lambda scale, folder, file=file: partial(read, folder / file)
FUNCTIONS["`read`, pandas"] = lambda scale, _: partial(read, export(scale))

FITS = {
    "the default": (table, {}, {}),
    "mle": (table, {}, {"method": "mle"}),
    "pevi": (table, {}, {"method": "pevi"}),
    "spibb": (table, {}, {"method": "spibb"}),
    "every estimator": (table, {"propensity": "propensity"}, {"all_estimators": True}),
    "a model for each step": (partial(table, clock=20), {}, {"stages": "separate"}),
    "cut off, γ 0.999": (partial(table, cut_after=10, ending=0.001), {}, {"gamma": 0.999}),
    "episodes of 500 steps": (partial(table, ending=0.002, episodes=200), {}, {}),
    "states grow with the log": (lambda scale: table(scale, states=round(2000 * scale)), {}, {}),
    "one trajectory": (
        lambda scale: table(0, ending=0, cut_after=round(20_000 * scale)),
        {},
        {"gamma": 0.99},
    ),
    "single decisions": (table, {"one_step": True}, {}),
    "real-valued": (measured, {}, {}),
    "real-valued, tree": (measured, {}, {"method": "tree"}),
}
for label, (make, roles, options) in FITS.items():
    FUNCTIONS[f"`fit`, {label}"] = lambda scale, _, make=make, roles=roles, options=options: partial(
        surefoot.fit, surefoot.read(make(scale), **roles), **options
    )


@case("`evaluate`, a function")
def evaluating(scale, folder):
    return partial(
        surefoot.evaluate, lambda row, step: (row["state"] + step) % 5, surefoot.read(table(scale))
    )


@case("`rank`, five tables of rules")
def ranking(scale, folder):
    return partial(
        surefoot.rank, [dict.fromkeys(range(200), a) for a in range(5)], surefoot.read(table(scale))
    )


@case("`load`, `probabilities`, `save`")
def loading(scale, folder):
    def job(rows):
        policy = surefoot.load(folder / "log.policy")
        policy.probabilities(rows)
        policy.save(folder / "out.policy")

    return partial(job, export(scale))


@case("`advise`, real-valued")
def advising(scale, folder):
    return partial(surefoot.fit(measured(0.2), holdout=0).policy.advise, measured(5 * scale))


@case("`improve`, CartPole")
def improving(scale, folder):
    return partial(surefoot.improve, "CartPole-v1", episodes=round(20 * scale))


def model(scale):
    return surefoot.MDP(*arrays("scattered", round(10_000 * scale), 4, 6, SEED))


@case("`MDP`, `solve`")
def solving(scale, folder):
    given = arrays("banded", round(10_000 * scale), 4, 6, SEED)
    return lambda: surefoot.solve(surefoot.MDP(*given), gamma=0.995)


@case("`MDP.from_log`")
def counting(scale, folder):
    return partial(surefoot.MDP.from_log, surefoot.read(table(scale)))


@case("`policy_value`, `occupancy`, `simulate`")
def following(scale, folder):
    known, policy = model(scale), np.full((round(10_000 * scale), 4), 0.25)
    return lambda: (
        mdp.policy_value(known, policy, 0.99),
        mdp.occupancy(known, policy, 0.99),
        mdp.simulate(known, policy, episodes=round(1000 * scale), horizon=50),
    )


@case("`theory`, the bounds")
def bounding(scale, folder):
    known, n = model(scale), np.full((10, round(10_000 * scale), 4), 100)

    def job():
        policy, b = (
            surefoot.solve(surefoot.MDP.from_counts(theory.offline_data(known, n))).policy,
            theory.bonus(n, 0.05),
        )
        return (
            theory.suboptimality(known, policy, 10),
            theory.mle_bound(known, policy, b),
            theory.pessimism_bound(known, b),
        )

    return job


@case("`theory`, coverage and rank")
def covering(scale, folder):
    states, random = round(100 * scale), np.random.default_rng(SEED)
    known, nu = model(0.01 * scale), np.full((states, 4), 0.25 / states)
    return lambda: (
        theory.all_policy_concentrability(known, nu, 0.9),
        theory.inherent_bellman_error(known, random.random((30, states, 4)), nu, 0.9),
        theory.bellman_rank(known, random.random((30, 5, states, 4))),
    )


@case("`plan_by_sampling`")
def sampling(scale, folder):
    size = round(100 * scale)

    def sample(states, actions, random):
        return states / size, (states + random.integers(0, 2 + actions)) % size

    simulator = online.Simulator(size, 3, sample, reward_range=(0, 1))
    return partial(online.plan_by_sampling, simulator, epsilon=2, delta=0.05, horizon=5)


@case("`bilinear_ucb`")
def eliminating(scale, folder):
    def pull(states, actions, random):
        return random.random(len(actions)) < 0.3 + 0.3 * actions, np.full(len(actions), -1)

    grid = online.Hypotheses.from_grid(
        lambda step, states, left, right: np.concatenate([left, right], axis=2),
        horizon=1,
        left=np.linspace(0, 1, 101),
        right=np.linspace(0, 1, round(100 * scale) + 1),
    )
    return partial(online.bilinear_ucb, online.Simulator(1, 2, pull), grid)
