import re
from dataclasses import replace

import numpy as np
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.report.charts import Axis
from tests.tables import bandit

SECTIONS = ["finding", "value", "policy", "coverage", "checks", "next", "repeat"]


def choices(rows=2000, **columns):
    """A is usual. B pays 1 more in state x, a quarter of the rows, and 0.2 more in state y."""
    random = np.random.default_rng(0)
    state, action = (
        random.choice(["x", "y"], rows, p=[0.25, 0.75]),
        random.choice(["A", "B"], rows, p=[0.7, 0.3]),
    )
    reward = (action == "B") * np.where(state == "x", 1, 0.2) + random.random(rows) / 5
    return {"state": state.astype(object), "action": action.astype(object), "reward": reward} | columns


def two_changes():
    """The same, but the better action in state y is called C."""
    table = choices()
    table["action"][(table["state"] == "y") & (table["action"] == "B")] = "C"
    return table


def fitted(table, **options):
    return surefoot.fit(surefoot.read(table, one_step=True), **options)


def test_the_file_stands_alone_and_tells_the_result_in_order(tmp_path):
    result = fitted(choices(), reward_range=(0, 1.2))
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', page) == SECTIONS
    assert page.index("Certified:</span> the policy beats") < page.index("<svg")
    floor = re.search(r"Guarantee: at least ([\d.]+)", page)[1]
    assert float(floor) == pytest.approx(result.to_dict()["policy"]["guarantee"], abs=1e-3)
    assert not re.search(r"src=|href=|url\(|@import|<script|<link", page)
    assert len(page) < 50_000


def test_a_notebook_gets_the_same_view_with_styles_of_its_own():
    view = fitted(choices())._repr_html_()
    assert re.findall(r'<section id="(\w+)"', view) == SECTIONS
    assert "<body" not in view
    rules = re.findall(r"^\s*([^@\s{}][^{}\n]*)\{", view.partition("</style>")[0], re.MULTILINE)
    assert {part.strip()[:9] for rule in rules for part in rule.split(",")} == {".surefoot"}


def test_each_change_is_worth_what_the_policy_would_lose_without_it():
    worth = {change["state"]: change["worth"] for change in fitted(two_changes()).findings["listed"]}
    for state, truth in {"state is x": 0.7 * 0.25, "state is y": 0.7 * 0.15}.items():
        assert 0 < worth[state]["low"] < truth < worth[state]["high"]


def test_an_action_that_the_policy_drops_is_named():
    result = fitted(two_changes())
    assert result.findings["coverage"]["advised"]["A"] == 0
    assert "would it set action to <b>A</b>" in result._repr_html_()


def test_worth_comes_from_the_judging_episodes_alone():
    result = fitted(two_changes(), holdout=0.5)
    held = result.case.assessment.log
    # B now pays nothing extra where it is judged, though it still does where it was learned.
    held = replace(held, reward=np.random.default_rng(1).random(held.rows) / 5)
    listed = replace(
        result, case=replace(result.case, assessment=replace(result.case.assessment, log=held))
    ).findings["listed"]
    assert [change["worth"]["estimate"] for change in listed] == pytest.approx([0, 0], abs=0.02)


def test_a_loss_is_told_as_a_loss():
    result = surefoot.evaluate({"x": "A", "y": "A"}, surefoot.read(choices(), one_step=True))
    told = re.search(
        r"lowers reward by about (\S+) .*?range (\S+) to (\S+)\)", result._repr_html_(), re.DOTALL
    )
    loss, low, high = map(float, told.groups())
    assert 0 < low < loss < high
    assert loss == pytest.approx(0.3 * (0.25 + 0.15), abs=0.02)


def test_nothing_is_claimed_where_no_episode_judged():
    view = fitted(choices(), holdout=0)._repr_html_()
    assert "What the policy is worth is not known" in view
    assert "This part is worth" not in view
    assert "Guarantee:" not in view


def test_a_failed_check_is_told_first_and_withholds_the_worth():
    table = choices(time=np.arange(2000))
    table["reward"][1000:] += 1
    result = fitted(table)
    assert "1 of the 5 checks failed" in result._repr_html_().partition("<section")[0]
    assert [change["worth"] for change in result.findings["listed"]] == [None]
    assert "would not mend the failed check" in result._repr_html_()


def test_what_few_people_share_is_never_named():
    table = choices(episode=np.arange(2000).astype(str).astype(object))
    # One person has many rows, so a count of rows would not hide them.
    table["episode"][:200], table["state"][:200], table["action"][:3] = (
        "person-7",
        "rare-state",
        "rare-action",
    )
    table["state"][200] = "RARE-STATE"
    log = surefoot.read(table, one_step=True)
    result = surefoot.evaluate(lambda row: "B" if row["state"] == "rare-state" else "A", log, by="state")
    assert "rare-state" in repr(result)
    assert not re.search("rare-|person-", result._repr_html_(), re.IGNORECASE)
    assert "may quote single cells" in result._repr_html_()


def test_the_forecast_is_the_one_that_collect_gives():
    random = np.random.default_rng(0)
    action = random.integers(0, 2, 600)
    log = bandit(action, 1.0 * (random.random(600) < 0.42 + 0.16 * action))
    result = surefoot.fit(log)
    assert result.verdict != "certified"
    assert f"About <b>{surefoot.collect(log).forecast:,}</b> more" in result._repr_html_()


def test_real_valued_states_are_shown_in_groups():
    random = np.random.default_rng(0)
    age, action = random.random(800), random.choice(2, 800, p=[0.7, 0.3])
    log = bandit(action, action * np.sign(age - 0.5), np.where(action, 0.3, 0.7), age)
    change = surefoot.fit(log, function_class="linear").findings["listed"][0]
    assert change["state"].startswith("state > 0.")
    assert change["worth"]["low"] < 0.7 * 0.5 < change["worth"]["high"]


def test_the_hash_follows_the_data_and_not_its_form():
    table = choices(200)
    hashes = [fitted(form).findings["data_hash"] for form in (table, table | {"unused": table["reward"]})]
    assert hashes[0] == hashes[1]
    for column, value in {"state": "z", "action": "C", "reward": 9}.items():
        table[column][0] = value
        hashes.append(fitted(table).findings["data_hash"])
    assert len(set(hashes)) == 4


def test_the_python_in_a_report_repeats_the_run():
    table = choices(400)
    result = fitted(table, method="spibb", min_count=30, holdout=0.3, seed=2, reward_range=(0, 2))
    reading, fitting = result.findings["python"].splitlines()
    exec(reading, names := {"surefoot": surefoot, "table": table})
    assert eval(fitting, names).to_dict() == result.to_dict()


def test_a_report_never_replaces_its_log(tmp_path):
    (path := tmp_path / "log.html").write_text("state,action,reward\nx,A,0\nx,B,0\n")
    result = fitted(path)
    with pytest.raises(SurefootError, match="is an input"):
        result.report(path)
    assert not re.search(r"\bnan\b|\binf\b", result._repr_html_())


@pytest.mark.parametrize(
    "values", [(0, 0), (-9331, 0), (0.781, 0.783), (1e30, 3e30), (5, 5 + 1e-14), (1e-9, 2e-9)]
)
def test_the_axis_holds_its_values_and_tells_its_ticks_apart(values):
    axis = Axis.around(values)
    texts = [text for _, text in axis.ticks()]
    assert all(0 < float(axis.place(value)[:-1]) < 100 for value in values)
    assert 1 <= len(texts) == len(set(texts))
