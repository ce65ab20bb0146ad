import numpy as np
import pytest

import surefoot
from surefoot import SurefootError, envs
from tests.tables import bandit

WORLD = envs.random_rewards(0, states=4, gamma=0.9)
TABLE = WORLD.draw(WORLD.uniform, 600, 0)
BEST = WORLD.optimal_q.argmax(axis=1)


@pytest.fixture(scope="module")
def fitted():
    return surefoot.fit(TABLE, gamma=0.9, holdout=0.5)


def judged_on(policy, table):
    return surefoot.evaluate(policy, table).to_dict()["judged_on"]


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in TABLE}


def test_every_form_of_a_rule_gives_the_same_value(tmp_path):
    (tmp_path / "rules.csv").write_text("state,action\n" + "".join(f"{s},{a}\n" for s, a in enumerate(BEST)))
    forms = [
        dict(enumerate(BEST)),
        {"state": [0, 1, 2, 3], "action": BEST},
        tmp_path / "rules.csv",
        lambda row: BEST[row["state"]],
        lambda row: {BEST[row["state"]]: 1.0},
        lambda row, step: np.eye(3)[BEST[row["state"]]],
    ]
    values = [surefoot.evaluate(form, TABLE, gamma=0.9).judgement.value.estimate for form in forms]
    values.append(
        surefoot.evaluate(
            lambda rows: BEST[rows["state"]], TABLE, gamma=0.9, batch=True
        ).judgement.value.estimate
    )
    assert values == pytest.approx([values[0]] * 7)
    assert values[0] == pytest.approx(WORLD.optimum, rel=0.1)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda row: "sell", "answered 'sell' for state=0, but the log's actions are 0, 1, 2"),
        (lambda row: [0.5, 0.1, 0.1], "not 3 probabilities that sum to 1"),
        ({0: 1}, "no action for state="),
    ],
)
def test_a_bad_rule_is_explained(rule, message):
    with pytest.raises(SurefootError, match=message):
        surefoot.evaluate(rule, TABLE)


def test_a_ranking_shares_delta(fitted):
    worst = dict(enumerate(WORLD.optimal_q.argmin(axis=1)))
    ranking = surefoot.rank({"worst": worst, "ours": fitted.policy}, TABLE)
    assert list(ranking.evaluations) == ["ours", "worst"]
    halved = surefoot.evaluate(fitted.policy, TABLE, delta=0.025).judgement
    assert (ranking.evaluations["ours"].judgement.value, halved.episodes) == (halved.value, 300)
    assert ranking.evaluations["worst"].judgement.episodes == 300
    assert repr(ranking).index("ours") < repr(ranking).index("worst")


def test_training_episodes_are_left_out_whatever_their_order_or_ids(fitted):
    shuffled = {name: np.random.default_rng(0).permutation(column) for name, column in TABLE.items()}
    fresh = WORLD.draw(WORLD.uniform, 400, 1)
    renumbered = TABLE | {"episode": 5000 - TABLE["episode"]}
    assert (judged_on(fitted.policy, shuffled), judged_on(fitted.policy, renumbered)) == (300, 0)
    assert judged_on(fitted.policy, joined(TABLE, fresh | {"episode": fresh["episode"] + 600})) == 700
    assert judged_on(fitted.policy, joined(renumbered, fresh)) == 0


def test_a_training_episode_is_recognised_after_it_grew():
    early = {name: column[TABLE["step"] < 3] for name, column in TABLE.items()}
    assert judged_on(surefoot.fit(early, gamma=0.9, holdout=0.5).policy, TABLE) == 300


@pytest.mark.parametrize("edit", [lambda reward: 100 * reward, lambda reward: reward - 0.01])
def test_training_episodes_are_recognised_after_their_rewards_were_edited(edit, fitted):
    assert judged_on(fitted.policy, TABLE | {"reward": edit(TABLE["reward"])}) == 300
    wins = np.random.default_rng(0).integers(0, 2, 1000)
    policy = surefoot.fit(bandit(list("AB") * 500, wins), holdout=0.5).policy
    assert judged_on(policy, bandit(list("AB") * 500, edit(wins))) == 500


