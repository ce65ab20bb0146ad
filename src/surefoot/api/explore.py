"""Experiments in the real world: hand out an exploring policy, and take the new rows back."""

from dataclasses import dataclass, replace
from typing import Any

from surefoot.core.files import PathLike
from surefoot.core.settings import Settings
from surefoot.core.task import Range
from surefoot.core.validation import is_whole, require
from surefoot.data.log import Log
from surefoot.data.state_kind import needs_features
from surefoot.ingest.read import as_log
from surefoot.ingest.sources.opening import Source
from surefoot.online.batches import exploring_policy
from surefoot.online.buffer import Buffer, write_log
from surefoot.online.loop import check_epsilon, default_epsilon, logged_rows
from surefoot.online.merging import merged, table_of
from surefoot.online.spaces import Spaces
from surefoot.policy import Policy, PolicyMetadata
from surefoot.policy.fitted import EpsilonGreedyPolicy
from surefoot.policy.privacy import without_lone_states
from surefoot.report.plans import experiment_text


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    policy: Policy
    """The one to follow in the next batch. It mixes actions, so draw them with `act`."""
    log: Log
    """The log and every batch as one, for `fit`. Batches are marked, so as not to pass for practice."""
    batches: int
    episodes: int

    def save_log(self, path: PathLike) -> None:
        write_log(table_of(self.log), path, self.log.sources)

    def to_dict(self) -> dict[str, Any]:
        sizes = {"episodes": self.log.episodes, "rows": self.log.rows, "batches": self.batches}
        return {"method": self.policy.metadata.method, **sizes, "next_episodes": self.episodes}

    def __repr__(self) -> str:
        return experiment_text(self.to_dict())


def explore(
    log: Log | Source,
    *batches: Log | Source,
    episodes: int = 100,
    gamma: float = 0.99,
    horizon: int | None = None,
    seed: int = 0,
    epsilon: float | None = None,
    reward_range: Range | None = None,
    function_class: Any = None,
) -> Experiment:
    """Plan the next `episodes`, from a log and the `batches` gathered since, oldest first.

    It tries only actions that they show somewhere, and never one that the log forbids. The other options
    are those of `improve`, except that with gamma 1 the horizon is the longest episode unless given.
    """
    settings = Settings(gamma, horizon, seed=seed, reward_range=reward_range, stages="shared")
    require(is_whole(episodes, 1), "episodes", "a whole number from 1 up", episodes)
    check_epsilon(epsilon)
    logs = [as_log(each).whole("explore") for each in (log, *batches)]
    whole = merged(logs)
    if gamma == 1 and horizon is None:
        settings = replace(settings, horizon=int(whole.lengths.max()))
    spaces = Spaces.of_log(whole, listed=function_class is None and not needs_features(whole))
    rows = logged_rows(whole, spaces, settings)
    epsilon = default_epsilon(settings) if epsilon is None else epsilon
    metadata = replace(
        PolicyMetadata.of(whole, "ucb-vi", settings.gamma, settings.horizon), roles=logs[0].roles
    )
    if spaces.table is not None:
        policy = exploring_policy(rows, spaces, settings, metadata, episodes, epsilon)
        return Experiment(without_lone_states(policy, whole), whole, len(batches), episodes)
    from surefoot.online.hyq import HyQ

    metadata = replace(metadata, method=HyQ.name)
    greedy = HyQ(spaces, settings, function_class, Buffer(spaces)).exploring_policy(rows, metadata)
    return Experiment(EpsilonGreedyPolicy(metadata, greedy, epsilon), whole, len(batches), episodes)
