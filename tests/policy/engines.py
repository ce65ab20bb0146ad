"""Running an exported policy where Surefoot is not."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnxruntime
import pandas as pd


def in_databases(sql, rows):
    """The advice of SQLite, and of DuckDB."""
    rows = rows.assign(place=np.arange(len(rows)))
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect(config={"threads": 1}) as duck:
        rows.to_sql("cases", lite, index=False)
        duck.register("cases", rows)
        query = f"SELECT {sql} FROM cases ORDER BY place"
        return [[row[0] for row in engine.execute(query).fetchall()] for engine in (lite, duck)]


def in_onnx_runtime(path, rows):
    """The advice, and the probabilities."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def fed(cells, kind):
        if kind == "tensor(double)":
            return cells.to_numpy(float)
        return np.array(["" if pd.isna(cell) else str(cell) for cell in cells], dtype=object)

    advice, probabilities = session.run(
        None, {own.name: fed(rows[own.name], own.type) for own in session.get_inputs()}
    )
    return advice.tolist(), probabilities
