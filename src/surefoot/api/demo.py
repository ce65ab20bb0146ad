"""The main job on a simulated log, where the claims can be set beside the truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.api.fit import fit
from surefoot.api.results import Fit, Reportable
from surefoot.core.validation import is_whole, require
from surefoot.envs.catalog import MONTHS, OFFERS, as_words, subscribers
from surefoot.ingest.read import read
from surefoot.report.summary import demo_text

MAX_CUSTOMERS = 10_000_000


@dataclass(frozen=True, repr=False)
class Demo(Reportable):
    table: dict[str, Any]
    result: Fit
    truth: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | {"truth": self.truth}

    @property
    def findings(self) -> dict[str, Any]:
        call = f"surefoot.demo({self.result.episodes}, seed={self.result.settings['seed']})"
        return self.result.findings | {"truth": self.truth, "log": "a simulated log", "python": call}

    @property
    def sources(self) -> tuple[Path, ...]:
        return ()

    def __repr__(self) -> str:
        return demo_text(self.to_dict())


def demo(episodes: int = 20_000, seed: int = 0) -> Demo:
    """Simulate a log of so many subscribers, fit a policy to it, and set the result beside the truth.

    The `Demo` has the simulated `table`, the `result` of `fit`, and the `truth`: the exact values of today's
    practice, of the policy and of the best policy.
    """
    require(is_whole(episodes, 2, MAX_CUSTOMERS), "episodes", f"from 2 to {MAX_CUSTOMERS:,}", episodes)
    require(is_whole(seed, 0), "seed", "a whole number from 0 up", seed)
    world, habit = subscribers()
    drawn = world.draw(habit, episodes, seed)
    table = {"customer": drawn["episode"], "month": drawn["step"], **as_words(drawn["state"])}
    table |= {
        "offer": np.array(OFFERS)[drawn["action"]],
        "profit": drawn["reward"],
        "terminal": drawn["terminal"],
    }
    log = read(
        table, episode="customer", time="month", state=["plan", "usage"], action="offer", reward="profit"
    )
    result = fit(log, seed=seed, reward_range=(0, world.reward.max()))

    step, state = np.indices((MONTHS, world.states)).reshape(2, -1)
    advice = np.zeros((len(step), len(OFFERS)))
    places = [OFFERS.index(str(action)) for action in result.policy.actions]
    advice[:, places] = result.policy.probabilities({"step": step, **as_words(state)})
    return Demo(
        table, result, {"logged": world.value(habit), "policy": world.value(advice), "optimum": world.optimum}
    )