def test_a_training_episode_is_recognised_after_a_cell_was_corrected(fitted):
    corrected = np.where(TABLE["episode"] < 40, (TABLE["state"] + 1) % 4, TABLE["state"])
    assert 295 <= judged_on(fitted.policy, TABLE | {"state": corrected}) <= 400


def test_training_rows_with_no_ids_are_recognised_after_they_shift():
    def noise(seed):
        random = np.random.default_rng(seed)
        sizes = {"state": 40, "action": 4, "reward": 2}
        return {name: random.integers(0, size, 10_000) for name, size in sizes.items()}

    table = noise(0)
    policy = surefoot.fit(surefoot.read(table, one_step=True), "mle", holdout=0.5).policy
    rows = np.arange(10_000)
    for kept in (rows[1:], np.delete(rows, 2000), np.random.default_rng(0).permutation(rows)[5:]):
        assert judged_on(policy, {name: column[kept] for name, column in table.items()}) == 0
    assert [judged_on(policy, noise(seed)) for seed in range(1, 4)] == [10_000] * 3


def test_a_fresh_log_with_the_same_ids_is_used_whole(fitted):
    assert judged_on(fitted.policy, WORLD.draw(WORLD.uniform, 600, 1)) == 600
    first, second = (
        bandit(list("AB") * 500, np.random.default_rng(seed).integers(0, 2, 1000)) for seed in (0, 1)
    )
    policy = surefoot.fit(first, holdout=0.5).policy
    assert (judged_on(policy, first), judged_on(policy, second)) == (500, 1000)


def test_a_policy_that_learned_from_everything_is_judged_as_fit_judged_it(tmp_path):
    result = surefoot.fit(TABLE, gamma=0.9)
    result.policy.save(tmp_path / "saved")
    again = surefoot.evaluate(tmp_path / "saved", TABLE)
    assert again.judgement.judged_by == "cross-fitting"
    assert (again.judgement.value, again.judgement.gain) == (result.judgement.value, result.judgement.gain)


def test_no_figure_is_given_where_the_recipe_would_learn_another_policy():
    policy = surefoot.fit(TABLE, "mle", gamma=0.9).policy
    policy = policy.with_metadata(recipe=policy.metadata.recipe | {"method": "spibb", "min_count": 10_000})
    claims = surefoot.evaluate(
        policy, {name: column[TABLE["episode"] < 400] for name, column in TABLE.items()}
    ).to_dict()
    assert (claims["policy"], claims["gain"], claims["verdict"]) == (None, None, "unproven")
    assert "trained the policy" in claims["why_no_estimate"]


def test_a_log_without_the_policys_actions_gives_no_figure(fitted):
    without = WORLD.draw(np.eye(3)[(BEST + 1) % 3], 200, 5)
    result = surefoot.evaluate(fitted.policy, without, fresh=True)
    assert result.judgement is None and "hardly ever shows" in result.why_no_estimate


@pytest.mark.parametrize(
    "option",
    [{"gamma": 0}, {"gamma": 1.5}, {"horizon": 2.5}, {"holdout": 1}, {"delta": 0}, {"seed": -1},
     {"method": "cql"}, {"reward_range": (1, 0)}, {"start": 0}],
)  # fmt: skip
def test_a_bad_setting_is_named(option):
    with pytest.raises(SurefootError, match=next(iter(option))):
        surefoot.fit(TABLE, **option)


def test_the_demo_claims_what_is_true():
    shown = surefoot.demo(12_000, seed=1)
    claims = shown.to_dict()
    assert claims["verdict"] == "certified"
    assert claims["truth"]["logged"] < claims["policy"]["guarantee"] < claims["truth"]["policy"]
    assert len(repr(shown).splitlines()) <= 40
