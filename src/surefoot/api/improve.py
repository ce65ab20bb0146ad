"""Learning by trying: start from a log if there is one, explore, and hand back the best policy found."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.core.files import PathLike
from surefoot.core.progress import announce
from surefoot.core.settings import Settings
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, is_whole, require
from surefoot.data.log import Log
from surefoot.data.schema import States
from surefoot.ingest.read import as_log
from surefoot.ingest.sources.opening import Source
from surefoot.learners.pevi import Bonus
from surefoot.online.buffer import (
    Buffer,
    Columns,
    Experience,
    as_table,
    first_rows,
    joined,
    log_of,
    record_type,
    returns_of,
)
from surefoot.online.environment import identity, opened, time_limit
from surefoot.online.journal import Journal
from surefoot.online.loop import (
    Agent,
    EnvRunner,
    check_epsilon,
    gather,
    logged_rows,
    reach_of,
)
from surefoot.online.optimistic import BonusChoice, Constants, UcbVi
from surefoot.online.spaces import ObservationEncoder, Spaces, layout_of
from surefoot.policy import Policy, PolicyMetadata
from surefoot.policy.observations import OBSERVATION
from surefoot.report.plans import improvement_text

REACHES_PER_EPISODE = 10
"""An episode with no limit is truncated once discounting leaves e⁻¹⁰ of a reward."""


@dataclass(frozen=True, eq=False, repr=False)
class Improvement:
    policy: Policy
    method: str
    logged_rows: int
    resumed: int
    """How many of the episodes came from an earlier run."""
    checked: Floats
    """The returns of `policy` in episodes that it did not learn from."""
    rows: Experience
    spaces: Spaces
    settings: Settings

    @cached_property
    def returns(self) -> Floats:
        """The discounted return of each exploring episode."""
        return returns_of(self.rows, self.settings.gamma)

    @cached_property
    def table(self) -> Columns:
        """What was gathered, as columns."""
        return as_table(self.rows, self.spaces)

    @cached_property
    def log(self) -> Log:
        """What was gathered, ready for `fit`."""
        return log_of(self.rows, self.spaces)

    def to_dict(self) -> dict[str, Any]:
        tenth = math.ceil(len(self.returns) / 10)
        return {
            "method": self.method,
            "episodes": len(self.returns),
            "rows": len(self.rows),
            "resumed_episodes": self.resumed,
            "logged_rows": self.logged_rows,
            "gamma": self.settings.gamma,
            "horizon": self.settings.horizon,
            "delta": self.settings.delta,
            "exploring": {
                "first_tenth": float(self.returns[:tenth].mean()),
                "last_tenth": float(self.returns[-tenth:].mean()),
            },
            "policy": _measured(self.checked, self.settings.delta) if len(self.checked) else None,
        }

    def __repr__(self) -> str:
        return improvement_text(self.to_dict())


def _measured(returns: Floats, delta: float) -> dict[str, float | None]:
    """Student's interval, widened for skew; or none if nothing varied, which says little of rare outcomes."""
    from scipy.special import ndtri, stdtrit

    mean, count, low, high = float(returns.mean()), len(returns), None, None
    if np.ptp(returns) > 1e-9 * np.abs(returns).max():
        # As Agresti and Coull do for a proportion: z²/2 more episodes at each extreme.
        extra = ndtri(1 - delta / 2) ** 2 / 2
        values, weights = np.append(returns, [returns.min(), returns.max()]), np.ones(count + 2)
        weights[count:] = extra
        centre = np.average(values, weights=weights)
        error = math.sqrt(np.average((values - centre) ** 2, weights=weights) / (weights.sum() - 1))
        half = stdtrit(count - 1, 1 - delta / 2) * error
        low, high = float(min(centre, mean) - half), float(max(centre, mean) + half)
    return {"estimate": mean, "low": low, "high": high, "episodes": count}


