"""What `fit` and `evaluate` give back, as figures, text and a web page."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from surefoot.api.case import Case
from surefoot.api.follow_ups import follow_ups
from surefoot.api.roles import columns_by_role
from surefoot.core.arrays import Floats
from surefoot.core.files import PathLike, check_report, replacing
from surefoot.core.notes import Note, assumptions_in, warnings_in
from surefoot.diagnostics.checks import Check
from surefoot.explain.changes import Changes, changes_of
from surefoot.ope.estimate import Interval
from surefoot.ope.nuisance.interface import NoEstimateError
from surefoot.ope.verdict import Judgement, Verdict, judge
from surefoot.policy import Policy
from surefoot.report.summary import ranking_text, summary_text

Found = TypeVar("Found", bound="Evaluation")


class Reportable(ABC):
    @property
    @abstractmethod
    def findings(self) -> dict[str, Any]:
        """All that the report shows."""

    @property
    @abstractmethod
    def sources(self) -> Iterable[Path]:
        """The files that the report must not overwrite."""

    def report(self, path: PathLike, *, command: str | None = None) -> None:
        """Write one HTML file that needs no other. It shows `command`, or else Python, to repeat the run."""
        check_report(path, self.sources)
        text = self._page(command, whole=True)
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def _repr_html_(self) -> str:
        return self._page(None, whole=False)

    def _page(self, command: str | None, whole: bool) -> str:
        from surefoot.report.html import page

        return page(self.findings | {"command": command}, whole=whole)


@dataclass(frozen=True, repr=False)
class Evaluation(Reportable):
    """`judgement` is None where there is no figure for the policy, and `why_no_estimate` then says why."""

    method: str
    episodes: int
    rows: int
    logged: Interval
    judgement: Judgement | None
    why_no_estimate: str | None
    checks: dict[str, Check]
    notes: list[Note]
    settings: dict[str, Any]
    case: Case = field(compare=False)

    @staticmethod
    def fields_of(case: Case, notes: Iterable[Note], **settings: Any) -> dict[str, Any]:
        """Judges the case."""
        context, judgement, why_not = case.context, None, case.why_not_judged
        log, logged, losses = (
            context.log,
            context.logged_interval(context.settings.delta),
            context.settings.minimize,
        )
        if case.assessment:
            try:
                judgement = judge(case.assessment, case.delta)
            except NoEstimateError as error:
                why_not = str(error)
        shared = {name: getattr(context.settings, name) for name in ("gamma", "delta", "seed", "minimize")}
        return {
            "episodes": 1 if log.roles.episode and log.bare_transitions else log.episodes,
            "rows": log.rows,
            "logged": -logged if losses else logged,
            "judgement": judgement.as_losses() if judgement and losses else judgement,
            "why_no_estimate": why_not,
            "checks": context.checks | ({"balance": judgement.balance} if judgement else {}),
            "notes": [*notes, *context.notes(), *(judgement.notes if judgement else [])],
            "settings": shared | {"horizon": context.task.timing.horizon} | settings,
            "case": case,
        }

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict if self.judgement else "unproven"

    @property
    def assumptions(self) -> list[str]:
        return assumptions_in(self.notes)

    @property
    def warnings(self) -> list[str]:
        return warnings_in(self.notes)

    @cached_property
    def changes(self) -> Changes:
        """What the policy does, beside today's practice."""
        return changes_of(self.case.context.practice, self.case.policy_table)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        judged = asdict(self.judgement) if self.judgement else {}
        guarantee = judged.get("guarantee", {})
        return {
            "method": self.method,
            "episodes": self.episodes,
            "rows": self.rows,
            "roles": columns_by_role(self.case.context.log.roles),
            "logged": asdict(self.logged),
            "policy": {**judged["value"], "guarantee": guarantee["value"]} if judged else None,
            "verdict": self.verdict,
            "assumptions": self.assumptions,
            "warnings": self.warnings,
            "gain": judged.get("gain"),
            "why_no_estimate": self.why_no_estimate,
            "judged_by": judged.get("judged_by"),
            "judged_on": judged.get("episodes", 0),
            "guarantee_method": guarantee.get("method"),
            "why_no_guarantee": guarantee.get("why_not"),
            **{name: judged.get(name) for name in ("estimator", "estimators", "overlap", "confounding")},
            **deepcopy(self._follow_ups),
            "checks": {name: asdict(check) for name, check in self.checks.items()},
            "changes": asdict(self.changes),
            "settings": self.settings,
        }

    @cached_property
    def _follow_ups(self) -> dict[str, Any]:
        return follow_ups(self.case, judged=self.judgement is not None)

    @cached_property
    def findings(self) -> dict[str, Any]:
        from surefoot.api.findings import findings_of

        return findings_of(self.case, self.to_dict())

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.case.context.log.sources

    def __repr__(self) -> str:
        return summary_text(self.to_dict())


@dataclass(frozen=True, repr=False)
class Fit(Evaluation):
    """What `fit` gives: the `policy` that it learned, and all that an `Evaluation` says of it.

    `training` holds what the learner says of itself, none of which is a held-out figure.
    """

    policy: Policy
    training: dict[str, Any] = field(default_factory=dict)
    lower_values: Floats | None = None
    """PEVI's V̲ in the log's states: (H + 1, S) with a last row of zeros, or (1, S) with no deadline."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"training": self.training}


@dataclass(frozen=True, repr=False)
class Ranking(Reportable, Generic[Found]):
    """Best first. All the claims hold together with probability 1 − δ."""

    evaluations: dict[str, Found]

    @classmethod
    def of(cls, evaluations: Mapping[str, Found]) -> "Ranking[Found]":
        def low(name: str) -> float:
            judgement = evaluations[name].judgement
            if judgement and evaluations[name].settings["minimize"]:
                return -judgement.value.high
            return judgement.value.low if judgement else -math.inf

        return cls({name: evaluations[name] for name in sorted(evaluations, key=low, reverse=True)})

    def to_dict(self) -> dict[str, Any]:
        return {"ranking": [{"name": name, **found.to_dict()} for name, found in self.evaluations.items()]}

    @property
    def findings(self) -> dict[str, Any]:
        return self.best.findings | self.to_dict()

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.best.sources

    @property
    def best(self) -> Found:
        return next(iter(self.evaluations.values()))

    def __repr__(self) -> str:
        return ranking_text(self.to_dict())
