"""How rows become episodes."""

from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT
from surefoot.core.validation import SurefootError
from surefoot.ingest.read import read

HEAD = "episode,time,state,action,reward"


def test_interleaved_episodes_are_pulled_apart(file):
    log = read(file(f"{HEAD} / b,2,y,A,5 / a,1,x,A,0 / b,1,x,B,5 / a,2,y,A,0"))
    assert log.returns().tolist() == [0, 10]
    assert log.action.tolist() == [0, 0, 1, 0]
    assert log.next_state.tolist() == [1, TERMINATED, 1, TERMINATED]
    assert log.assumptions == ("With no terminal column, each episode ends at its last row.",)


def test_ragged_episodes_keep_the_order_of_the_file_without_a_time():
    log = read({"episode": [2, 1, 2, 2], "state": [5, 6, 7, 5], "action": [0] * 4, "reward": [1, 2, 3, 4]})
    assert log.lengths.tolist() == [1, 3]
    assert log.reward.tolist() == [2, 1, 3, 4]
    assert "in the table's order" in log.assumptions[1]


def test_episodes_go_by_first_time_and_then_by_id_as_a_number(file):
    log = read(file(f"{HEAD} / 10,5,x,A,1 / 9,5,x,A,2 / 11,3,x,A,3"))
    assert log.episode_key.tolist() == [11, 9, 10]
    assert log.start_time.tolist() == [3, 5, 5]


def test_ids_are_text_but_for_a_trailing_point_zero(file):
    log = read(file(f"{HEAD} / 007,0,x,A,1 / 7,0,x,A,2 / #7,0,x,A,4 / 7.0,1,x,A,8"))
    assert log.returns().tolist() == [4, 1, 10]
    assert log.episode_key.tolist() == [785770166948725519, 4826190649717003422, 7]


def test_an_unflagged_last_row_is_cut_off(file):
    log = read(file(f"{HEAD},terminal / 1,0,x,A,1,no / 1,1,y,A,1,YES / 2,0,x,A,1, / 2,1,y,A,1,0"))
    assert log.next_state.tolist() == [1, TERMINATED, 1, UNKNOWN_NEXT]
    assert log.assumptions == ()


def test_next_states_carry_a_last_row_on(file):
    log = read(file(f"{HEAD},next_state,terminal / 1,0,3,A,1,4,0 / 1,1,4,A,1,5,0 / 2,0,3,A,1,dead,1"))
    assert log.states.values.tolist() == [[3], [4], [5]]
    assert log.next_state.tolist() == [1, 2, TERMINATED]


def test_loose_rows_end_only_at_a_blank_next_state(file):
    log = read(file("a,b,action,reward,next_a,next_b / 1,x,A,0,2,y / 2,y,A,1,,"), state=["a", "b"])
    assert log.bare_transitions and log.roles.next_state == ("next_a", "next_b")
    assert log.next_state.tolist() == [1, TERMINATED]
    assert "only where its next state is blank" in log.assumptions[0]


def test_many_one_row_episodes():
    rows = 600_000
    log = read(
        {"state": np.zeros(rows), "action": np.zeros(rows), "reward": np.arange(rows) % 2}, one_step=True
    )
    assert (log.episodes, log.returns().mean(), log.ended.all()) == (rows, 0.5, True)


def test_lone_rows_with_equal_times_are_not_sorted_by_reward():
    rewards = np.arange(1000) % 2
    log = read(
        {"time": [0] * 1000, "state": [0] * 1000, "action": [0] * 1000, "reward": rewards}, one_step=True
    )
    assert 0.4 < log.reward[:500].mean() < 0.6


def test_one_trajectory_is_cut_off_unless_flags_split_it():
    rows = {"state": [0, 1, 0, 1, 0], "action": [0] * 5, "reward": [1] * 5}
    assert read(rows, one_trajectory=True).next_state.tolist() == [1, 0, 1, 0, UNKNOWN_NEXT]
    split = read(rows | {"terminal": [0, 1, 0, 1, 0]}, one_trajectory=True)
    assert split.next_state.tolist() == [1, TERMINATED, 1, TERMINATED, UNKNOWN_NEXT]


