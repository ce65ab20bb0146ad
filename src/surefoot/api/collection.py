"""A plan for the next round of data, as `collect` and the report give it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from surefoot.api.case import Case
from surefoot.api.training import Trainer
from surefoot.core.notes import warnings_in
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.data.schema import ARM_COLUMN, EXPLORE, KINDS, TRIAL, USUAL
from surefoot.data.sketch import LogSketch
from surefoot.design.plan import Aim, Design, Outlook, PairPlan, design_round
from surefoot.diagnostics.overlap import THIN
from surefoot.learners.registry import Recipe
from surefoot.ope.estimate import quantile
from surefoot.ope.verdict import Verdict
from surefoot.policy import NO_RULE, FittedPolicy, Policy, PolicyMetadata, PolicyTable, TabularPolicy
from surefoot.policy.fitted import EpsilonGreedyPolicy
from surefoot.policy.privacy import without_lone_states
from surefoot.report.plans import collection_text

LISTED = 20
MIN_EPISODES = 4
PAIR_COLUMNS = ("state", "action", "logged_rows", "planned_rows")


@dataclass(frozen=True, repr=False)
class Collection:
    """What `collect` gives: how many new episodes to gather, and by which policies."""

    design: Design
    trainer: Trainer

    @property
    def log(self) -> Log:
        return self.trainer.context.log.whole()

    @property
    def outlook(self) -> Outlook:
        return self.design.outlook

    @property
    def target(self) -> Literal["certified", "likely"]:
        """The verdict that the forecast is for. It is `likely` where no log of this kind can give a proof."""
        return "likely" if self.design.why_no_proof else "certified"

    @property
    def forecast(self) -> int | None:
        """New episodes that give an even chance of `target`; None if no gain shows."""
        needed = self.design.needed
        return needed.episodes if needed else 0 if self.outlook == "certified" else None

    @property
    def arms(self) -> dict[str, int]:
        """How many new episodes to gather under each label of the log's `surefoot_arm` column."""
        design, number = self.design, self.log.rounds + 1
        kind = KINDS[TRIAL if design.aim == "certify" else EXPLORE]
        return {
            f"{kind}-{number}": design.planned_episodes,
            f"{KINDS[USUAL]}-{number}": design.usual_episodes,
        }

    @cached_property
    def policy(self) -> Policy:
        """The logging policy. In a trial, it is the very one that the next `fit` learns and judges."""
        design, context, sketch = self.design, self.trainer.context, LogSketch.of(self.log)
        policy: Policy
        if design.aim == "certify":
            policy = self.trainer.learn(self.log, sketch).policy
        elif design.pairs:
            settings = context.settings
            metadata = PolicyMetadata.of(self.log, "collect", settings.gamma, settings.horizon, sketch)
            policy = _explorer(self.log, design.pairs, metadata)
        else:
            greedy = Trainer(context, Recipe("fqi")).learn(self.log, sketch).policy
            assert isinstance(greedy, FittedPolicy)
            policy = EpsilonGreedyPolicy(greedy.metadata, greedy, design.epsilon)
        return policy.with_metadata(method="collect", recipe={"minimize": context.settings.minimize})

    @property
    def warnings(self) -> list[str]:
        return warnings_in(self.trainer.context.notes())

    def table(self, most: int | None = None) -> dict[str, NDArray[Any]]:
        """The pairs to try, if states recur. Those that gain most rows, for what they have, come first."""
        if (pairs := self.design.pairs) is None:
            return {name: np.zeros(0, dtype=np.int64) for name in PAIR_COLUMNS}
        planned = pairs.planned_rows.round()
        ranked = np.argsort(-planned / np.sqrt(pairs.logged_rows + 1), kind="stable")
        order = ranked[planned[ranked] > 0][:most]
        columns = (
            np.array([self.log.states.describe(state) for state in pairs.state[order]], dtype=object),
            np.array(self.log.actions, dtype=object)[pairs.action[order]],
            pairs.logged_rows[order].astype(np.int64),
            planned[order].astype(np.int64),
        )
        return dict(zip(PAIR_COLUMNS, columns))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        design, table, gain = self.design, self.table(LISTED), None
        if design.prospect and design.outlook != "blocked":
            centre, spread = design.prospect.gain, quantile(0.2) * design.prospect.error
            gain = {"estimate": centre, "low": centre - spread, "high": centre + spread}
        return {
            "outlook": design.outlook,
            "target": self.target,
            "why_no_guarantee": design.why_no_proof,
            "episodes": self.log.episodes,
            "gain": gain,
            "forecast": design.needed and asdict(design.needed),
            "aim": design.aim,
            "epsilon": design.epsilon or None,
            "arm_column": self.log.roles.gathered or ARM_COLUMN,
            "propensity_column": self.log.roles.propensity if self.log.has_propensities else None,
            "arms": self.arms,
            "thin_share": design.pairs and float(np.mean(design.pairs.logged_rows < THIN)),
            "pairs": [dict(zip(table, row)) for row in zip(*(column.tolist() for column in table.values()))],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        return collection_text(self.to_dict())


def plan_collection(case: Case, verdict: Verdict, budget: int | None = None, aim: Aim = "auto") -> Collection:
    """For the default policy on the case's log. `verdict` is what `fit` is known to say of that policy."""
    require_plannable(log := case.context.log.whole())
    trainer = case.budgeting.trainer if case.budgeting else Trainer(case.context, Recipe())
    assessment = case.assessment if case.cross_fits_default else trainer.cross_fit(trainer.table(log))
    if assessment is None:
        raise SurefootError(f"{log.name}: collect needs independent episodes, but all these belong together")
    return Collection(design_round(assessment, trainer.table, verdict, budget, aim), trainer)


def require_plannable(log: Log) -> None:
    if log.bare_transitions or log.episodes < MIN_EPISODES:
        found = "its rows are not grouped into episodes" if log.bare_transitions else f"it has {log.episodes}"
        raise SurefootError(
            f"{log.name}: collect plans episodes and needs at least {MIN_EPISODES}, but {found}"
        )


def _explorer(log: Log, pairs: PairPlan, metadata: PolicyMetadata) -> TabularPolicy:
    actions = len(log.actions)
    table = np.concatenate([np.eye(actions), np.zeros((len(log.states), actions))])
    table[actions + pairs.state, pairs.action] = pairs.exploring
    index = np.where(table[actions:].any(axis=1), actions + np.arange(len(log.states)), NO_RULE)[None]
    visits = log.visits.keys, log.visits.n.astype(np.int64)
    return without_lone_states(TabularPolicy(metadata, log.states, PolicyTable(index, table), *visits), log)
