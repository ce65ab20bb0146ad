"""`act`, the saved file, SQL and ONNX give the same advice."""

import contextlib
import unicodedata
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot import SurefootError
from surefoot.cli import main
from surefoot.data.schema import Column, Roles, States
from surefoot.policy import PolicyMetadata, PolicyTable, TabularPolicy, TreePolicy
from surefoot.policy.export.decisions import is_mixing
from surefoot.policy.tree_nodes import Branch, Leaf
from surefoot.policy.tree_nodes import Test as Question
from tests.policy.engines import in_databases, in_onnx_runtime
from tests.policy.keep import FOLDER, KEPT, name_of

pytestmark = pytest.mark.filterwarnings("ignore::surefoot.ingest.inference_rows.UnknownLabelWarning")

WORDS = [
    "north",
    "North",
    "o'er {0}",
    "Åland",
    "Ελλάς",
    "+1 month",
    "1",
    "0",
    "2.5",
    "007",
    "7",
    "-3",
    "NA",
    "a%b",
    ".",
]
LABELS = {
    'the "word"': WORDS,
    "flag": ["false", "true"],
    "day": ["2026-03-01", "2026-03-02 08:30:00"],
}
NUMBERS = [0.1, 1 / 3, 0.7, -2.0, 0.0, 3.0, 50_000.0, 1e-7]
ACTIONS = ["wait", "it's {on}", "=call"]
BANS = ['`the "word"` in (north, "7") and action = wait', "V1 <= 0.1 and flag != true and action = '=call'"]
REWRITINGS = [
    str,
    str.upper,
    str.title,
    "  {}\t".format,
    "\u00a0{}\r\n".format,
    lambda label: unicodedata.normalize("NFD", label),
    lambda label: f"0{label}.0" if label.isdigit() else label,
    lambda label: f"'{label}" if label[0] == "+" else label,
]


def cases(random, rows, tidy=False):
    table = {name: random.choice(np.array([*own, None], dtype=object), rows) for name, own in LABELS.items()}
    table["V1"] = random.choice([*NUMBERS, np.nan], rows)
    if not tidy:
        for name in LABELS:
            table[name] = [cell and random.choice(REWRITINGS)(cell) for cell in table[name]]
        table['the "word"'][:4] = "moon", "", "nan", "70"
        table["flag"][:3], table["day"][:2] = ("yes", "0", "1.0"), ("2026-03-01T00:00:00.000Z", "2031-01-01")
        table["V1"] = np.where(random.random(rows) < 0.3, table["V1"].astype(np.float32), table["V1"])
    return pd.DataFrame(table | {"step": random.integers(4, size=rows)})


def made_up(random, kind, forbidding):
    """A policy with arbitrary rules, which learning would seldom give."""
    table = cases(random, 400, tidy=True).assign(action=random.choice(ACTIONS, 400), reward=0.0)
    names = [*random.choice(list(LABELS)[1:], 1), 'the "word"', "V1"]
    names = list(dict.fromkeys(names + ["flag"] * forbidding))
    log = surefoot.read(
        table.drop(columns="step"), state=names, one_step=True, forbidden=BANS[:forbidding] or None
    )
    metadata, columns = PolicyMetadata.of(log, kind, 1.0, None), log.states.columns
    if kind == "tabular":
        scores = random.random((3, len(log.states), 3)) + 2 * (True if log.allowed is None else log.allowed)
        index = np.where(random.random(scores.shape[:2]) < 0.1, -1, scores.argmax(axis=2))
        return TabularPolicy(
            metadata, log.states, PolicyTable(index, np.eye(3)), log.visits.keys, log.visits.n
        )

    def grown(depth):
        if not depth:
            return Leaf(tuple(random.permutation(3).tolist()))
        labels = columns[place := int(random.integers(len(columns)))].labels
        value = float(random.choice(range(len(labels)) if labels else NUMBERS))
        test = (
            Question(place, value, bool(random.integers(2)))
            if random.random() < 0.8
            else Question(place, None, True)
        )
        return Branch(test, grown(depth - 1), grown(depth - 1))

    return TreePolicy(metadata, Branch(Question(len(columns), 1.0), grown(3), grown(3)))


