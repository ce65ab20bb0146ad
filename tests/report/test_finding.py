"""What the summary and the report say first, from results whose figures are set by hand."""

import html
import re

import numpy as np
import pytest

import surefoot
from surefoot.report.html import page
from surefoot.report.summary import summary_text
from surefoot.report.text import LONGEST_LABEL, WIDTH, label

LONG = "a letter that offers the second year at half price, sent by "


def around(estimate, margin):
    return {"estimate": estimate, "low": estimate - margin, "high": estimate + margin}


@pytest.fixture(scope="module")
def result():
    """Practice is a coin toss. Post pays for the old, and e-mail for the young."""
    random = np.random.default_rng(0)
    age, offer = random.choice(["old", "young"], 2000), random.choice([LONG + "post", LONG + "e-mail"], 2000)
    table = {"time": np.arange(2000), "age": age, "offer": offer}
    table["sales"] = 1.0 * ((age == "old") == (offer == LONG + "post"))
    return surefoot.fit(surefoot.read(table, state="age", action="offer", reward="sales", one_step=True))


@pytest.fixture(params=["summary", "report"])
def told(request, result):
    """The words of one view, with some of the result's parts replaced."""

    def words(**parts):
        found = result.findings | {"command": None} | parts
        if request.param == "summary":
            return " ".join(summary_text(found).split())
        body = page(found, whole=False).partition("</style>")[2]
        return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())

    return words


def test_the_opening_says_what_to_change_for_whom_and_what_that_is_worth(told):
    opening = told()[:700]
    assert re.search(r"raises sales by about 0\.[45]\d* for each decision", opening)
    assert re.search(rf"Where age is old \(\d+% of decisions\): set offer to {LONG}post\.", opening)
    assert f"set offer to {LONG}e-mail." in opening


def test_a_coin_toss_is_not_called_usual_and_no_label_is_cut(told):
    assert not re.search("usual|…", told(), re.IGNORECASE)


def test_the_column_in_each_role_is_named(told, result):
    """Case 43: `time` took its role by its name alone."""
    assert result.to_dict()["roles"] == {
        "time": "time",
        "state": ["age"],
        "action": "offer",
        "reward": "sales",
    }
    assert re.search("time = time|Time time", told())


@pytest.mark.parametrize(
    ("lead", "said"),
    [
        (around(0.01, 0.05), "One action for everybody does as well"),
        (around(-0.2, 0.05), "One action for everybody does better"),
        (around(0.2, 0.05), "also beats the best one action for everybody, always setting offer to none"),
    ],
)
def test_the_best_constant_action_is_set_beside_the_policy(told, lead, said):
    assert said in told(best_constant={"action": "none", "gain": lead})


def test_a_wide_range_is_not_called_a_tie(told):
    said = told(
        verdict="unproven", gain=around(0.1, 1), best_constant={"action": "none", "gain": around(0, 1)}
    )
    assert "cannot tell whether the policy beats one action for everybody" in said


def test_a_log_with_no_state_gets_its_best_arm():
    arm = np.tile(list("abcd"), 100)
    result = surefoot.fit(surefoot.read({"action": arm, "reward": 1 * (arm == "c")}, state=[], one_step=True))
    for said in repr(result), re.sub("<[^>]*>", "", result._repr_html_()):
        assert "Everywhere: set action to c." in said
        assert "The policy is one action for everybody." in said


def test_a_what_if_is_told_by_its_exception():
    random = np.random.default_rng(0)
    age, dose = random.uniform(20, 80, (2, 1500))
    table = {"age": age, "dose": dose, "action": np.where(dose > 40, "a", "b"), "reward": random.random(1500)}
    log = surefoot.read(table, state=["age", "dose"], one_step=True)
    changes = surefoot.evaluate(lambda row: "a" if 40 < row["age"] <= 60 else None, log).findings["changes"]
    assert {rule["state"]: rule["advised"] for rule in changes["rules"]} == {
        "age ≤ 40": None,
        "40 < age ≤ 60": "a",
        "age > 60": None,
    }


def test_only_a_segment_that_clearly_loses_is_named(told):
    gains = {"north": around(0.5, 0.1), "south": around(-0.3, 0.1), "west": around(-0.1, 0.2), "east": None}
    said = told(
        segments=[{"where": f"region={name}", "gain": gains[name], "episodes": 500} for name in gains]
    )
    assert "does worse than today for region=south." in said
    assert all(f"region={name}" in said for name in gains)


def test_costs_are_set_against_the_budget(told, result):
    curve = [
        {"max_cost": most, "cost": around(most, 0.01), "gain": around(most + 0.07, 0.1)} for most in (0, 0.2)
    ]
    said = told(
        roles=result.findings["roles"] | {"cost": "postage"},
        settings=result.findings["settings"] | {"max_cost": 0.2},
        cost={"logged": around(0.5, 0.1), "policy": around(0.19, 0.1)},
        budget_curve=curve,
    )
    assert "costs 0.19 in postage for each decision, against 0.50 today and a budget of 0.2." in said
    assert re.search(r"0\.20\s*0\.20 \+?0\.27", said)


def test_a_gain_in_a_loss_is_told_as_a_fall(told, result):
    said = told(settings=result.findings["settings"] | {"minimize": True}, gain=around(0.3, 0.1))
    assert re.search(r"lowers sales by about 0\.30* .* range 0\.20* to 0\.40*\)", said)
    assert "at most" in said
    assert "at least" not in said


def test_with_no_estimate_the_reason_is_given_and_no_figure(told):
    said = told(verdict="unproven", policy=None, gain=None, why_no_estimate="the advice was never tried")
    assert "is not known: the advice was never tried." in said
    assert not re.search("What to change|raises|Guarantee", said)


def test_an_unproven_policy_is_not_urged(told):
    said = told(verdict="unproven", gain=around(0.1, 0.3))
    assert "which could be nothing" in said
    assert "What to change" not in said


def test_a_gain_half_as_large_as_its_margin_needs_four_times_the_episodes(result):
    found = result.findings | {"command": None, "verdict": "unproven", "gain": around(0.1, 0.2)}
    assert "about <b>8,000</b> episodes in all" in page(found, whole=False)


def test_the_summary_keeps_to_the_screen(result):
    assert max(map(len, repr(result).splitlines())) <= WIDTH


def test_texts_too_long_to_show_still_differ():
    one, other = (label("x" * 10**5 + end) for end in "ab")
    assert one != other
    assert len(one) < LONGEST_LABEL
