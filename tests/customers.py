"""One offer to each customer. B is best where income is over 50,000, and nothing else matters."""

import numpy as np
import pandas as pd

import surefoot


def customers(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.integers(15_000, 90_000, rows),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
            "region": rng.choice(["north", "south", "o'er the sea"], rows),
            "member": rng.random(rows) < 0.4,
        }
    )


def best_offer(table):
    return np.where(table["income"] > 50_000, "B", "A")


def decisions(rows, best=best_offer):
    table, rng = customers(rows), np.random.default_rng(1)
    table["action"] = rng.choice(["A", "B"], rows)
    table["reward"] = (table["action"] == best(table)) + rng.normal(0, 0.2, rows)
    return table


def read_decisions(table, **options):
    return surefoot.read(table, state=["income", "age", "region", "member"], one_step=True, **options)
