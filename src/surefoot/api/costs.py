"""What a policy costs, and gain against budget."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from surefoot.api.training import Trainer
from surefoot.core.progress import announce
from surefoot.data.log import Dataset
from surefoot.ope.assessment import Assessment
from surefoot.ope.estimate import Interval
from surefoot.ope.nuisance.interface import NoEstimateError

POINTS = 5


def cost_interval(costs: Assessment, delta: float, budgeted: bool) -> Interval:
    """Of the policy that is saved. Raises NoEstimateError if there is none.

    Actions that nearly tie in reward can differ much in cost, so the folds' policies need not cost what the
    saved one does. The interval therefore holds its own estimate's too. That one is the better, unless the
    policy was chosen for being cheap on these very episodes.
    """
    crossed = replace(costs, saved=None).intervals(delta)[0]
    if costs.saved is None:
        return crossed
    own = replace(costs, policies=(costs.saved,), saved=None).intervals(delta)[0]
    estimate = crossed.estimate if budgeted else own.estimate
    return Interval(estimate, min(crossed.low, own.low), max(crossed.high, own.high))


def budget_curve(
    trainer: Trainer, training: Dataset, own: Assessment, own_costs: Assessment, delta: float
) -> list[dict[str, Any]]:
    """Each point is learned and judged as `own` was. They share δ, so a budget may be picked among them."""
    assert trainer.max_cost is not None
    budgets, points = _budgets(*trainer.frontier(training).span, trainer.max_cost), []
    parts = list(own.context.folds.training_sets(own.log)) if len(own.policies) > 1 else [training]
    for done, budget in enumerate(budgets):
        announce("Trying other budgets", done / len(budgets))
        policies = own.policies
        if budget != trainer.max_cost:
            policies = tuple(trainer.frontier(part).within(budget, rough=True).table for part in parts)
        judges = [
            each if policies is own.policies else Assessment(each.context, each.log, policies, learned=True)
            for each in (own, own_costs)
        ]
        try:
            gain = judges[0].intervals(delta / len(budgets))[1]
            cost = cost_interval(judges[1], delta, budgeted=True)
        except NoEstimateError:
            continue
        points.append({"max_cost": budget, "cost": asdict(cost), "gain": asdict(gain)})
    return points


def _budgets(least: float, most: float, own: float) -> list[float]:
    """Round figures from the cheapest policy's cost to that of the best at any cost, and the user's own."""
    if not (gap := (most - least) / (POINTS - 1)) > 0.01 * max(abs(most), abs(least)):
        return [own]
    unit = 10.0 ** np.floor(np.log10(gap / 4))
    # A twentieth of a unit is a model's error, and must not lift a cost of 0 to the next round figure.
    even = np.ceil(np.linspace(least, most, POINTS) / unit - 0.05) * unit + 0.0
    return sorted({own, *(float(f"{each:.10g}") for each in even if abs(each - own) > gap / 2)})
