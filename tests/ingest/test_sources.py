"""Data sets, workbooks and encodings give the table that their own readers give, or a refusal."""

import gc
import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surefoot import SurefootError, read
from surefoot.data.partitioned import PartitionedLog
from surefoot.ingest.parsing.coding import as_columns
from surefoot.ingest.sources.opening import open_table
from surefoot.partition import store

TABLE = pd.DataFrame(
    {"episode": [1, 1, 2], "state": [3, 4, 3], "action": [0, 1, 1], "reward": [1.0, 2.0, 0.5]}
).assign(terminal=[0, 1, 1])


def saved(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_json(path, orient="records", lines=True) if "json" in path.name else table.to_parquet(path)
    return path


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
@pytest.mark.parametrize("limit", [None, "1GB"])
def test_files_that_lack_a_column_in_use_are_refused(suffix, limit, tmp_path):
    """Case 52."""
    saved(TABLE[:2].assign(note="x"), tmp_path / f"1.{suffix}")
    saved(TABLE[2:], tmp_path / f"2.{suffix}")
    assert read(tmp_path / f"*.{suffix}", memory_limit=limit).ended.all()
    saved(TABLE[2:].drop(columns="terminal"), tmp_path / f"2.{suffix}")
    with pytest.raises(SurefootError, match=f'2.{suffix} has no column "terminal"'):
        read(tmp_path / f"*.{suffix}", memory_limit=limit)


@pytest.mark.parametrize(
    ("files", "given"),
    [
        (["state=9/a.parquet"], "state=9/a.parquet"),
        (["state=9/a.jsonl"], "state=9/a.jsonl"),
        (["reward=5/log/a.parquet", "reward=5/log/b.parquet"], "reward=5/log"),
        (["reward=5/site=1/a.parquet", "reward=5/site=2/a.parquet"], "reward=5"),
        (["reward=5/a.parquet", "reward=5/b.parquet"], "reward=5/*.parquet"),
        (["log/reward=5/a.parquet", "log/reward=6/a.parquet"], "log"),
        (["log/a.pq", "log/b.PARQUET"], "log"),
        (["_log/000000_0", "_log/000001_0"], "_log"),
    ],
)
def test_a_path_never_changes_the_table(files, given, tmp_path, contents):
    """Case 53."""
    for name, rows in zip(files, np.array_split(np.arange(3), len(files))):
        saved(TABLE.iloc[rows], tmp_path / name)
    assert contents(read(tmp_path / given)) == contents(read(TABLE))


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_unfinished_work_is_no_part_of_a_data_set(pattern, tmp_path, contents):
    for name in ("part-0.parquet", "_temporary/0/part-1.parquet", ".part-2.parquet", "_metadata"):
        saved(TABLE, tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    assert contents(read(tmp_path / pattern)) == contents(read(TABLE))


@pytest.mark.parametrize("sites", [["a b/c"] * 3, ["x", None, "y"], [7, 10, 7]])
def test_folders_below_the_data_set_are_columns(sites, tmp_path, contents):
    table = TABLE.assign(site=sites, step=[0, 1, 0])
    pq.write_to_dataset(pa.Table.from_pandas(table), tmp_path / "site=0", partition_cols=["site", "step"])
    assert contents(read(tmp_path / "site=0", state="site")) == contents(read(table, state="site"))


def test_partitions_are_columns_under_a_memory_limit_too(tmp_path, monkeypatch, contents):
    monkeypatch.setattr(store, "MIN_ROWS", 3000)
    rows = np.arange(12_000)
    table = pd.DataFrame(
        {"episode": rows, "state": rows % 9 // 2 % 4, "action": rows % 2, "reward": rows % 7}
    )
    pq.write_to_dataset(pa.Table.from_pandas(table), tmp_path, partition_cols=["state"])
    parted = read(tmp_path, memory_limit="1MB")
    assert isinstance(parted, PartitionedLog) and contents(parted.whole()) == contents(read(table))


@pytest.mark.parametrize("mark", ["_delta_log/0.json", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("given", ["", "**/*.parquet", "data/day=1"])
def test_a_table_that_keeps_dead_rows_is_refused(mark, given, tmp_path):
    saved(TABLE, tmp_path / "data/day=1/a.parquet")
    saved(TABLE, tmp_path / mark)
    with pytest.raises(SurefootError, match="rows that were deleted"):
        read(tmp_path / given)


def test_stored_numbers_stay_as_they_are_beside_text(workbook):
    """Case 54."""
    cells = [1.125, 2.375, "1,5", 1.23456789012e-7, "1.250"]
    path = workbook(log=[["state", "action", "reward"], *([0, 0, cell] for cell in cells)])
    for source in path, {"state": [0] * 5, "action": [0] * 5, "reward": cells}:
        assert read(source, one_step=True).reward.tolist() == [1.125, 2.375, 1.5, 1.23456789012e-7, 1250]


def test_error_cells_are_blanks_and_are_passed_on(workbook):
    errors = ["#NAME?", "#SPILL!", "#DIV/0!", "n/a", 2.5]
    path = workbook(log=[["state", "action", "reward", "x"], *([cell, 0, 1, cell] for cell in errors)])
    log = read(path, one_step=True)
    assert log.states.columns[0].labels is None and log.state.tolist() == [1, 1, 1, 1, 0]
    with open_table(path, {}).expose(for_json=False) as connection:
        assert [cell for [cell] in connection.sql("SELECT c3 FROM source").fetchall()] == [*errors[:4], "2.5"]


@pytest.mark.parametrize(
    ("above", "options"), [(59, {}), (59, {"header_row": 60}), (299, {"header_row": 300})]
)
def test_a_header_far_down(above, options, workbook, file, contents):
    rows = [*[["Settings"]] * above, list(TABLE), *TABLE.to_numpy().tolist()]
    for path in workbook(log=rows), file(" / ".join(",".join(map(str, row)) for row in rows)):
        assert contents(read(path, **options)) == contents(read(TABLE))


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("cp1252", "it’s – €5"), ("utf-16-be", "é€"), ("UTF_32", "é"), ("shift_jis", "表"), ("cp500", "é")],
)
def test_any_codec_is_taken(encoding, label, file, tmp_path, monkeypatch):
    """Case 55."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    mark = "\ufeff" * (encoding == "utf-16-be")
    path = file(f"{mark}state,action,reward / x,{label},1 / ", encoding=encoding)
    with pytest.raises(SurefootError, match="is not utf-8 text"):
        read(path, one_step=True)
    assert read(path, one_step=True, encoding=encoding).actions == (label,)
    gc.collect()
    assert list(scratch.iterdir()) == []


def test_decoding_is_strict(file, tmp_path):
    with pytest.raises(SurefootError, match="must name a Python codec"):
        read(file("a,b"), encoding="base64")
    late = file("state,action,reward / " + "x,A,1 / " * 5000 + "caf\x81,A,1", encoding="latin-1")
    for encoding in ("cp1252", "utf-8"):
        with pytest.raises(SurefootError, match=f"is not {encoding} text"):
            read(late, one_step=True, encoding=encoding)
    table = {"state": [b"caf\xe9", b"caf\xe8"], "action": [0, 0], "reward": [0, 0]}
    for source in table, saved(pd.DataFrame(table), tmp_path / "a.parquet"):
        with pytest.raises(SurefootError, match=r"(?i)utf-?8"):
            read(source, one_step=True)
    assert as_columns(read(table, one_step=True, encoding="cp1252").states)["state"].tolist() == [
        "cafè",
        "café",
    ]


def test_a_dask_frame_is_read(contents):
    """Case 61."""
    assert contents(read(dd.from_pandas(TABLE, npartitions=2))) == contents(read(TABLE))
