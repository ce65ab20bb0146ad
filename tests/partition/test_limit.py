"""Under a memory limit, everything comes out as it does in memory."""

import gc
import json
import stat
import tempfile

import numpy as np
import pandas as pd
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.cli import main
from surefoot.data import hashing as hash_split
from surefoot.data import log as log
from surefoot.data.partitioned import PartitionedLog
from surefoot.ingest import inference_rows as batches
from tests.partition.logs import assert_same, assert_same_fit, save_in_files, visits

pytestmark = pytest.mark.usefixtures("small_parts")
LIMIT = {"memory_limit": "1MB"}


def both(path, **roles):
    parted = surefoot.read(path, **roles, **LIMIT)
    assert isinstance(parted, PartitionedLog) and len(parted.parts) > 2
    return parted, surefoot.read(path, **roles)


def dated(table):
    days = table["episode"] % 300 + table["step"]
    return table.assign(episode="p" + table["episode"].astype(str), step=pd.to_datetime(days, unit="D"))


CASES = {
    "plain": (visits, {}, {"all_estimators": True}),
    "cut off": (lambda: visits(cut_after=4), {}, {"gamma": 0.8}),
    "clock": (lambda: visits(clock=5), {"propensity": "propensity"}, {"all_estimators": True}),
    "stages": (lambda: visits(clock=4), {}, {"stages": "separate", "method": "pevi"}),
    "mixed policy": (visits, {"forbidden": {2: ["call"]}}, {"method": "spibb", "min_count": 700}),
    "text ids and dates": (lambda: dated(visits()), {}, {"horizon": 3}),
    "text ids": (lambda: visits().astype({"episode": str}), {}, {"holdout": 0}),
    "lone rows": (lambda: visits()[["state", "action", "reward"]], {"one_step": True}, {}),
    "people": (visits, {"one_step": True}, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_fit_gives_the_same_policy_and_figures(name, tmp_path):
    table, roles, options = CASES[name]
    logs = both(save_in_files(table(), tmp_path / "log"), **roles)
    assert_same_fit(*(surefoot.fit(each, **options) for each in logs), tmp_path)


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.jsonl"])
def test_text_files_with_evaluate_inspect_and_the_report(name, tmp_path):
    table, path = visits(), tmp_path / name
    table.to_json(path, orient="records", lines=True) if "json" in name else table.to_csv(path, index=False)
    logs = both(path)
    policy = surefoot.fit(table[table["episode"] < 3000], holdout=0.5).policy
    judged = [surefoot.evaluate(policy, each) for each in logs]
    assert judged[0].judgement.episodes == 2500
    assert_same(*({**result.findings, "plan": None} for result in judged))
    assert_same(*(surefoot.inspect(each).to_dict() for each in logs))


def test_threads_samples_and_nominal_shares_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "SAMPLE_ROWS", 5000)
    monkeypatch.setattr(hash_split, "MAX_EXACT", 100)
    parted, whole = both(save_in_files(visits(), tmp_path / "log"))
    expected = surefoot.fit(whole, all_estimators=True)
    monkeypatch.setattr(log, "PART_ROWS", 2000)
    for each in (parted, surefoot.read(tmp_path / "log")):
        assert_same_fit(surefoot.fit(each, all_estimators=True), expected, tmp_path)


def test_training_episodes_are_left_out_of_a_log_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "PART_ROWS", 2000)
    table = visits()
    surefoot.fit(table, holdout=0.5).policy.save(tmp_path / "p")
    policy = surefoot.load(tmp_path / "p")
    others = table, visits(seed=1), table.assign(episode=table["episode"] + 10_000)
    assert [surefoot.evaluate(policy, each).to_dict()["judged_on"] for each in others] == [2000, 4000, 0]


@pytest.mark.parametrize("spelt", ["{:.2f}".format, lambda state: "TRUE" if state else "FALSE"])
def test_one_word_makes_labels_in_every_part(spelt, tmp_path):
    table = visits().sort_values(["episode", "step"])
    table["state"] = table["state"].map(spelt)
    table.iloc[-1, table.columns.get_loc("state")] = "unknown"
    table.to_csv(tmp_path / "log.csv", index=False)
    parted, whole = both(tmp_path / "log.csv")
    assert parted.states.columns == whole.states.columns and spelt(1) in whole.states.columns[0].labels


