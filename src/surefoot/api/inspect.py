"""What a log holds, with no learning."""

from dataclasses import asdict, dataclass
from typing import Any

from surefoot.api.roles import columns_by_role
from surefoot.core.notes import assumptions_in, warnings_in
from surefoot.core.settings import Settings
from surefoot.data.log import Dataset
from surefoot.data.splitting import as_judged
from surefoot.diagnostics.overlap import overlap_of
from surefoot.diagnostics.time_structure import has_finite_value
from surefoot.ingest.read import as_log
from surefoot.ingest.sources.opening import Source
from surefoot.ope.context import EvaluationContext
from surefoot.partition import Cluster
from surefoot.partition.store import MemoryLimit
from surefoot.report.plans import inspection_text


@dataclass(frozen=True, repr=False)
class Inspection:
    findings: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.findings

    def __repr__(self) -> str:
        return inspection_text(self.findings)


def inspect(
    log: Dataset | Source,
    *,
    gamma: float = 1.0,
    horizon: int | None = None,
    delta: float = 0.05,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
) -> Inspection:
    """Episodes, endings, coverage and the checks. `logged` is None if it needs a `gamma` or a `horizon`."""
    settings = Settings(gamma, horizon, delta)
    log = as_log(log, memory_limit, cluster)
    judged = as_judged(log, gamma, horizon)
    valued = has_finite_value(judged, gamma, horizon)
    # The checks are the same under any discount.
    context = EvaluationContext(judged, settings if valued else Settings(gamma=0.5))
    timing, stats, rewards = context.task.timing, log.stats, log.reward_spans.both
    ended = int(stats.ended.sum())
    return Inspection(
        {
            "episodes": log.episodes,
            "rows": log.rows,
            "roles": columns_by_role(log.roles),
            "lengths": {
                "least": int(stats.lengths[0]),
                "median": stats.median_length,
                "most": stats.longest,
            },
            "endings": {"ended": ended, "cut_off": log.episodes - ended, "clock": timing.clock},
            "rewards": asdict(rewards),
            "logged": asdict(context.logged_interval(delta)) if valued else None,
            "coverage": asdict(overlap_of(log)),
            "checks": {name: asdict(check) for name, check in context.checks.items()},
            "assumptions": assumptions_in(context.notes()) if valued else list(log.assumptions),
            "warnings": warnings_in(context.notes()),
        }
    )
