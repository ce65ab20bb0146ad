"""Case 58: a policy file tells nobody who was in the log."""

import numpy as np
import pandas as pd
import pytest

import surefoot
from surefoot.policy.file.archive import read_archive


def patients(rows=600):
    random = np.random.default_rng(0)
    village = np.where(
        np.arange(rows) < 12, [f"hamlet{n:03}" for n in range(rows)], random.choice(["Ash", "Elm"], rows)
    )
    table = pd.DataFrame({"episode": random.choice(100_000, rows, replace=False), "village": village})
    table["age"] = np.where(np.arange(rows) == 50, 97, random.integers(2, 5, rows) * 10)
    table = pd.concat([table, table]).assign(action=random.choice(["A", "B"], 2 * rows))
    return table.assign(reward=1.0 * ((table["action"] == "A") == (table["village"] == "Ash")))


@pytest.mark.filterwarnings("ignore::surefoot.ingest.inference_rows.UnknownLabelWarning")
@pytest.mark.parametrize("method", ["shrinkage", "spibb", "fqi", "tree"])
def test_nothing_that_one_person_has_is_in_the_file(method, tmp_path):
    table = patients()
    log = surefoot.read(table, state=["village", "age"], forbidden={"village": ["Yew"], "action": ["A"]})
    surefoot.fit(log, method, holdout=0).policy.save(path := tmp_path / "p")
    policy, (_, arrays) = surefoot.load(path), read_archive(path)
    assert b"hamlet" not in path.read_bytes()
    assert policy.metadata.columns[0].labels == ("Ash", "Elm", "Yew")
    assert 97 not in arrays.get("states", ())
    assert all(array.dtype != np.uint64 for array in arrays.values())
    assert policy.metadata.trained_on.last_number not in set(table["episode"])
    rows = {"village": ["Ash", "Elm", "Yew", "hamlet001", "hamlet999"], "age": [30] * 5, "step": [0] * 5}
    advice = policy.advise(rows)
    assert advice.recommended_action[:3].tolist() == ["A", "B", "B"]
    assert advice.support[3] == advice.support[4]


def test_a_logging_policy_keeps_the_same_silence(tmp_path):
    surefoot.collect(surefoot.read(patients(), state="village")).policy.save(path := tmp_path / "p")
    assert b"hamlet" not in path.read_bytes() and b"Ash" in path.read_bytes()


def test_a_table_whose_every_state_is_one_persons_still_acts(tmp_path):
    table = {"x": range(40), "y": range(40), "action": list("AAAB") * 10, "reward": range(40)}
    surefoot.fit(surefoot.read(table, state=["x", "y"], one_step=True), "mle", holdout=0).policy.save(
        tmp_path / "p"
    )
    assert surefoot.load(tmp_path / "p").act({"x": [3], "y": [3]}).tolist() == ["A"]