def test_partition_folders_are_a_column_and_files_may_differ_in_type(tmp_path):
    table = visits().assign(site=lambda rows: np.where(rows["episode"] % 2, "north", "south"))
    for site, rows in table.groupby("site"):
        (folder := tmp_path / "log" / f"site={site}").mkdir(parents=True)
        flag = (rows["state"] > 2).astype(bool if site == "north" else int)
        rows.drop(columns="site").assign(flag=flag).to_parquet(folder / "0.parquet", index=False)
    logs = both(tmp_path / "log", state=["site", "flag"])
    assert len(logs[0].states) == 4
    assert_same_fit(*map(surefoot.fit, logs), tmp_path)


def test_copied_rows_are_noticed(tmp_path):
    twice = pd.concat([visits(1000)[["state", "action", "reward"]]] * 2)
    parted, whole = both(save_in_files(twice, tmp_path / "log"), one_step=True)
    assert parted.notes[0].withdraws_claim and whole.shared_ids  # only a whole table shows its order


def test_errors_name_the_row_and_counts_add_up(tmp_path):
    table = visits().reset_index(drop=True)
    table.loc[[9000, 14_000, 20_000], "reward"] = np.nan
    table.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(SurefootError, match=r"log.csv, row (9002|14002|20002): reward is blank"):
        surefoot.read(tmp_path / "log.csv", **LIMIT)
    parted, whole = both(tmp_path / "log.csv", missing_reward="zero")
    assert parted.warnings == whole.warnings and "on 3 rows" in whole.warnings[0]
    folder = save_in_files(pd.concat([table.fillna(0), table[:1]]), tmp_path / "log")
    with pytest.raises(SurefootError, match=r"0.parquet, row 1 and 2.parquet, row \d+: .* two rows at"):
        surefoot.read(folder, **LIMIT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adaptive": True}, "depend on earlier ones needs all"),
        ({"state": "level"}, "real-valued column level needs all"),
        ({"memory_limit": "plenty"}, "memory_limit must be a size such as 2GB"),
        ({"memory_limit": 2}, "memory_limit must be a size such as 2GB"),
    ],
)
def test_what_cannot_be_divided_is_refused(options, message, tmp_path):
    table = visits()
    folder = save_in_files(table.assign(level=np.random.default_rng(0).random(len(table))), tmp_path / "log")
    with pytest.raises(SurefootError, match=message):
        surefoot.read(folder, **LIMIT | options)


def test_scratch_files_are_private_and_are_removed(tmp_path, monkeypatch):
    visits().to_csv(tmp_path / "log.csv", index=False)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    held = surefoot.read(tmp_path / "log.csv", **LIMIT)
    assert [stat.S_IMODE(path.stat().st_mode) for path in scratch.iterdir()] == [0o700]
    del held
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_full_disk_is_explained(tmp_path, full_disk):
    folder = save_in_files(visits(), tmp_path / "log")
    with full_disk(), pytest.raises(SurefootError, match=r"cannot spill to .*TMPDIR"):
        surefoot.read(folder, **LIMIT)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "spibb", "min_count": 700},
        {"stages": "separate"},
        {"function_class": "linear"},
        {"method": "tree"},
    ],
)
def test_act_gives_the_same_advice_slice_by_slice(options, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "SMALL_FILES", 0)
    table = dated(visits(clock=4))
    policy = surefoot.fit(table, **options).policy
    assert policy.rules > 1 or "stages" not in options
    table.to_csv(tmp_path / "rows.csv", index=False)
    acted = surefoot.act(policy, tmp_path / "rows.csv", tmp_path / "out.parquet", propensity=True, **LIMIT)
    written, expected = pd.read_parquet(tmp_path / "out.parquet"), policy.advise(table)
    assert acted.rows == len(table) and written["episode"].tolist() == table["episode"].tolist()
    assert written["recommended_action"].tolist() == expected.recommended_action.tolist()
    assert written["support"].tolist() == expected.support.tolist()
    taken = [policy.actions.index(action) for action in expected.recommended_action]
    assert written["propensity"].tolist() == policy.probabilities(table)[range(len(table)), taken].tolist()


def test_the_commands_take_the_limit(tmp_path, capsys):
    folder, policy = str(save_in_files(visits(), tmp_path / "log")), str(tmp_path / "p.policy")
    for words in (["fit", folder, "-o", policy], ["evaluate", policy, folder], ["inspect", folder]):
        printed = []
        for limit in ([], ["--memory-limit", "1MB"]):
            assert main([*words, "--json", *limit]) == 0
            printed.append(json.loads(capsys.readouterr().out))
        assert_same(*printed)
