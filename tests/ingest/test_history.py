"""`history`: the same past in reading and in acting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot import SurefootError
from surefoot.ingest.inference_rows import UnknownLabelWarning, read_rows

ROLES = {"episode": "who", "time": "week", "state": ["x", "plan"]}


def visits(seed=0, people=40, longest=5, actions=("call", "wait")):
    """Changing the action pays 1, so the best policy must remember the last one."""
    random = np.random.default_rng(seed)
    lengths = np.append(longest, random.integers(1, longest + 1, people - 1))
    week = np.concatenate([np.arange(1, length + 1) for length in lengths])
    table = pd.DataFrame({"who": np.repeat(np.arange(people), lengths), "week": week})
    table["x"] = np.where(random.random(len(week)) < 0.1, np.nan, random.normal(size=len(week)))
    table["plan"], table["action"] = (random.choice(kinds, len(week)) for kinds in (["a", "b"], actions))
    changed = (table.action != table.action.shift()) & (week > 1)
    return table.assign(reward=changed + random.normal(0, 0.3, len(week)))


def rebuilt(log, table):
    rows = read_rows(table, log.states.columns, log.roles, steps=False)
    return rows.states.values[rows.state]


def test_the_past_is_what_pandas_shifts():
    table = visits(actions=(0.5, 2, 7))
    log = surefoot.read(table.sample(frac=1, random_state=0), **ROLES, history=2)
    assert log.roles.state == ("x", "plan") and len(log.states.columns) == 10
    for lag in (1, 2):
        for name in ("x", "action", "reward"):
            found = log.states.values[log.state, log.states.names.index(f"{name}[-{lag}]")]
            np.testing.assert_array_equal(found, table.groupby("who")[name].shift(lag))
    goes_on = np.flatnonzero(log.next_state >= 0)
    assert (log.next_state[goes_on] == log.state[goes_on + 1]).all() and len(goes_on) == log.rows - 40


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.integers(0, 99),
    st.integers(1, 3),
    st.sampled_from([("call", "wait"), (0, 1), (False, True), (0.5, 2.0, 7.0)]),
    st.booleans(),
)
def test_acting_rebuilds_the_states_of_reading(seed, history, actions, dated):
    table = visits(seed, actions=actions)
    if dated:
        table["week"] = np.datetime64("2024-01-01") + 7 * table.week.to_numpy()
    log = surefoot.read(table, **ROLES, history=history, last_row="ended")
    latest = table.who != table.who.shift(-1)
    table = table.assign(action=table.action.astype(object).mask(latest), reward=table.reward.mask(latest))
    order = np.random.default_rng(seed).permutation(len(table))
    np.testing.assert_array_equal(rebuilt(log, table.iloc[order]), log.states.values[log.state[order]])


def test_other_layouts_give_the_same_past():
    table = visits()
    usual = surefoot.read(table, **ROLES, history=1)
    expected = usual.states.values[usual.state]
    run = table.assign(terminal=table.who != table.who.shift(-1)).drop(columns=["who", "week"])
    log = surefoot.read(run, state=["x", "plan"], one_trajectory=True, history=1)
    np.testing.assert_array_equal(rebuilt(log, run), expected)
    closing = table.groupby("who").tail(1).assign(week=lambda t: t.week + 1, action=None)
    late = pd.concat([table, closing]).sort_values(["who", "week"])
    late["reward"] = late.groupby("who").reward.shift()
    log = surefoot.read(late, **ROLES, reward_on_next_row=True, history=1, last_row="cut-off")
    np.testing.assert_array_equal(log.states.values[log.state], expected)
    np.testing.assert_array_equal(rebuilt(log, late)[late.action.notna()], expected)
    np.testing.assert_array_equal(
        rebuilt(log, late)[late.action.isna()], log.states.values[log.next_state[log.offsets[1:] - 1]]
    )


@pytest.mark.parametrize("kind", ["running-total", "outcome"])
def test_totals_become_the_same_own_rewards(kind):
    table = visits()
    table["reward"] = table.groupby("who").reward.transform("cumsum" if kind == "running-total" else "sum")
    log = surefoot.read(table, **ROLES, history=2, reward_is=kind)
    np.testing.assert_allclose(rebuilt(log, table), log.states.values[log.state])


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "visits.policy"
    surefoot.fit(surefoot.read(visits(people=300), **ROLES, history=1), holdout=0).policy.save(path)
    return surefoot.load(path)


def test_a_saved_policy_goes_by_the_last_action(policy, tmp_path):
    table = visits(1)
    later = (table.week > 1).to_numpy()
    advice = np.array(policy.act(table))
    assert (advice != table.action.shift())[later].mean() > 0.95
    table.iloc[::-1].to_csv(tmp_path / "rows.csv", index=False)
    surefoot.act(policy, tmp_path / "rows.csv", tmp_path / "advice.csv")
    assert pd.read_csv(tmp_path / "advice.csv").recommended_action.tolist() == advice[::-1].tolist()
    past = table.groupby("who")[["x", "plan", "action", "reward"]].shift().add_suffix("[-1]")
    assert list(policy.act(table[["week", "x", "plan"]].join(past))) == advice.tolist()


def test_only_the_latest_row_must_have_its_past(policy):
    rows = visits().query("who == 0")
    assert list(policy.act(rows.head(1)[["week", "x", "plan"]])) == list(policy.act(rows))[:1]
    with pytest.warns(UnknownLabelWarning, match='week "4" is a step whose earlier rows are not'):
        assert policy.act(rows.tail(2))[-1] == policy.act(rows)[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.tail(1), 'week "5" is a step whose earlier rows are not in the table'),
        (lambda rows: rows.query("week != 4"), 'week "5" is a step whose earlier rows'),
        (lambda rows: rows.drop(columns="reward"), 'looks back one step.*no column "reward"'),
        (lambda rows: rows[["x", "plan"]], 'no column "who" or "week"'),
        (lambda rows: rows.assign(action=rows.action.mask(rows.week == 2)), "row 1: action is blank"),
        (lambda rows: rows.assign(reward=rows.reward.mask(rows.week == 2)), "row 1: reward is blank"),
    ],
)
def test_a_past_that_cannot_be_rebuilt_is_an_error(policy, change, message):
    with pytest.raises(SurefootError, match=message):
        policy.act(change(visits().query("who == 0")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": -1}, "history must be a whole number"),
        ({"history": 1, "one_step": True}, "needs episodes of several rows"),
        ({"history": 1, "state": ["x", "x[-1]"]}, r'a second column "x\[-1\]"'),
    ],
)
def test_history_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(SurefootError, match=message):
        surefoot.read(visits().assign(**{"x[-1]": 0.5}), **(ROLES | options))