def assert_exports_agree(policy, rows, folder, sql=True):
    advice = policy.act(rows).tolist()
    surefoot.export(policy, folder / "p.onnx")
    found, probabilities = in_onnx_runtime(folder / "p.onnx", rows)
    assert found == advice
    assert np.array_equal(probabilities, policy.probabilities(rows))
    if sql:
        surefoot.export(policy, folder / "p.sql")
        assert in_databases((folder / "p.sql").read_bytes().decode(), rows) == [advice, advice]


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(0, 10_000), st.sampled_from(["tabular", "tree"]), st.integers(0, 2))
def test_every_form_of_a_generated_table_gets_the_same_advice(tmp_path_factory, seed, kind, forbidding):
    """Case 51."""
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("export")
    policy, rows = made_up(random, kind, forbidding), cases(random, 300)
    assert_exports_agree(policy, rows, folder)
    if kind == "tree":
        assert policy.simplified().act(rows).tolist() == policy.act(rows).tolist()
        return
    policy.save(folder / "p.policy")
    suffix, write = [(".csv", rows.to_csv), (".parquet", rows.to_parquet)][seed % 2]
    write(folder / f"rows{suffix}", index=False)
    surefoot.act(folder / "p.policy", folder / f"rows{suffix}", folder / "advice.parquet")
    assert (
        pd.read_parquet(folder / "advice.parquet")["recommended_action"].tolist() == policy.act(rows).tolist()
    )


CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=6),
    st.dates(),
    st.binary(max_size=3),
)
TABLE = made_up(np.random.default_rng(0), "tabular", 2)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from([*TABLE.metadata.roles.state, "step"]), st.lists(CELLS, min_size=2, max_size=2))
def test_no_cell_gives_a_traceback(name, cells):
    rows = {own: [None, None] for own in TABLE.metadata.roles.state} | {"step": [0, 1], name: cells}
    with contextlib.suppress(SurefootError):
        assert set(TABLE.act(rows)) <= set(ACTIONS)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            [
                *"<=(),'\"&",
                "V1",
                "flag",
                "action",
                "wait",
                "1",
                "-",
                "and",
                "or",
                "not",
                "in",
                "is",
                "to",
                "between",
                "blank",
            ]
        )
    )
)
def test_no_condition_gives_a_traceback(words):
    table = {"V1": [1], "flag": [True], "action": ["go"], "reward": [0]}
    with contextlib.suppress(SurefootError):
        log = surefoot.read(table, state=["V1", "flag"], one_step=True, forbidden=[" ".join(words)])
        assert log.allowed.all()


def test_typed_cells_in_a_database(tmp_path):
    """Case 51: DuckDB holds NaN to be more than any number, and has float32, dates and booleans."""
    columns = (Column("x"), Column("day", ("2026-03-01", "2026-03-02")), Column("flag", ("false", "true")))
    yes, no = Leaf((1, 0)), Leaf((0, 1))
    root = Branch(Question(0, 0.1, True), Branch(Question(1, 1.0), Branch(Question(2, 1.0), yes, no), no), no)
    tree = TreePolicy(PolicyMetadata("tree", Roles(), columns, (0, 1), 1.0, None), root)
    for kind in ("DATE", "TIMESTAMP"):
        rows = f"SELECT unnest(['0.1', 'nan', '0.2', NULL])::FLOAT x, {kind} '2026-03-02' AS day, true flag"
        assert duckdb.sql(f"SELECT {tree.sql()} FROM ({rows})").fetchall() == [(1,), (1,), (0,), (1,)]
        assert tree.act(duckdb.sql(rows)).tolist() == [1, 1, 0, 1]


