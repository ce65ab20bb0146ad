"""A plan for the next round of data, as `collect` and the report give it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.notes import warnings_in
from surefoot.core.settings import Settings
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.data.schema import ARM_COLUMN, EXPLORE, KINDS, TRIAL, USUAL
from surefoot.data.sketch import LogSketch
from surefoot.data.state_kind import needs_features
from surefoot.design.plan import RANGE, Aim, Design, Outlook, design_round
from surefoot.ope.context import EvaluationContext
from surefoot.policy import PolicyMetadata, TabularPolicy
from surefoot.policy.privacy import without_lone_states
from surefoot.report.plans import collection_text

LISTED = 20
MIN_EPISODES = 4
MAX_PAIRS = 5_000_000


@dataclass(frozen=True, repr=False)
class Collection:
    design: Design
    log: Log
    warnings: list[str]

    @property
    def outlook(self) -> Outlook:
        return self.design.outlook

    @property
    def policy(self) -> TabularPolicy:
        """The logging policy. To certify, it is the very one that the next `fit` learns and judges."""
        return without_lone_states(self.design.policy, self.log)

    @property
    def forecast(self) -> int | None:
        """New episodes that give an even chance of `certified`; None if no gain shows."""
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

    def table(self, most: int | None = None) -> dict[str, NDArray[Any]]:
        """The pairs to try. Those that gain most rows, for what they have, come first."""
        design, states = self.design, self.log.states
        planned = design.planned_rows.round()
        ranked = np.argsort(-planned / np.sqrt(design.logged_rows + 1), kind="stable")
        order = ranked[planned[ranked] > 0][:most]
        return {
            "state": np.array([states.describe(state) for state in design.state[order]], dtype=object),
            "action": np.array(self.log.actions, dtype=object)[design.action[order]],
            "logged_rows": design.logged_rows[order].astype(np.int64),
            "planned_rows": planned[order].astype(np.int64),
        }

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        design, table = self.design, self.table(LISTED)
        spread = RANGE * design.gain_error
        gain = {"estimate": design.gain, "low": design.gain - spread, "high": design.gain + spread}
        return {
            "outlook": design.outlook,
            "episodes": self.log.episodes,
            "gain": None if design.outlook == "blocked" else gain,
            "forecast": design.needed and asdict(design.needed),
            "aim": design.aim,
            "arm_column": self.log.roles.gathered or ARM_COLUMN,
            "arms": self.arms,
            "thin_share": design.thin_share,
            "pairs": [dict(zip(table, row)) for row in zip(*(column.tolist() for column in table.values()))],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        return collection_text(self.to_dict())


def plan_collection(
    log: Log, settings: Settings, certified: bool, budget: int | None = None, aim: Aim = "auto"
) -> Collection:
    """`certified` is whether the log already proves a gain."""
    require_plannable(log)
    metadata = PolicyMetadata.of(log, "collect", settings.gamma, settings.horizon, LogSketch.of(log))
    context = EvaluationContext(log, settings)
    return Collection(
        design_round(context, metadata, certified, budget, aim), log, warnings_in(context.notes())
    )


def require_plannable(log: Log) -> None:
    if log.bare_transitions or log.episodes < MIN_EPISODES:
        found = "its rows are not grouped into episodes" if log.bare_transitions else f"it has {log.episodes}"
        raise SurefootError(
            f"{log.name}: collect plans episodes and needs at least {MIN_EPISODES}, but {found}"
        )
    if needs_features(log) or len(log.states) * len(log.actions) > MAX_PAIRS:
        raise SurefootError(
            f"{log.name}: collect counts rows by state and action, so states must recur, but there are "
            f"{len(log.states):,} in {log.rows:,} rows. Group measurements into bands, or name fewer"
        )