def improve(
    env: Any,
    log: Log | Source | None = None,
    episodes: int = 1000,
    gamma: float = 0.99,
    seed: int = 0,
    *,
    horizon: int | None = None,
    save: PathLike | None = None,
    check: int = 0,
    epsilon: float | None = None,
    reward_range: Range | None = None,
    bonus: Bonus = "bernstein",
    constants: Constants = "practical",
    delta: float = 0.05,
    function_class: Any = None,
) -> Improvement:
    """Explore an environment, by UCB-VI if its states can be listed and otherwise by Hy-Q.

    Args:
        env: A Gymnasium environment with Discrete actions, or its id.
        log: Earlier decisions in the same environment, with a state column for each part of an observation.
        episodes: How many to gather, counting those already in `save`.
        gamma: What a reward one step later is worth.
        seed: Settles the environment's draws and the learner's.
        horizon: How many steps count. The policy then depends on the step.
        save: A log to write the rows to as they come. If an earlier run wrote it, that run is resumed.
        check: How many more episodes measure the final policy. With 0, nothing is claimed for it.
        epsilon: The probability of a uniformly random action; by default about one an episode,
            and under UCB-VI ever fewer.
        reward_range: The least and the most that one reward can be. Otherwise UCB-VI goes by those seen.
        bonus: UCB-VI's, "bernstein" or "hoeffding".
        constants: "theory" takes the lecture's, and needs `reward_range`.
        delta: The probability that the theory's bonus, or the interval from `check`, may be wrong.
        function_class: Hy-Q's, as for `fit`. Giving one selects Hy-Q even where states can be listed.
    """
    settings = Settings(gamma, horizon, delta, seed, reward_range, stages="shared")
    choice = BonusChoice(bonus, constants)
    require(is_whole(episodes, 1), "episodes", "a whole number from 1 up", episodes)
    require(is_whole(check, 0) and check != 1, "check", "0, or a whole number from 2 up", check)
    check_epsilon(epsilon)
    log = None if log is None else as_log(log).whole("improve")
    if log is not None and log.forbidden is not None:
        raise SurefootError("improve tries every action, so it cannot keep to --forbidden; use explore")
    with opened(env) as world:
        settings, steps = _with_limit(settings, time_limit(world))
        spaces = ObservationEncoder(world.observation_space, world.action_space).spaces
        spaces, sources = (spaces, ()) if log is None else (spaces.named_as(log), log.sources)
        nothing = np.empty(0, record_type(spaces))
        logged = nothing if log is None else logged_rows(log, spaces, settings)
        journal = None if save is None else Journal(save, spaces, identity(world), sources)
        with journal.recording() if journal else nullcontext((nothing, None)) as (earlier, record):
            buffer, done = Buffer(spaces, record), len(first_rows(earlier))
            agent = _agent(spaces, settings, choice, function_class, episodes, buffer)
            agent.remember(joined(logged, earlier))
            runner = EnvRunner(world, steps, [seed, done])
            gather(runner, agent, buffer, range(done, episodes), epsilon)
            rows = joined(earlier, buffer.rows())

            announce("Learning")
            known = spaces.roles, spaces.columns, spaces.actions, settings.gamma, settings.horizon
            recipe = {OBSERVATION: layout_of(world.observation_space)}
            metadata = PolicyMetadata(agent.name, *known, sources=sources, recipe=recipe)
            policy = agent.policy(logged, rows, metadata)
            checked = _returns(EnvRunner(world, steps, [seed, done, 1]), policy, spaces, check)
    return Improvement(policy, agent.name, len(logged), done, checked, rows, spaces, settings)


def _with_limit(settings: Settings, limit: int | None) -> tuple[Settings, int]:
    """Undiscounted, the environment's time limit is the horizon. Also the most steps to play."""
    if settings.gamma == 1 and settings.horizon is None:
        if limit is None:
            raise SurefootError("the environment has no time limit: give a --gamma below 1, or a --horizon")
        settings = replace(settings, horizon=limit)
    return settings, settings.horizon or limit or math.ceil(REACHES_PER_EPISODE * reach_of(settings))


def _agent(
    spaces: Spaces,
    settings: Settings,
    choice: BonusChoice,
    function_class: Any,
    episodes: int,
    buffer: Buffer,
) -> Agent:
    if spaces.table is not None and function_class is None:
        return UcbVi(spaces, settings, choice, episodes, buffer)
    from surefoot.online.hyq import HyQ

    if choice != BonusChoice():
        raise SurefootError("--bonus and --constants are for UCB-VI, but Hy-Q runs here and has no bonus")
    return HyQ(spaces, settings, function_class, buffer)


def _returns(runner: EnvRunner, policy: Policy, spaces: Spaces, episodes: int) -> Floats:
    def ranked(state: Any, stage: int) -> Ints:
        """The policy's action, and then the others by their values, for where a mask rules it out."""
        states = States(spaces.columns, spaces.values(np.array([state])).astype(np.float64))
        policy_table, q = policy.decide(states, np.array([stage])), policy.q_values(states, np.array([stage]))
        probability = policy_table.table[policy_table.index[0]]
        return np.lexsort((0 * probability if q is None else -q[0], -probability))

    def choose(state: Any, step: int, mask: Bools | None) -> int:
        order = ranking(state, min(step, policy.n_stages - 1))
        return int(order[0 if mask is None else mask[order].argmax()])

    ranking, returns = ranked if spaces.table is None else cache(ranked), np.empty(episodes)
    for episode in range(episodes):
        announce("Checking the policy", episode / episodes)
        runner.play(episode, choose, buffer := Buffer(spaces))
        (returns[episode],) = returns_of(buffer.rows(), policy.metadata.gamma)
    return returns
