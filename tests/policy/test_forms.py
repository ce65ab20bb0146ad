"""A row gets the advice that its meaning calls for, in whatever form it comes, or an error."""

import numpy as np
import pandas as pd
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.cli import main
from surefoot.ingest.inference_rows import UnknownLabelWarning

pytestmark = pytest.mark.filterwarnings("error::surefoot.ingest.inference_rows.UnknownLabelWarning")


def learned(states, best, **options):
    """A is logged most, and so is what an unknown state gets."""
    table = pd.DataFrame({"state": np.repeat(states, 30), "action": list("AAB") * 10 * len(states)})
    table["reward"] = 1.0 * (table["action"] == np.repeat(list(best), 30))
    return surefoot.fit(surefoot.read(table, one_step=True, **options), "mle", holdout=0).policy


DAYS = np.array(["2026-03-01", "2026-03-02"], dtype="datetime64[D]")


@pytest.mark.parametrize(
    ("states", "forms"),
    [
        ([0.7, 1 / 3], [np.float32(1 / 3), float(np.float32(1 / 3)), "0.333333333333333"]),
        (np.float32([0.7, 1 / 3]), [1 / 3, "0.33333334"]),
        ([False, True], ["yes", "TRUE", 1, 1.0, "Y"]),
        (["No", "Yes"], [True, "1", " yes"]),
        ([10001, 2134], ["02134", 2134.0]),
        (["10001", "02134"], [2134, "2134.0"]),
        (["other", "Île Saint-Louis"], ["I\u0302le Saint-Louis ", "ÎLE SAINT-LOUIS", "île\u00a0saint-louis"]),
        (DAYS, ["2026-03-02", "2026-03-02 00:00:00", "2026-03-02T00:00:00.000Z", 1772409600000]),
        (["2026-03-01T08:00:00", "2026-03-02T08:00:00"], [np.datetime64("2026-03-02T08:00")]),
        (np.array(["x", None]), ["", "NA", np.nan]),
    ],
)
def test_a_state_in_another_form_gets_the_same_advice(states, forms):
    """Case 50."""
    policy = learned(states, "AB")
    for form in forms:
        assert [part.tolist() for part in policy.advise({"state": [form]})] == [["B"], [10]], form


@pytest.mark.parametrize(
    ("states", "form", "message"),
    [
        (DAYS, "02/03/2026", "a date written like"),
        ([False, True], "oui", "false or true"),
        ([1, 2], "II", "a number"),
    ],
)
def test_a_form_that_cannot_be_matched_is_refused(states, form, message):
    with pytest.raises(SurefootError, match=f'state "{form}" is not {message}'):
        learned(states, "AB").act({"state": [form]})


def test_a_new_label_is_never_passed_in_silence():
    policy = learned(["F", "M"], "BA")
    with pytest.warns(UnknownLabelWarning, match='row 1: state "0" is not a label that the policy knows'):
        assert policy.act({"state": ["f", "0"]}).tolist() == ["B", "A"]


def test_a_forbidden_action_is_not_advised_however_the_label_is_written():
    """Case 49."""
    policy = learned(
        ["none", "penicillin", "Penicillin"], "AAA", forbidden={"PENICILLIN": ["A"], "latex": ["A"]}
    )
    rows = {"state": ["none", "penicillin", "Penicillin", " PeniciLLin", "Latex"]}
    assert policy.act(rows).tolist() == list("ABBBB")
    for label in ("penicilin", "nuts, penicillin", "pénicillin"):
        with pytest.raises(SurefootError, match='looks like "PENICILLIN"'):
            policy.act({"state": [label]})


def test_one_dated_row_for_each_customer_does_not_say_its_step():
    """Case 48."""
    days = np.datetime64("2026-01-01") + np.repeat(np.arange(40), 2) + np.tile([0, 7], 40)
    action = np.repeat(list("AB") * 20, 2)
    table = {"episode": np.repeat(range(40), 2), "day": days, "state": np.zeros(80), "action": action}
    log = surefoot.read(table | {"reward": 1.0 * (action == list("AB") * 40)}, time="day")
    policy = surefoot.fit(log, "mle", stages="separate", holdout=0).policy
    assert policy.act(table).tolist() == list("AB") * 40
    latest = {name: column[1::2] for name, column in table.items()}
    with pytest.raises(SurefootError, match=r'needs a column "step".*one row for each episode'):
        policy.act(latest)
    assert set(policy.act(latest | {"step": np.ones(40)})) == {"B"}


def test_advice_appended_to_the_log_adds_no_action_and_no_formula(tmp_path):
    """Case 56."""
    actions = ["+1 month", "-10%", "=same", "@home"]
    log = pd.DataFrame({"state": np.repeat(range(4), 8), "action": actions * 8, "=f()": 1})
    log["reward"] = 1.0 * (log["state"] == np.arange(32) % 4)
    policy = surefoot.fit(surefoot.read(log, one_step=True), "mle", holdout=0).policy
    surefoot.act(policy, log.drop(columns="action"), tmp_path / "advice.csv")
    advice = pd.read_csv(tmp_path / "advice.csv").rename(columns={"recommended_action": "action"})
    assert "'=f()" in advice and set(advice["action"]) == {f"'{action}" for action in actions}
    assert set(surefoot.read(pd.concat([log, advice]), one_step=True).actions) == set(actions)


def test_act_gives_values_and_repeats_the_verdict(tmp_path, capsys):
    verdict = {"verdict": "likely", "gain": {"estimate": 0.5, "low": 0.25, "high": 0.75}}
    learned(["x", "y"], "AB").with_verdict(verdict).save(tmp_path / "p")
    (tmp_path / "rows.csv").write_text("state\ny\nz\n")
    assert main(["act", str(tmp_path / "p"), str(tmp_path / "rows.csv"), "--values"]) == 0
    out, err = capsys.readouterr()
    header, known, new = (line.split(",") for line in out.splitlines())
    assert header[3:] == ["value_A", "value_B", "advantage", "advantage_low", "advantage_high"]
    assert list(map(float, known[3:6])) == pytest.approx([0, 1, 2 / 3], abs=0.05)
    assert new == ["z", "A", "0", "", "", "", "", ""]
    assert "verdict was: likely" in err and "+0.25 to +0.75" in err and 'row 3: state "z"' in err
