"""Which data to gather next, and how much."""

from typing import Any, get_args

from surefoot.api.collection import Collection, plan_collection, require_plannable
from surefoot.api.fit import fit
from surefoot.core.settings import Settings, Stages
from surefoot.core.task import Range
from surefoot.core.validation import is_whole, require, require_one_of
from surefoot.data.log import Dataset
from surefoot.data.splitting import as_judged
from surefoot.design.plan import Aim
from surefoot.ingest.read import as_log
from surefoot.ingest.sources.opening import Source


def collect(
    log: Dataset | Source,
    budget: int | None = None,
    *,
    aim: Aim = "auto",
    gamma: float = 1.0,
    horizon: int | None = None,
    delta: float = 0.05,
    seed: int = 0,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    stages: Stages = "auto",
    minimize: bool = False,
    max_cost: float | None = None,
) -> Collection:
    """Plan the next round of episodes, and forecast how many `fit` needs to show a gain.

    The forecast is for `certified` if such a log can give a proof, and otherwise for `likely`.

    Args:
        log: From `read`, or a table whose columns are named for their roles. Forbidden actions stay so.
        budget: How many new episodes can be had. Otherwise twice the forecast; to explore, the log's size.
        aim: "certify" for a trial of the gain that shows, or "explore". "auto" explores while it is unclear.

    The rest are those that the next `fit` will be given.
    """
    settings = Settings(gamma, horizon, delta, seed, reward_range, return_range, stages)
    require(
        budget is None or is_whole(budget, 1, 10**12),
        "budget",
        "a whole number of episodes from 1 up",
        budget,
    )
    require_one_of("aim", aim, get_args(Aim))
    log = as_judged(as_log(log), gamma, horizon).whole("collect")
    require_plannable(log)
    options: dict[str, Any] = settings.keywords() | {"minimize": minimize, "max_cost": max_cost}
    today = fit(log, **options)
    return plan_collection(today.case, today.verdict, budget and int(budget), aim)
