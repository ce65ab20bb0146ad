"""Case 57: no run loses another's output, or a table, and refusals come before the work."""

import tempfile
from pathlib import Path

import pytest

import surefoot
from surefoot import SurefootError
from surefoot.cli import main
from surefoot.core.files import claiming

LOG = "state,action,reward\n" + "0,A,0\n0,B,1\n" * 10
FIT = ["fit", "jan.csv", "--one-step", "--holdout", "0"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("jan.csv", "feb.csv"):
        Path(name).write_text(LOG)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(surefoot, "fit", lambda *_, **__: pytest.fail("the work began"), raising=False)


def test_runs_at_once_get_names_of_their_own():
    with claiming(None, "jan", ".policy") as first:
        assert main(FIT) == 0
        first.write_text("the other run's")
    assert sorted(path.name for path in Path().iterdir()) == [
        "feb.csv",
        "jan-2.policy",
        "jan.csv",
        "jan.policy",
    ]


def test_a_name_that_another_run_holds_is_refused(no_work, capsys):
    with claiming("best.policy"):
        assert main([*FIT, "-o", "best.policy"]) == 1
    assert "being written by another run" in capsys.readouterr().err


def test_a_policy_does_not_replace_a_table(no_work, capsys):
    assert main([*FIT, "-o", "feb.csv"]) == 1
    assert "is not a policy" in capsys.readouterr().err and Path("feb.csv").read_text() == LOG


def test_a_folder_that_cannot_be_written_is_found_first(no_work, capsys, monkeypatch):
    def refuse(**_):  # permissions would not bind the superuser
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert main(FIT) == 1
    assert "jan.policy: cannot write: Permission denied" in capsys.readouterr().err


def test_advice_replaces_only_earlier_advice():
    main(FIT)
    with pytest.raises(SurefootError, match="holds another table"):
        surefoot.act("jan.policy", {"state": [0]}, "feb.csv")
    for _ in range(2):
        assert surefoot.act("jan.policy", {"state": [0]}, "advice.csv").rows == 1
    Path("advice.csv").write_text("state,recommended_action,reward\n0,B,1\n")
    with pytest.raises(SurefootError, match="holds another table"):
        surefoot.act("jan.policy", {"state": [0]}, "advice.csv")
