"""Counts, models, the Bellman backup and the planners. Nothing here knows about tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefoot.mdp.policy_evaluation import occupancy as occupancy
    from surefoot.mdp.policy_evaluation import policy_value as policy_value
    from surefoot.mdp.policy_evaluation import policy_values as policy_values
    from surefoot.mdp.policy_evaluation import stage_occupancy as stage_occupancy
    from surefoot.mdp.policy_evaluation import visits as visits
    from surefoot.mdp.problem import MDP as MDP
    from surefoot.mdp.simulation import simulate as simulate
    from surefoot.mdp.solvers.solve import ConvergenceWarning as ConvergenceWarning
    from surefoot.mdp.solvers.solve import Solution as Solution
    from surefoot.mdp.solvers.solve import solve as solve

# Loaded on first use, so that counting does not wait for Numba.
_HOMES = {
    "MDP": "problem",
    **dict.fromkeys(["ConvergenceWarning", "Solution", "solve"], "solvers.solve"),
    **dict.fromkeys(
        ["occupancy", "policy_value", "policy_values", "stage_occupancy", "visits"], "policy_evaluation"
    ),
    "simulate": "simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
