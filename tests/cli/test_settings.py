from pathlib import Path

import pytest

SETTINGS = """\ufeff
episode = "patient"
time = "visit"
state = ["Pain, worst"]
action = "dose"
reward = "relief"
reward_range = [0, 1]
method = "mle"
seed = 5
one-step = false
forbidden = "banned.csv"
"""


def test_one_file_serves_every_command_and_the_command_line_wins(run):
    rows = Path("log.csv").read_text().partition("\n")[2]
    Path("log.csv").write_text('patient,visit,"Pain, worst",dose,relief\n' + rows)
    Path("study").mkdir()
    Path("study/my.toml").write_text(SETTINGS, encoding="utf-8")
    Path("study/banned.csv").write_text('"Pain, worst",dose\nx,B\n')
    result = run("fit log.csv --settings study/my.toml --seed 6 --json").json
    assert (result["method"], result["settings"]["seed"]) == ("mle", 6)
    assert run("inspect log.csv --settings study/my.toml --json").json["episodes"] == 300
    advice = run("act log.policy log.csv --settings study/my.toml").out.splitlines()[1:]
    assert {line.split(",")[-2] for line in advice} == {"A"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('episod = "x"', 'Did you mean "episode"?'),
        ('output = "log.csv"', '"output" is not a setting'),
        ("state = pain", "line 1"),
        ("[fit]\nseed = 1", "[fit] is a section"),
        ('gamma = "high"', "high"),
        ("seed = [1, 2]", "seed"),
        ("reward-range = 1", "reward-range"),
        ('method = "best"', "best"),
    ],
)
def test_a_mistake_names_the_file(run, text, message):
    Path("my.toml").write_text(text)
    done = run("fit log.csv --settings my.toml")
    assert done.code != 0
    assert message in done.err
    assert "my.toml" in done.err


def test_missing_roles_bring_the_columns_and_a_command(run):
    Path("visits.csv").write_text("stage,Action taken,relief\n1,A,1\n")
    error = run("fit visits.csv --one-step --reward relief").err
    assert "Its columns are: stage, Action taken, relief" in error
    assert (
        "surefoot fit visits.csv --reward relief --one-step --state COLUMN --action 'Action taken'" in error
    )


def test_the_command_line_turns_off_a_flag_that_the_file_set(run):
    """Case 62."""
    Path("my.toml").write_text("all-estimators = true")
    every = run("fit log.csv --settings my.toml --json").json
    one = run("fit log.csv --settings my.toml --no-all-estimators --json").json
    assert len(every["estimators"]) > len(one.get("estimators") or ())
