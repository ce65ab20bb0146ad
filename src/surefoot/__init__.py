"""Offline reinforcement learning: a table of past decisions in, a better policy and its honest value out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefoot import theory as theory
    from surefoot.api.act import act as act
    from surefoot.api.collect import collect as collect
    from surefoot.api.demo import demo as demo
    from surefoot.api.evaluate import evaluate as evaluate
    from surefoot.api.evaluate import rank as rank
    from surefoot.api.explore import explore as explore
    from surefoot.api.export import export as export
    from surefoot.api.fit import compare as compare
    from surefoot.api.fit import fit as fit
    from surefoot.api.improve import improve as improve
    from surefoot.api.inspect import inspect as inspect
    from surefoot.core.validation import SurefootError as SurefootError
    from surefoot.data.log import Log as Log
    from surefoot.ingest.read import read as read
    from surefoot.mdp.problem import MDP as MDP
    from surefoot.mdp.solvers.solve import solve as solve
    from surefoot.policy.base import Policy as Policy
    from surefoot.policy.file.loading import load as load

# Loaded on first use, so that `surefoot --help` does not wait for NumPy, DuckDB and Numba.
_HOMES = {
    "act": "surefoot.api.act",
    "compare": "surefoot.api.fit",
    "collect": "surefoot.api.collect",
    "demo": "surefoot.api.demo",
    "evaluate": "surefoot.api.evaluate",
    "rank": "surefoot.api.evaluate",
    "explore": "surefoot.api.explore",
    "export": "surefoot.api.export",
    "fit": "surefoot.api.fit",
    "improve": "surefoot.api.improve",
    "inspect": "surefoot.api.inspect",
    "Policy": "surefoot.policy",
    "load": "surefoot.policy",
    "Log": "surefoot.data.log",
    "MDP": "surefoot.mdp.problem",
    "SurefootError": "surefoot.core.validation",
    "read": "surefoot.ingest.read",
    "solve": "surefoot.mdp.solvers.solve",
    "theory": "surefoot.theory",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'surefoot' has no attribute {name!r}")
    home = import_module(_HOMES[name])
    return home if home.__name__ == f"surefoot.{name}" else getattr(home, name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
