"""A failure gives one message and an exit code, and loses nothing."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import surefoot
from surefoot.ingest.sources.duckdb import connect

COMMAND = [sys.executable, "-m", "surefoot"]


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_bad_input_is_named_and_no_file_changes(run, fitted):
    Path("my.toml").write_text("seed = 1")
    Path("bad.csv").write_text("state,action,reward\nx,A,1\nx,B,lots\n")
    os.link("log.csv", "twin.html")
    before = files()
    for line, message in {
        "fit lgo.csv": 'Did you mean "log.csv"?',
        "fit log.csv --reward rewrd": 'Did you mean "reward"?',
        "fit log.csv --state ''": "--state",
        "fit bad.csv --one-step": 'bad.csv, row 3: reward "lots" is not a number',
        "fit log.csv --gamma 2": "--gamma must be",
        "fit log.csv --settings none.toml": "none.toml: cannot read",
        "fit log.csv -o nowhere/p": "does not exist",
        "fit log.csv -o .": "not an ordinary file",
        "fit log.csv --report bad.csv": "must end in .html",
        "fit log.csv -o r.html --report ./r.html": "two outputs",
        "fit log.csv -o log.csv": "is an input",
        "fit log.csv --report twin.html": "is an input",
        "fit log.csv --settings my.toml -o my.toml": "is an input",
        "fit log.csv --forbidden bad.csv -o bad.csv": "",
        "act log.policy log.csv -o log.csv": "is an input",
        "act log.policy log.csv -o log.policy": "must end in .csv",
        "act log.csv log.policy": "log.csv is not a Surefoot policy",
        "evaluate log.csv log.policy": "name the policy first",
        "evaluate log.policy": "POLICY LOG",
        "evaluate log.policy log.csv --report twin.html": "is an input",
        "collect log.csv -o log.csv": "is an input",
        "demo --episodes 1": "--episodes must be",
    }.items():
        done = run(line)
        assert (done.code, done.out, done.err[:7]) == (1, "", "error: "), line
        assert message in done.err, line
        assert files() == before, line


@pytest.mark.parametrize("line", ["fit", "fit log.csv --gama 1", "fit log.csv --gamma '[b]x'", "fitt"])
def test_a_wrong_option_gives_2(run, line):
    done = run(line)
    assert (done.code, done.out) == (2, "")
    assert line.split()[-1].strip("'1") in done.err


@pytest.mark.parametrize(
    "line",
    [
        "fit log.csv -o out.csv",
        "act log.policy log.csv -o out.csv",
        "evaluate log.policy log.csv --report out.html",
    ],
)
def test_a_full_disk_leaves_earlier_outputs(run, fitted, full_disk, line):
    Path(line.split()[-1]).write_text("earlier")
    before = files()
    with full_disk():
        done = run(line)
    assert (done.code, done.err[:11]) == (1, "error: out.")
    assert files() == before


def interrupt(*_, **__):
    raise KeyboardInterrupt


def interrupt_a_query(*_, **__):
    connection = connect()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        for _ in range(100):  # short queries, as DuckDB may finish one before it looks for a signal
            connection.sql("SELECT sum(hash(range)) FROM range(2e7::BIGINT)").fetchall()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)


@pytest.mark.skipif(os.name != "posix", reason="needs a timer's signal")
@pytest.mark.parametrize("work", [interrupt, interrupt_a_query])
def test_ctrl_c_gives_130_in_silence(run, fitted, monkeypatch, work):
    before = files()
    monkeypatch.setattr("surefoot.api.training.learn", work)
    done = run("fit log.csv -o log.policy")
    assert (done.code, done.err) == (130, "")
    assert files() == before


def test_running_out_of_memory_brings_advice(run, monkeypatch):
    monkeypatch.setattr("surefoot.api.training.learn", lambda *_: np.empty(2**58))
    assert run("fit log.csv").err.startswith("error: out of memory")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_one_line(run):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*COMMAND, "inspect", "log.csv"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (1, "error: cannot write the output: No space left on device\n")


def test_any_label_prints_under_an_ascii_locale(run, fitted):
    Path("rows.csv").write_text("state,step,note\nx,0,très\n", encoding="utf-8")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*COMMAND, "act", "log.policy", "rows.csv"], capture_output=True, env=ascii_only)
    assert "x,0,très,B" in done.stdout.decode()


def imported_by(*arguments):
    script = "import sys; from surefoot.cli import main; main(); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_help_imports_nothing_heavy():
    modules = imported_by("fit", "--help")
    assert "surefoot.cli" in modules
    assert modules.isdisjoint({"numpy", "duckdb", "scipy", "numba", "sklearn", "jinja2"})


def test_a_plain_fit_imports_nothing_of_the_report(run):
    assert imported_by("fit", "log.csv").isdisjoint({"jinja2", "surefoot.api.findings", "surefoot.design"})
    assert surefoot.load("log.policy").actions == ["A", "B"]
