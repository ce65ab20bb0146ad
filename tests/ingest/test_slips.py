"""An ordinary mistake in a table is handled, or refused with the option that settles it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from benchmarks.checks import slip_tables as tables
from surefoot import SurefootError, read
from surefoot.data.partitioned import PartitionedLog
from surefoot.data.state_kind import needs_features
from surefoot.partition import store


def made(make, seed=0):
    return make(np.random.default_rng(seed))


def codes(log):
    return {note.code for note in log.notes} - {"last-row", "table-order"}


@pytest.mark.parametrize("form", tables.COPIES)
def test_copies_stay_together_or_withdraw_the_claim(form):
    """Case 37."""
    table, options = made(tables.COPIES[form])
    log = read(table, **options)
    assert any(note.withdraws_claim for note in log.notes) or (
        log.shared_ids and len(set(log.split_key)) < 0.85 * log.episodes
    )
    trusted = read(table, **options, accept="copies", ignore="ref")
    assert not trusted.shared_ids and not codes(trusted)


@pytest.mark.parametrize("how", [tables.joined, tables.overlapped])
@pytest.mark.parametrize("kinds", [("real", "binary"), ("few", "real")])
def test_every_copy_is_in_its_originals_group(how, kinds):
    table, options = made(tables.changed(tables.decisions, how, state=kinds[0], reward=kinds[1]))
    rows = table.assign(key=read(table, **options).split_key)
    assert (rows.groupby(list(table)).key.nunique() == 1).all()


@pytest.mark.parametrize("form", tables.REPEATED_STEPS)
def test_rows_repeated_within_an_episode_are_refused(form):
    table, options = made(tables.REPEATED_STEPS[form])
    with pytest.raises(SurefootError, match="repeated within their episodes"):
        read(table, **options)
    assert read(table, **options, accept="copies").rows == len(table)


@pytest.mark.parametrize("form", tables.WRONG_ORDER)
def test_an_order_that_an_unnamed_date_belies_is_refused(form):
    """Case 38."""
    table, options = made(tables.WRONG_ORDER[form])
    [column] = [name for name in table if "seen" in name]
    with pytest.raises(SurefootError, match=f'time="{column}".*ignore="{column}"'):
        read(table, **options)
    assert (
        read(table, **options, ignore=column).rows
        == read(table, **options, time=column, last_row="ended").rows
    )


def test_newest_first_names_the_date_before_the_terminal_flag_puzzles():
    table, options = made(tables.WRONG_ORDER["newest first, typed"])
    with pytest.raises(SurefootError, match="seen says that they are then newest first"):
        read(table.assign(terminal=tables.steps_of(table) == 0), **options)


def test_a_countdown_or_a_date_in_order_is_no_slip():
    table, options = made(tables.changed(tables.episodes, tables.with_column("seen", tables.dates())))
    left = table.groupby("episode").cumcount(ascending=False)
    assert not codes(read(table.assign(stock=left), **options))
    assert not codes(read(table.drop(columns="seen").assign(days_left=left), **options))


@pytest.mark.parametrize("form", tables.TRENDS)
def test_a_date_that_practice_moves_with_is_found(form):
    """Case 39."""
    table, options = made(tables.TRENDS[form])
    log = read(table, **options)
    assert log.roles.date == table.columns[-1] and (np.diff(log.start_time) >= 0).all()
    early, late = np.array_split(log.action, 2)
    assert late.mean() - early.mean() > 0.2
    assert read(table, **options, ignore=log.roles.date).start_time is None


def test_a_trend_is_not_taken_for_a_gain():
    table, options = made(tables.TRENDS["typed date"])
    result = surefoot.fit(read(table, **options)).to_dict()
    assert result["verdict"] == "unproven" and result["roles"]["date"] == "sent"


def test_a_time_taken_is_no_date():
    table, options = made(tables.decisions)
    assert not codes(read(table.assign(time_on_site=table.action + table.x, visit=table.action), **options))


@pytest.mark.parametrize("form", tables.SHARED_IDS)
def test_an_unnamed_id_makes_groups(form):
    """Case 40."""
    table, options = made(tables.SHARED_IDS[form])
    log = read(table, **options)
    assert log.shared_ids and len(set(log.split_key)) <= 760
    assert (pd.Series(log.action).groupby(log.split_key).nunique() == 1).all()


def test_a_column_that_follows_from_the_outcome_is_no_id():
    table, options = made(lambda rng: tables.decisions(rng, n=3000))
    table = table.assign(reward=table.reward + 3 * table.action)
    assert not read(table.assign(points=(10 * table.reward).round()), **options).shared_ids


@pytest.mark.parametrize("form", tables.TOTALS)
def test_a_total_is_refused_as_a_reward(form):
    """Case 41."""
    table, options = made(tables.TOTALS[form])
    kind = "outcome" if "outcome" in form else "remaining-total" if "come" in form else "running-total"
    with pytest.raises(SurefootError, match=f'reward_is="{kind}"'):
        read(table, **options)
    assert read(table, **options, reward_is="per-row").reward.tolist() == table.reward.tolist()


@pytest.mark.parametrize(
    ("kind", "column", "options", "own"),
    [
        ("running-total", [1, 3, 2, 5, 5], {}, [1, 2, -1, 5, 0]),
        ("running-total", [None, 3, None, 5, 6], {"missing_reward": "zero"}, [0, 3, 0, 5, 1]),
        ("running-total", [10, 13, 14, None, 6], {"reward_on_next_row": True}, [3, 1, 6]),
        ("remaining-total", [2, 1, -1, 5, 0], {}, [1, 2, -1, 5, 0]),
        ("outcome", [2, 2, None, 5, 5], {}, [0, 0, 2, 0, 5]),
    ],
)
def test_a_declared_total_gives_each_rows_reward(kind, column, options, own):
    table = {"episode": [1, 1, 1, 2, 2], "state": [0] * 5, "action": [0] * 5, "reward": column}
    assert read(table, reward_is=kind, **options).reward.tolist() == own


def test_a_reward_that_the_state_accounts_for_is_no_total():
    table, _ = made(tables.episodes)
    wear = table.assign(x=table.reward.abs()).groupby("episode").x.cumsum()
    assert not codes(read(table.assign(state=wear, reward=-(wear**2))))
    assert not codes(read(table.assign(state=table.episode % 5, reward=table.episode % 5 * 9.5)))


def test_a_column_named_time_is_said_to_be_the_clock():
    """Case 43."""
    table, options = made(lambda rng: tables.decisions(rng, "few"))
    log = read(table := table.assign(time=np.exp(table.reward)), **options)
    assert surefoot.inspect(log).to_dict()["roles"]["time"] == "time" and codes(log) == {"found-time"}
    assert read(table, **options, ignore="time").start_time is None


@pytest.mark.parametrize("form", tables.RESETS)
def test_no_row_leads_across_a_reset(form):
    """Case 44."""
    table, options = made(tables.RESETS[form])
    log = read(table, **options)
    assert log.episodes == 1500 and log.ended.sum() == table.iloc[:, -2].sum()


def test_runs_with_an_unnamed_id_are_refused():
    table, options = made(tables.episodes)
    with pytest.raises(SurefootError, match='episode="run_id"'):
        read(table.rename(columns={"episode": "run_id"}), **options, one_trajectory=True)


@pytest.mark.parametrize("rows", [60, 300, 100_000])
def test_an_id_that_stands_for_many_is_named_and_left_out(rows):
    """Case 45."""
    table, options = made(tables.catch_all("guest", rows))
    log = read(table.assign(time=np.arange(len(table)) % 12), **options)
    assert log.rows == 1200 and f'"guest" has {rows:,} rows' in log.warnings[0] and log.notes[-1].quotes_data


def test_among_single_decisions_it_is_named_and_kept():
    table, options = made(tables.CATCH_ALL["guest"])
    log = read(table, **options, one_step=True)
    assert log.rows == 1500 and '"guest" has 300 rows' in log.warnings[0]


def test_another_long_episode_is_asked_about():
    table, options = made(tables.CATCH_ALL["another name"])
    with pytest.raises(SurefootError, match='"c9999" has 300 rows, where most have about 12'):
        read(table, **options)
    assert read(table, **options, accept="long-episodes").rows == 1500


@pytest.mark.parametrize("name", ["state", "zip"])
def test_a_name_does_not_make_numbers_codes(name):
    """Case 46."""
    rng = np.random.default_rng(0)

    def is_measured(values):
        return needs_features(
            read({name: values, "action": [0] * 2000, "reward": [0] * 2000}, state=name, one_step=True)
        )

    assert not is_measured(rng.choice(rng.integers(10_000, 99_999, 200), 2000))
    assert is_measured(rng.integers(10_000, 99_999, 2000)) and is_measured(500 * rng.integers(20, 220, 2000))


@pytest.mark.parametrize(
    ("more", "options"), [({}, {}), ({"user_id": range(2000)}, {}), ({"x": 1}, {"state": []})]
)
def test_a_log_may_have_no_state(more, options):
    """Case 47."""
    rng = np.random.default_rng(0)
    arm = rng.choice(list("abcd"), 2000)
    table = pd.DataFrame({"action": arm, "reward": rng.random(2000) < 0.2 + 0.4 * (arm == "c")}).assign(
        **more
    )
    result = surefoot.fit(read(table, **options))
    assert result.verdict in ("likely", "certified") and list(result.policy.act(table[:3])) == ["c"] * 3
    assert surefoot.evaluate(lambda row: "a", read(table, **options)).verdict == "worse"


def test_a_state_that_was_forgotten_is_asked_for():
    with pytest.raises(SurefootError, match="name the columns for `state`"):
        read({"age": [1], "action": [1], "reward": [1]}, one_step=True)


def test_the_state_may_be_every_other_column():
    table, _ = made(tables.changed(tables.episodes, tables.with_column("seen", tables.dates()), state="real"))
    table = table.assign(visit_id=range(len(table)), store_id=table.episode % 3, later=0, propensity=0.5)
    assert read(table, state="*", ignore="later").roles.state == ("x", "y", "store_id")
    with pytest.raises(SurefootError, match='Did you mean "later"'):
        read(table, state="*", ignore="latre")


@pytest.mark.parametrize("slip", ["copies", "found-group", "found-date", None])
def test_slips_are_found_under_a_memory_limit(slip, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MIN_ROWS", 1500)
    makers = {
        "copies": tables.changed(tables.decisions, tables.joined, tables.shuffled, state="few", n=3000),
        "found-group": tables.SHARED_IDS["customer_id"],
        "found-date": tables.trend("day", lambda time: (99 * time).astype(int), n=5000),
        None: lambda rng: tables.decisions(rng, "few", n=5000),
    }
    table, options = made(makers[slip])
    table.to_csv(path := tmp_path / "log.csv", index=False)
    parted, whole = read(path, **options, memory_limit="1MB"), read(path, **options)
    assert isinstance(parted, PartitionedLog) and codes(parted) == codes(whole) == {slip} - {None}
    assert len(set(parted.whole().split_key)) == len(set(whole.split_key))


@pytest.mark.parametrize("state", tables.STATES)
@pytest.mark.parametrize("reward", tables.REWARDS)
def test_clean_logs_are_not_troubled(state, reward):
    for make, size in (tables.decisions, 200), (tables.decisions, 4000), (tables.episodes, 300):
        table, options = make(np.random.default_rng(1), state, reward, size)
        for ordered in table, table.sort_values(list(table)) if make is tables.decisions else table:
            assert not codes(read(ordered, **options))


CELLS = st.sampled_from(
    [None, 0, 1, 7, 2.5, -1e308, np.inf, "", "x", "2025-01-31", "13/13/13", "1,5", True, [1], b"\xe9"]
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.sampled_from(["date", "week", "user_id", "done", "timeout", "created_at", "z"]),
    st.lists(CELLS, min_size=1, max_size=4),
    st.sampled_from([{}, {"one_step": True}, {"one_trajectory": True, "ignore": "episode"}, {"state": "*"}]),
)
def test_no_unused_column_gives_a_traceback(name, cells, options):
    table, named = made(lambda rng: tables.episodes(rng, n=40))
    column = [cells[row % len(cells)] for row in range(len(table))]
    try:
        assert read(dict(table) | {name: column}, **named | options).rows == len(table)
    except SurefootError as error:
        assert name in str(error)
