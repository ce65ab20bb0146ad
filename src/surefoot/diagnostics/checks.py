"""Tests of what the claims rest on."""

from surefoot.core.task import TimeStructure
from surefoot.data.log import Dataset
from surefoot.data.splitting import in_rounds
from surefoot.diagnostics.calendar import confounding_cycle
from surefoot.diagnostics.leak import check_leak
from surefoot.diagnostics.markov import check_markov, propensities_vary
from surefoot.diagnostics.overlap import check_overlap
from surefoot.diagnostics.result import Check
from surefoot.diagnostics.stationarity import check_drift, check_rounds
from surefoot.diagnostics.subject import Subject

__all__ = ["Check", "check_log", "propensities_vary"]


def check_log(log: Dataset, timing: TimeStructure, seed: int) -> dict[str, Check]:
    """The checks "markov", "drift", "leak" and "overlap", for any kind of log."""
    subject = Subject(log.sample, timing, seed)
    rounds = check_rounds(log, subject) if in_rounds(log) else None
    return {
        "markov": confounding_cycle(subject.tested, subject.trend_p_value) or check_markov(subject),
        "drift": rounds or check_drift(subject),
        "leak": check_leak(subject),
        "overlap": check_overlap(log, subject),
    }
