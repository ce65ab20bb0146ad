"""Bilinear-UCB. In round t, follow the most hopeful hypothesis that the data still allow:

    f_t = argmax_g V_g(s_0)   such that, for all h,   Σ_{i<t} (E_{D_{h,i}} ℓ(s, a, s', g))² ≤ R².

Q-type: a ~ π_f, and ℓ = Q_g(s, a) − r − V_g(s'). V-type: a is uniform, and ℓ has the weight A·1(a = π_g(s)).
Generative: the V-type, but every action is sampled at s, so the weight is 1(a = π_g(s)).

For Q*, each mean is sub-Gaussian with σ = W·w/(2√m), where W is the width of the returns' range and w the
root mean square of the weight. T of their squares sum to over R² = σ²(T + 2√(Tx) + 2x) with probability
at most e⁻ˣ. δ is shared by that, the V-type's w, the mean over starts and the measured returns.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.core.progress import announce
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, is_whole, require, require_one_of
from surefoot.mdp.bonus import hoeffding_bonus
from surefoot.mdp.problem import MDP
from surefoot.mdp.validation import check_delta, check_seed, checked_range
from surefoot.online.environment import opened
from surefoot.online.generative import Simulator
from surefoot.online.hypotheses import FiniteVersionSpace, Hypotheses
from surefoot.online.linear_class import LinearHypotheses, LinearVersionSpace
from surefoot.online.rollouts import Act, Played, Simulated, Triples

Kind = Literal["Q", "V", "generative"]


@dataclass(frozen=True, eq=False)
class Elimination:
    member: Any
    """The hypothesis whose policy earned the most: its number, or in a linear class each step's θ."""
    bound: float | None
    """If Q* is in the class, with probability 1 − δ that policy loses no more.

    None under your own radius, and for a linear class, whose search may miss the most hopeful member.
    """
    converged: bool
    """Whether a policy earned what its hypothesis promised, to within ε."""
    rounds: int
    episodes: int
    version_space: Ints | None
    """The hypotheses that the data still allow, if they can be listed."""
    radius: float
    act: Act
    """`act(states, step)`: that policy's actions."""


def bilinear_ucb(
    env: Any,
    hypotheses: Hypotheses | LinearHypotheses,
    kind: Kind = "Q",
    *,
    epsilon: float = 0.05,
    delta: float = 0.05,
    batch: int = 2000,
    rounds: int = 30,
    radius: float | None = None,
    return_range: Range = (0.0, 1.0),
    seed: int = 0,
) -> Elimination:
    """`env` is a Gymnasium environment, a Simulator or an MDP. `batch` is m, and `rounds` is T.

    `return_range` must hold the sum of the rewards from any step on.
    """
    low, high = checked_range(return_range, "return_range")
    check_delta(delta)
    check_seed(seed)
    known = isinstance(hypotheses, Hypotheses | LinearHypotheses)
    require(known, "hypotheses", "a Hypotheses or a LinearHypotheses", type(hypotheses).__name__)
    require_one_of("kind", kind, get_args(Kind))
    for name, count in (("batch", batch), ("rounds", rounds)):
        require(is_whole(count, 1), name, "a whole number from 1 up", count)
    for name, size in (("epsilon", epsilon), ("radius", 0 if radius is None else radius)):
        require(isinstance(size, int | float) and size >= 0, name, "a number from 0 up", size)
    horizon, rng = hypotheses.horizon, np.random.default_rng(seed)
    with _sampling(env, kind, horizon, seed, rng) as world:
        if (limit := radius) is None:
            limit = _radius(kind, high - low, world.actions, batch, rounds, horizon, delta)
        space: FiniteVersionSpace | LinearVersionSpace
        if isinstance(hypotheses, Hypotheses):
            space = FiniteVersionSpace(hypotheses, world.starts(batch), world.actions, limit)
        else:
            space = LinearVersionSpace(hypotheses, world.starts(batch), world.actions, limit, rng)
        earned: list[tuple[float, Any]] = []
        hopeful = space.most_hopeful()
        for done in range(rounds):
            announce("Eliminating hypotheses", done / rounds)
            if hopeful is None:
                break
            member, promised = hopeful
            followed = world.roll(act := space.greedy(member), batch, horizon - 1)
            earned.append((_mean_return(followed, batch, (low, high)), member))
            if converged := bool(promised - earned[-1][0] <= epsilon):
                break
            for step, data in enumerate(followed):
                if kind == "V":
                    data = world.roll(_deviating(act, step, world.actions, rng), batch, step)[step]
                elif kind == "generative" and isinstance(world, Simulated):
                    data = world.every_action(data)
                space.add(step, data, (world.actions if kind == "V" else 1) / batch, own_action=kind != "Q")
            hopeful = space.most_hopeful()
    if hopeful is None:
        raise SurefootError(
            f"after round {len(earned)} no hypothesis fits the data: the class is wrong (it does not "
            f"hold Q*), or the radius {limit:.3g} is too small"
        )
    (value, member), played = max(earned, key=lambda each: each[0]), len(earned)
    slack = 2 * float(hoeffding_bonus(np.array(batch), high - low, math.log(4 * rounds / delta)))
    alive = space.alive if isinstance(space, FiniteVersionSpace) else None
    bound = max(promised - value + slack, 0.0) if radius is None and alive is not None else None
    episodes = batch * (played + (played - converged) * horizon * (kind == "V"))
    return Elimination(member, bound, converged, played, episodes, alive, limit, space.greedy(member))


def _radius(
    kind: Kind, span: float, actions: int, batch: int, rounds: int, horizon: int, delta: float
) -> float:
    x, weight = math.log(4 * horizon / delta), 1.0
    if kind == "V":  # about one row in A takes π_g's action
        excess = float(hoeffding_bonus(np.array(batch), 1.0, x + math.log(rounds)))
        weight = actions * math.sqrt(min(1 / actions + excess, 1.0))
    return span * weight / (2 * math.sqrt(batch)) * math.sqrt(rounds + 2 * math.sqrt(rounds * x) + 2 * x)


@contextmanager
def _sampling(
    env: Any, kind: Kind, horizon: int, seed: int, rng: np.random.Generator
) -> Iterator[Played | Simulated]:
    if kind == "generative" or isinstance(env, Simulator | MDP):
        yield Simulated(Simulator.of(env), rng)
    else:
        with opened(env) as world:
            yield Played(world, horizon, seed)


def _deviating(act: Act, at: int, actions: int, rng: np.random.Generator) -> Act:
    return lambda states, step: rng.integers(actions, size=len(states)) if step == at else act(states, step)


def _mean_return(steps: list[Triples], episodes: int, possible: Range) -> float:
    ahead: Floats = np.zeros(episodes)
    rounding = 1e-9 * (possible[1] - possible[0])
    for now in reversed(steps):
        ahead = ahead + group_sum(now.episode, now.reward, episodes)
        seen = ahead[now.episode]
        if len(outside := seen[(seen < possible[0] - rounding) | (seen > possible[1] + rounding)]):
            raise SurefootError(
                f"return_range is {possible[0]:g} to {possible[1]:g}, but rewards summed to {outside[0]:g}"
            )
    return float(ahead.mean())
