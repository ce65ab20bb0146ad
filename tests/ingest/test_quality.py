import numpy as np
import pytest

from surefoot import SurefootError, act, fit, read

RANDOM = np.random.default_rng(0)


def test_many_numbers_that_a_word_spoils_withdraw_the_claim():
    table = {
        "state": [*RANDOM.integers(50, size=99), "?"],
        "action": [0, 1] * 50,
        "reward": RANDOM.random(100),
    }
    [note] = read(table, one_step=True).notes
    assert note.withdraws_claim and note.quotes_data
    assert read(table, one_step=True, categorical="state").notes == ()


def test_a_calendar_of_numbers_is_asked_about_like_one_of_dates():
    joined = RANDOM.integers(1, 12, 100)
    episode = np.repeat(np.arange(100), 13 - joined)
    month = 202500 + np.concatenate([np.arange(first, 13) for first in joined])
    with pytest.raises(SurefootError, match="100 of 100 episodes stop at the log's last date, 202512"):
        read(
            {"episode": episode, "time": month, "state": 0 * month, "action": month % 2, "reward": month % 3}
        )


def test_a_reward_too_large_to_square_is_refused():
    with pytest.raises(SurefootError, match=r'row 1: reward "1e\+200" is past the limit'):
        read({"state": [0, 0], "action": [0, 1], "reward": [0, 1e200]}, one_step=True)


@pytest.mark.parametrize("between", ["\n", "\r\n   \r\n"])
def test_mixed_line_endings_and_lines_of_spaces_are_read(between, tmp_path):
    (tmp_path / "log.csv").write_bytes(f"state,action,reward\r\nx,A,1\r\ny,B,2{between}x,B,3\r\n".encode())
    assert read(tmp_path / "log.csv", one_step=True).reward.tolist() == [1, 2, 3]
    policy = fit(read(tmp_path / "log.csv", one_step=True)).policy
    assert act(policy, tmp_path / "log.csv", tmp_path / "out.csv").rows == 3
