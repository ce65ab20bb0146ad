import csv
import html
import io
import re
from pathlib import Path

import pytest

import surefoot


def test_fit_prints_one_object_and_saves_the_policy(run):
    done = run("fit log.csv --json --report report.html")
    result = done.json
    assert result == surefoot.fit("log.csv").to_dict()
    assert (result["episodes"], result["rows"], result["verdict"]) == (300, 600, "certified")
    assert result["logged"].keys() == {"estimate", "low", "high"}
    assert result["policy"].keys() == {"estimate", "low", "high", "guarantee"}
    assert done.err.split() == "Saved the policy as log.policy. Saved the report as report.html.".split()  # noqa: SIM905
    assert surefoot.load("log.policy").act({"state": ["x", "y"], "step": [0, 0]}).tolist() == ["B", "A"]


def test_a_second_fit_replaces_nothing_unasked(run, fitted):
    before = Path("log.policy").read_bytes()
    assert "Saved the policy as log-2.policy" in run("fit log.csv --seed 1").out
    assert Path("log.policy").read_bytes() == before


def test_act_adds_two_columns_and_keeps_the_rest(run, fitted):
    Path("rows.csv").write_text('Note,STATE,step\n"007, a",x,0\n1.50,y,1\n,z,0\n')
    done = run("act log.policy rows.csv")
    rows = list(csv.reader(io.StringIO(done.out)))
    assert rows[0] == ["Note", "STATE", "step", "recommended_action", "support"]
    assert [row[:4] for row in rows[1:3]] == [["007, a", "x", "0", "B"], ["1.50", "y", "1", "A"]]
    assert rows[3][4] == "0"
    assert "1 of 3 rows have support 0" in done.err
    assert run("act log.policy rows.csv -o out.csv").out == ""
    assert Path("out.csv").read_text() == done.out


def test_evaluate_repeats_the_fit(run, fitted):
    again = run("evaluate log.policy log.csv --json").json
    assert (again["policy"], again["judged_on"]) == (fitted["policy"], 150)


def test_evaluate_ranks_several(run, fitted):
    Path("poor.csv").write_text("state,action\nx,A\ny,B\n")
    ranking = run("evaluate poor.csv log.policy log.csv --json --report report.html").json["ranking"]
    assert [(one["name"], one["verdict"]) for one in ranking] == [
        ("log.policy", "certified"),
        ("poor.csv", "worse"),
    ]
    assert "first of 2 policies" in Path("report.html").read_text(encoding="utf-8")


def test_inspect_learns_and_writes_nothing(run):
    assert run("inspect log.csv --json").json["coverage"]["pairs_seen"] == 4
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


def test_collect_saves_a_policy_that_acts(run):
    plan = run("collect log.csv --aim explore --budget 50 --table plan.csv --json").json
    assert sum(plan["arms"].values()) == 50
    assert Path("plan.csv").read_text().startswith("state,action,")
    assert "recommended_action" in run("act log-logging.policy log.csv").out


def test_rules_prints_a_tree_and_refuses_other_policies(run, fitted):
    assert "--method tree" in run("rules log.policy").err
    run("fit log.csv --method tree --function-class table -o tree.policy")
    assert run("rules tree.policy").out.split()[:2] == ["if", "state"]
    assert run("rules tree.policy --sql").out.startswith("CASE")


def test_the_demo_saves_a_log_that_gives_its_result(run):
    demo = run("demo --episodes 400 --save-log demo.csv --report demo.html --json").json
    roles = "--episode customer --time month --state plan,usage --action offer --reward profit"
    assert run(f"fit demo.csv {roles} --reward-range 0 25 --json").json["policy"] == demo["policy"]
    assert "the truth is known" in Path("demo.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("start", ["fit log.csv --method spibb", "evaluate log.policy log.csv"])
def test_the_command_in_a_report_writes_the_same_report(run, fitted, start):
    Path("my.toml").write_text('reward-range = [-1, 2]\nstate = ["state"]\nseed = 3\n')
    run(f"{start} --settings my.toml --gamma 0.9 --report report.html")
    first = Path("report.html").read_text(encoding="utf-8")
    for name in ("my.toml", "report.html"):
        Path(name).unlink()
    command = html.unescape(re.sub("</?code>", "", re.search("<pre>surefoot (.*)</pre>", first)[1]))
    run(command)
    assert Path("report.html").read_text(encoding="utf-8") == first
    assert "--reward-range -1.0 2.0" in command
