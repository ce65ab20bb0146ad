"""The product's learners on the lectures' stylised data, for the figures and the theorems' tests."""

from typing import NamedTuple

import numpy as np

import surefoot
from surefoot.core.task import ReturnBounds, TimeStructure
from surefoot.learners import pevi as classic
from surefoot.learners.induction import backward_induction
from surefoot.mdp.empirical import EmpiricalModel
from surefoot.mdp.simulation import draw_successors
from surefoot.regress import fitted_q as loop
from surefoot.regress.goal import Goal
from surefoot.regress.interface import Regression, Transitions


class Learned(NamedTuple):
    policy: np.ndarray
    """(H, S)."""
    values: np.ndarray
    """What the learner claims, (H + 1, S)."""


def random_mdp(seed, states=5, actions=3, horizon=None, by_state=False):
    """With `by_state` the reward ignores the action, so a learner can gain only from the transitions."""
    random, stages = np.random.default_rng(seed), () if horizon is None else (horizon,)
    transitions = random.dirichlet(np.full(states, 0.5), (*stages, states, actions))
    rewards = random.random((*stages, states, 1 if by_state else actions))
    return surefoot.MDP(transitions, rewards * np.ones(actions))


def plug_in(counts):
    return _learn(counts, classic.plug_in)


def pevi(counts, delta):
    return _learn(counts, classic.PEVI(ReturnBounds(1.0, len(counts), (0, 1), (0, 1)), delta))


def _learn(counts, rule):
    horizon, states = len(counts), counts[0].states
    learned = Learned(np.zeros((horizon, states), dtype=int), np.zeros((horizon + 1, states)))

    def recorded(model, next_values, gamma, step):
        stage = rule(model, next_values, gamma, step)
        learned.policy[step, model.state[stage.policy > 0]] = model.action[stage.policy > 0]
        learned.values[step] = stage.values[:states]
        return stage

    timing = TimeStructure(1.0, horizon, deadline=True, separate=True)
    backward_induction([EmpiricalModel.of(stage) for stage in counts], timing, recorded)
    return learned


def two_arms():
    """The lecture's arms, of means 1/2 and 1/8: each leads by chance to a state that pays 1."""
    transitions = np.array([[[0, 1 / 2, 1 / 2], [0, 1 / 8, 7 / 8]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2])
    return surefoot.MDP(transitions, [[0, 0], [1, 1], [0, 0]], start=[1, 0, 0])


def tuples(mdp, nu, n, seed):
    """D = {(s, a, r, s')} with (s, a) ~ ν."""
    random, model = np.random.default_rng(seed), mdp.models[0]
    pair = np.repeat(np.arange(model.pairs), random.multinomial(n, nu.ravel()))
    rows = model.state[pair], model.action[pair], model.reward[pair], draw_successors(model, pair, random)
    return Transitions(np.eye(mdp.states, dtype=np.float32), mdp.actions, *rows, np.arange(n))


class LeastSquares(Regression):
    """The lecture's F: a finite class (|F|, S, A), or with None every table, which is linear with d = SA."""

    name, exact = "least squares", True

    def __init__(self, data, functions=None):
        super().__init__(data)
        self.functions, self.n = functions, self._by_pair(None)

    def function(self, targets):
        table = self._by_pair(targets.y) / np.maximum(self.n, 1)
        if self.functions is not None:
            table = self.functions[np.tensordot((self.functions - table) ** 2, self.n).argmin()]
        return lambda features: features @ table

    def _by_pair(self, values):
        data = self.data
        return np.bincount(data.pair, values, data.states * data.actions).reshape(data.states, -1)


def fqi(data, gamma, iterations, functions=None):
    """f_0 = 0, f_1, …, f_k from the product's fitted loop, with no pessimism."""
    goal = Goal(gamma, iterations, staged=True)
    fitted = loop.iterate(
        LeastSquares(data, functions), goal, lambda _: lambda q, *_: q.max(axis=1), 0.0, "FQI"
    )
    iterates = [stage.function(data.features) for stage in fitted.stages]
    return np.array([0 * iterates[0], *iterates])