@pytest.mark.parametrize("flags", [(0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("linked", [{}, {"one_trajectory": True}])
def test_rewards_on_the_next_row_wherever_the_flag_is(linked, flags):
    rows = {
        "episode": [1, 1, 1, 2, 2],
        "state": ["x", "y", "end", "x", "z"],
        "action": ["A", "B", None, "A", None],
        "reward": [None, 1, 2, None, 3],
        "terminal": [0, *flags, 0, 0],
    }
    log = read(rows, reward_on_next_row=True, **linked)
    assert log.states.columns[0].labels == ("x", "y", "z")
    assert (log.actions, log.offsets.tolist(), log.reward.tolist()) == (("A", "B"), [0, 2, 3], [1, 2, 3])
    assert log.next_state.tolist() == [1, TERMINATED, 2]


def monthly(spans):
    rows = [(who, f"2026-{month:02}-01") for who, span in enumerate(spans) for month in span]
    episode, time = zip(*rows)
    return {"episode": episode, "time": time} | dict.fromkeys(("state", "action", "reward"), [0] * len(rows))


def test_a_pile_on_the_last_date_must_be_explained():
    rows = monthly([range(1, 3), range(1, 5), *(range(start, 7) for start in range(1, 6))])
    with pytest.raises(SurefootError, match="5 of 7 episodes stop at the log's last date, 2026-06-01"):
        read(rows)
    ended = [read(rows, last_row=choice).ended.sum() for choice in ("ended", "by-date", "cut-off")]
    assert ended == [7, 2, 0]
    assert read(rows, **asdict(read(rows, last_row="by-date").roles)).ended.sum() == 2


def test_equal_lengths_and_evenly_spread_ends_are_no_pile():
    assert read(monthly([range(1, 4)] * 9)).ended.all()
    assert read(monthly([range(1, end) for end in range(2, 9)] * 20)).ended.all()


def test_roles_read_a_second_table_the_same_way(file, contents):
    path = file("who,step,s,do,won,p / 1,1,a,A,1,.5 / 1,2,b,B,0,.25")
    log = read(path, episode="who", state=["s", "step"], action="do", reward="won", propensity="p")
    assert (log.roles.time, log.roles.first_step, log.propensity.tolist()) == ("step", 1, [0.5, 0.25])
    assert contents(read(path, **asdict(log.roles))) == contents(log)


def test_an_unused_flag_is_taken_up_and_propensity_is_never_assumed(file):
    log = read(file(f"{HEAD},done,propensity / 1,0,x,A,1,0,0.5"))
    assert log.propensity is None
    assert log.roles.terminal == "done" and not log.ended.any() and "--ignore done" in log.assumptions[0]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data())
def test_any_order_of_rows_gives_the_same_log_as_plain_sorting(contents, data):
    ids = data.draw(st.sampled_from([[3, -1, 10, 9], ["b", "a", "007", "7"]]))
    places = data.draw(st.sets(st.tuples(st.sampled_from(ids), st.integers(-2, 5)), min_size=1, max_size=12))
    rest = st.tuples(st.sampled_from([0.5, 2, None]), st.sampled_from("AB"), st.integers(0, 2))
    rows = [dict(zip(HEAD.split(","), (*place, *data.draw(rest)))) for place in sorted(places)]
    shuffled = data.draw(st.permutations(rows))
    start = {row["episode"]: row["time"] for row in reversed(rows)}
    as_number = all(str(who)[-1].isdigit() for who in start)
    rank = {who: (start[who], int(who) if as_number else 0, str(who)) for who in start}
    log = read(shuffled)
    assert log.reward.tolist() == [
        row["reward"] for row in sorted(rows, key=lambda row: rank[row["episode"]])
    ]
    assert contents(log) == contents(read(rows))
    lone = [[row | {"episode": 0} for row in table] for table in (rows, shuffled)]
    assert contents(read(lone[0], one_step=True)) == contents(read(lone[1], one_step=True))
