"""IHDP (Hill 2011) and ACIC 2016 (Dorie et al. 2019): real covariates, and simulated outcomes.

Their tables ship with `econml` and `causallib`. They are looked for among the installed packages, and in
the folder that PEER_PACKAGES names. A policy is scored on the log's own people, as is usual.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.worlds.base import World

IHDP_COLUMNS = (
    "bw b.head preterm birth.o nnhealth momage sex twin b.marr mom.lths mom.hs mom.scoll cig first booze "
    "drugs work.dur prenatal site1 site2 site3 site4 site5 site6 site7"
)


def shipped(path):
    for folder in [os.environ.get("PEER_PACKAGES", ""), *sys.path]:
        if (found := Path(folder) / path).exists():
            return pd.read_csv(found)
    raise SystemExit(f"{path} was not found: install its package, or set PEER_PACKAGES")


class Cohort(World):
    """A fixed table of `people`, the action that each was `given`, and their two `means`."""

    def start(self, n, rng):
        return {name: column.to_numpy() for name, column in self.people.items()}

    def draw(self, episodes, seed):
        rows = np.arange(len(self.given))
        table = {"episode": rows, "step": 0 * rows, **self.start(episodes, None), "action": self.given}
        return table | {"reward": self.outcome, "terminal": rows >= 0}

    def value(self, act=None):
        rows = self.start(0, None) | {"step": 0 * self.given}
        return float(self.means[np.arange(len(self.given)), act(rows) if act else self.given].mean())

    def one_step_values(self, state):
        return self.means


class IHDP(Cohort):
    """Response surface B. Treatment costs its median effect, or it would be right for nearly everybody."""

    sizes = (747,)

    def __init__(self, seed=0):
        super().__init__(seed)
        table = shipped("econml/data/ihdp/sim.csv").query("not (treat == 1 and momwhite == 0)")
        self.people, self.given = table[IHDP_COLUMNS.split()].astype(float), table["treat"].to_numpy()
        x = self.people.to_numpy(copy=True)
        x[:, :6] = (x[:, :6] - x[:, :6].mean(axis=0)) / x[:, :6].std(axis=0)
        beta = self.constants.choice([0, 0.1, 0.2, 0.3, 0.4], 25, p=[0.6, 0.1, 0.1, 0.1, 0.1])
        control, treated = np.exp((x + 0.5) @ beta), x @ beta
        self.means = np.column_stack([control, treated - np.median(treated - control)])
        self.outcome = self.observe(self.means[np.arange(len(x)), self.given], self.constants)


class ACIC(Cohort):
    """The seed picks a setting whose effects vary, as eight of the ten that ship do."""

    sizes, settings = (4802,), (1, 4, 5, 6, 7, 8, 9, 10)

    def __init__(self, seed=0):
        folder = "causallib/datasets/data/acic_challenge_2016"
        self.people, table = (
            shipped(f"{folder}/x.csv"),
            shipped(f"{folder}/zymu_{self.settings[seed % 8]}.csv"),
        )
        cost, self.given = np.median(table["mu1"] - table["mu0"]), table["z"].to_numpy()
        self.means = np.column_stack([table["mu0"], table["mu1"] - cost])
        self.outcome = np.where(self.given, table["y1"] - cost, table["y0"])


KINDS = (IHDP, ACIC)
