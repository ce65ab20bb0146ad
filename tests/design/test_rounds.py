"""Episodes gathered to a plan leave the baseline and the guarantee honest."""

from dataclasses import replace

import numpy as np
import pytest

import surefoot
from benchmarks.collect import joined
from benchmarks.common import table_of
from surefoot.data.splitting import Holdout
from surefoot.envs import random_rewards
from surefoot.envs.catalog import subscribers

WORLD, HABIT = subscribers()
BEST, WORST = (np.eye(3)[pick(WORLD.optimal_q, axis=1)] for pick in (np.argmax, np.argmin))


def rounds(*parts, world=WORLD, seed=0):
    return joined(
        [(label, world.draw(policy, size, [seed, n])) for n, (label, policy, size) in enumerate(parts)]
    )


def test_the_baseline_is_todays_practice_and_not_the_mixture():
    table = rounds(("", HABIT, 800), ("explore-1", WORST, 3000), ("usual-1", HABIT, 800))
    usual = table["surefoot_arm"] != "explore-1"
    marked = surefoot.evaluate(dict(enumerate(BEST.argmax(axis=1).tolist())), table)
    assert marked.logged.estimate == pytest.approx(table["reward"][usual].sum() / 1600)
    assert marked.judgement.episodes == 3800
    assert surefoot.fit(table | {"surefoot_arm": 0 * table["step"]}).logged.high < marked.logged.low


def test_a_bad_exploring_policy_cannot_make_a_plain_one_look_good():
    """The rule is today's practice itself. Against the mixture it is certified, which is false."""
    practice = np.eye(3)[np.zeros(6, dtype=int)]
    table, rule = (
        rounds(("", practice, 500), ("explore", WORST, 4000), ("usual", practice, 4000)),
        lambda row: 0,
    )
    assert surefoot.evaluate(rule, table).verdict == "unproven"
    assert surefoot.evaluate(rule, table | {"surefoot_arm": 0 * table["step"]}).verdict != "unproven"


@pytest.mark.parametrize(
    ("last", "size", "judges"), [("trial-2", 900, 950), ("explore-2", 900, 625), ("explore-2", 100, 150)]
)
def test_only_the_last_round_judges(last, size, judges):
    log = surefoot.read(
        rounds((last, BEST, size), ("", HABIT, 200), ("trial-1", BEST, 100), ("usual-2", HABIT, 50))
    )
    [(_, held, _)], [(_, none, _)] = (Holdout(share, 0).splits(log) for share in (0.5, 0))
    assert (held.episodes, none.episodes) == (judges, 0)
    assert held.last_round.all() and held.rounds == log.rounds


@pytest.mark.parametrize("propensity", [None, "propensity"])
def test_a_new_logger_trips_no_check(propensity):
    stepwise = np.array([BEST] * 3 + [np.eye(3)[np.zeros(6, dtype=int)]])
    for seed, policy in enumerate([BEST, stepwise, BEST]):
        table = rounds(("", HABIT, 500), ("trial-1", policy, 3000), ("usual-1", HABIT, 3000), seed=seed)
        result = surefoot.fit(surefoot.read(table, propensity=propensity))
        assert not any(check.failed for check in result.checks.values())
        assert not any("disagree" in warning for warning in result.warnings)


def test_single_decisions_with_two_loggers_keep_their_model():
    world = random_rewards(0, ending=1.0)
    table = rounds(
        ("", world.uniform, 500), ("trial-1", np.eye(3)[world.optimal_q.argmax(axis=1)], 500), world=world
    )
    assert surefoot.fit(surefoot.read(table, propensity="propensity")).case.context.broken == "nothing"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": np.array([0.2, 0.1, 0, 0.6, 0.1, 0])}, "began in better"),
        ({"reward": WORLD.reward * 1.2}, "changed in the last"),
    ],
)
def test_a_round_in_an_easier_world_proves_nothing(change, message):
    table = joined(
        [("", WORLD.draw(HABIT, 6000, 0)), ("trial-1", replace(WORLD, **change).draw(HABIT, 1500, 1))]
    )
    result = surefoot.fit(table)
    assert result.verdict == "unproven"
    assert message in result.checks["drift"].message


def test_the_guarantee_holds_after_a_plan_where_no_action_matters():
    world = random_rewards(0, states=4, ending=0.4)
    world = replace(
        world, **{name: getattr(world, name)[:, [0] * 3] for name in ("chance", "successor", "reward")}
    )
    truth, failures = world.value(world.uniform), 0
    for seed in range(40):
        old = world.draw(world.uniform, 100, seed)
        learned = table_of(surefoot.fit(old, holdout=0).policy, world)
        result = surefoot.fit(joined([("", old), ("trial-1", world.draw(learned, 400, [seed, 1]))]))
        failures += result.verdict == "certified" or (result.judgement.guarantee.value or 0) > truth
    assert failures <= 3


def test_flags_and_a_named_column():
    table = rounds(("", HABIT, 20), ("explore-1", BEST, 10))
    expected = surefoot.read(table).arm
    flags = table.pop("surefoot_arm") != ""
    for column in flags, 1 * flags, np.where(flags, "yes", "no"), np.where(flags, 1, np.nan):
        assert (surefoot.read(table | {"new": column}, gathered="new").arm == expected).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["", "", "triall", "triall"], r'row 2: surefoot_arm "triall" is not blank, a flag, or a label'),
        (["", "", "trial-1", "usual-1"], "row 3.*differs from the episode's first row"),
        (["trial-1"] * 4, "Add usual episodes"),
        ([0, 0, 2, 2], "is not 0 or 1"),
    ],
)
def test_bad_marks(labels, message):
    rows = {
        "episode": [0, 0, 1, 1],
        "state": [0] * 4,
        "action": [0, 1] * 2,
        "reward": [1] * 4,
        "surefoot_arm": labels,
    }
    with pytest.raises(surefoot.SurefootError, match=message):
        surefoot.read({name: np.array(column) for name, column in rows.items()})
