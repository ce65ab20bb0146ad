"""How often the intervals of what-if rules and of segments cover the true gain.

python -m benchmarks.decisions.what_ifs [--runs 40] [CASE ...]

Every rule is judged with `by`. The segments of one run share δ, so they count as covering only if all do.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import surefoot
from benchmarks.common import markdown
from benchmarks.decisions.costed import outreach
from benchmarks.worlds import WORLDS

STARTS = 200_000


class Simulated(NamedTuple):
    """A world of `benchmarks.worlds`, with a column `side` that says whether `column` began above `cut`."""

    name: str
    episodes: int
    rule: dict
    change: Callable
    """The same rule, from the state and today's actions to the new ones."""
    column: str
    cut: float

    def judged(self, seed):
        world = WORLDS[self.name](0)
        table = world.draw(self.episodes, seed)
        first = table[self.column][table["step"] == 0]
        table["side"] = np.where(first > self.cut, "high", "low")[table["episode"]]
        log = surefoot.read(table, state=[*world.state_names(), "side"])
        return surefoot.evaluate(self.rule, log, otherwise="logged", by="side", gamma=world.gamma)

    def truth(self):
        world, own = WORLDS[self.name](0), np.random.default_rng(80)
        starts = world.start(STARTS, np.random.default_rng(1))

        def act(rows):
            step = int(rows["step"][0])
            return self.change(rows, world.behave({name: rows[name] for name in starts}, step, own))

        gains, high = world.returns(starts, act) - world.returns(starts), starts[self.column] > self.cut
        return gains.mean(), {"side=high": gains[high].mean(), "side=low": gains[~high].mean()}


class Counted(NamedTuple):
    """Outreach, where a function calls levels 2 and 3 and answers None for the rest."""

    episodes: int
    steps: int

    def judged(self, seed):
        log = outreach(steps=self.steps).log(self.episodes, seed)
        return surefoot.evaluate(lambda row: 1 if row["level"] in (2, 3) else None, log, by="level")

    def truth(self):
        world, values = outreach(steps=self.steps), np.zeros((2, 8))
        changed = np.where(np.isin(np.arange(8), (2, 3))[:, None], [0, 1], world.logger)
        for _ in range(self.steps):
            q = world.rewards + np.einsum("sat,pt->psa", world.moves, values)
            values = (np.array([changed, world.logger]) * q).sum(axis=2)
        gains = values[0] - values[1]
        return gains.mean(), {f"level={level}": gain for level, gain in enumerate(gains)}


def treat_if(column, cut, action):
    return {column: [f"> {cut}"], "action": [action]}, lambda s, a: np.where(s[column] > cut, action, a)


def less_if(column, cut, percent):
    rule = {column: [f"> {cut}"], "action": [f"-{percent}%"]}
    return rule, lambda s, a: np.where(s[column] > cut, a * (1 - percent / 100), a)


CASES = {
    "Ring: treat if x0 > 0.5": Simulated("Ring", 1500, *treat_if("x0", 0.5, 1), "x4", 0),
    "Loans: refuse if debt > 0.4": Simulated("Loans", 3000, *treat_if("debt", 0.4, 0), "score", 640),
    "Fertiliser: 10% less if soil > 50": Simulated("Fertiliser", 1500, *less_if("soil", 50, 10), "rain", 1),
    "Tutor, 6 steps: hardest if skill > 1": Simulated("Tutor", 500, *treat_if("skill", 1, 2), "mood", 0),
    "Fishery, 8 steps: 10% less": Simulated("Fishery", 300, *less_if("growth", 0, 10), "price", 1),
    "Outreach, 5 steps, discrete: None but for two levels": Counted(800, 5),
}


def covers(interval, truth):
    return interval["low"] - 1e-9 <= truth <= interval["high"] + 1e-9


def row(name, runs):
    case, found = CASES[name], []
    gain, by_segment = case.truth()
    for seed in range(runs):
        result = case.judged(seed).to_dict()
        if own := result["gain"]:
            segments = [covers(s["gain"], by_segment[s["where"]]) for s in result["segments"] if s["gain"]]
            shown = own["low"] > 0 if gain > 0 else own["high"] < 0
            found.append([covers(own, gain), all(segments), shown, own["high"] - own["low"], own["estimate"]])
    whole, segments, shown, width, estimate = np.sum(found, axis=0)
    return {
        "World and rule": name,
        "Episodes": f"{case.episodes:,}",
        "True gain": f"{gain:.3g}",
        "Mean estimate": f"{estimate / len(found):.3g}",
        "Width": f"{width / len(found):.2g}",
        "Sign shown": f"{shown:.0f}",
        "Gain covered": f"{whole:.0f} of {len(found)}",
        "All segments covered": f"{segments:.0f} of {len(found)}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="the first letters of their names")
    parser.add_argument("--runs", type=int, default=40)
    given = parser.parse_args()
    markdown(row(name, given.runs) for name in CASES if name.startswith(tuple(given.cases) or ""))


if __name__ == "__main__":
    main()