def test_hundreds_of_labels(tmp_path):
    random, labels = np.random.default_rng(0), tuple(f"store {number}" for number in range(600))
    states, pairs = States((Column("store", labels),), np.arange(600.0)[:, None]), np.arange(600) * 3
    metadata = PolicyMetadata("mle", Roles(), states.columns, (0.5, 1.0, 2.0), 1.0, None)
    policy = TabularPolicy(
        metadata, states, PolicyTable(random.integers(3, size=(1, 600)), np.eye(3)), pairs, pairs
    )
    assert_exports_agree(policy, pd.DataFrame({"store": [*map(str.upper, labels), "store 600"]}), tmp_path)


@pytest.mark.parametrize("path", KEPT, ids=name_of)
def test_every_kept_policy_is_exported(path, tmp_path):
    random, policy = np.random.default_rng(0), surefoot.load(path)
    rows = pd.DataFrame({"pain": random.choice(["low", "high", " High", "new", ""], 200)})
    rows = rows.assign(
        level=random.choice([0, 1, 2, 3, np.nan, 1.5, -40], 200), step=random.integers(4, size=200)
    )
    if not is_mixing(policy):
        assert_exports_agree(
            policy, rows, tmp_path, sql=path.stem in ("fitted-linear", "fitted", "tabular", "tree")
        )
        return
    with pytest.raises(SurefootError, match="at random"):
        surefoot.export(policy, tmp_path / "p.sql")
    surefoot.export(policy, tmp_path / "p.onnx")
    advice, probabilities = in_onnx_runtime(
        tmp_path / "p.onnx", rows.assign(draw=(draw := random.random(200)))
    )
    assert np.allclose(probabilities, policy.probabilities(rows))
    assert advice == policy.labels[(probabilities.cumsum(axis=1) <= draw[:, None]).sum(axis=1)].tolist()


@pytest.mark.parametrize("actions", [3, 30])
def test_the_default_learners_policy_is_exported(actions, tmp_path):
    def drawn(rows):
        table = pd.DataFrame({"x": random.standard_t(2, rows), "y": random.normal(size=rows)})
        return table.assign(store=random.integers(20, size=rows).astype(str)).mask(
            random.random((rows, 3)) < 0.05
        )

    random = np.random.default_rng(0)
    table = drawn(1000)
    usual = actions * (0.5 + 0.15 * table["y"].fillna(0))
    table["action"] = (usual + random.normal(0, actions / 4, 1000)).clip(0, actions - 1).astype(int)
    best = 0.5 + 0.3 * np.tanh(table["x"].fillna(0)) + 0.2 * (table["store"] == "3")
    table["reward"] = random.normal(0, 0.05, 1000) - (table["action"] / actions - best) ** 2
    log = surefoot.read(
        table,
        state=["x", "y", "store"],
        categorical=["store"],
        one_step=True,
        forbidden="y > 1 and action > 1",
    )
    policy, rows = surefoot.fit(log, holdout=0).policy, drawn(400)
    assert len(set(policy.act(rows))) > 2
    assert_exports_agree(policy, rows, tmp_path, sql=actions == 3)


def test_a_policy_on_combinations_of_labels_is_exported(tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.choice(list("pqrs"), 4000) for name in "abc"})
    action, best = (
        random.integers(2, size=4000),
        random.integers(2, size=64)[rows.groupby(list("abc")).ngroup()],
    )
    log = surefoot.read(
        rows.assign(action=action, reward=1.0 * (action == best)), state=list("abc"), one_step=True
    )
    policy = surefoot.fit(log, "fqi", holdout=0).policy
    assert np.mean(policy.act(rows) == best) > 0.9
    rows.loc[:20, "a"] = "new"
    assert_exports_agree(policy, rows[:400], tmp_path)


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", str(FOLDER / "tree.policy"), "-o", "tree.sql"]) == 0
    assert Path("tree.sql").read_bytes().decode() == surefoot.load(FOLDER / "tree.policy").sql() + "\n"
    assert main(["export", str(FOLDER / "tree.policy"), "-o", "tree.csv"]) == 1
    assert main(["export", str(FOLDER / "fitted-table.policy"), "-o", "table.sql"]) == 1
    assert "export it as ONNX" in capsys.readouterr().err and [path.name for path in Path().iterdir()] == [
        "tree.sql"
    ]
