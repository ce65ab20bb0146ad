"""Worlds in which actions cost something, and the best policy for a budget is known exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

import surefoot
from benchmarks.worlds import WORLDS
from surefoot.core.arrays import pick

CASES, JITTERS = 20_000, 200


class OneStep:
    """A world of `benchmarks.worlds`, with the mean cost `cost(state, action)`."""

    def __init__(self, name, cost, noise=0.0):
        self.world, self.cost, self.noise = WORLDS[name](0), cost, noise
        self.cases = self.world.start(CASES, np.random.default_rng(1))
        self.rewards, self.costs = self._figures(self.world.actions)

    def log(self, episodes, seed):
        table = self.world.draw(episodes, seed)
        luck = np.random.default_rng([seed, 5]).lognormal(-(self.noise**2) / 2, self.noise, episodes)
        table["cost"] = self.cost(table, table["action"]) * luck
        return surefoot.read(table, state=self.world.state_names(), cost="cost")

    def truth(self, policy):
        """Its mean reward and its mean cost."""
        chances = policy.probabilities(self.cases)
        return tuple(float((chances * each).sum(axis=1).mean()) for each in self._figures(policy.actions))

    def at(self, price):
        best = np.arange(CASES), (self.rewards - price * self.costs).argmax(axis=1)
        return self.rewards[best].mean(), self.costs[best].mean()

    def best(self, budget):
        """By duality, the least over λ of max (reward − λ·cost) + λ·budget."""
        from scipy.optimize import minimize_scalar

        def dual(price):
            reward, cost = self.at(price)
            return reward - price * (cost - budget)

        return minimize_scalar(dual, bounds=(0, 100), options={"xatol": 1e-7}).fun

    def _figures(self, actions):
        return [
            np.column_stack([figure(np.full(CASES, action)) for action in actions])
            for figure in (
                lambda action: self.world.mean_reward(self.cases, action, 0),
                lambda action: self.cost(self.cases, action),
            )
        ]


@dataclass
class Chain:
    """A finite MDP over `steps` steps. If `measured`, the log shows only a real number near each state."""

    moves: np.ndarray
    """(states, actions, states). What a row lacks of 1 is the chance of ending."""
    rewards: np.ndarray
    costs: np.ndarray
    logger: np.ndarray
    steps: int
    measured: bool = False
    noise: float = 1.0

    @property
    def start(self):
        return np.full(len(self.moves), 1 / len(self.moves))

    def show(self, state, rng):
        if not self.measured:
            return {"level": state}
        others = {f"x{column}": rng.normal(size=len(state)) for column in range(3)}
        return {"level": state + rng.random(len(state))} | others

    def table(self, episodes, seed):
        rng, parts, states = np.random.default_rng([seed, 6]), [], len(self.moves)
        episode, state = np.arange(episodes), rng.integers(states, size=episodes)
        for step in range(self.steps):
            action = pick(self.logger[state], rng)
            moves = self.moves[state, action]
            after = pick(np.column_stack([moves, (1 - moves.sum(axis=1)).clip(0)]), rng)
            parts.append(
                {"episode": episode, "step": 0 * episode + step, **self.show(state, rng), "action": action}
                | {"reward": self.rewards[state, action] + self.noise * rng.normal(size=len(state))}
                | {
                    "cost": self.costs[state, action],
                    "terminal": (after == states) | (step + 1 == self.steps),
                }
            )
            episode, state = episode[after < states], after[after < states]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def log(self, episodes, seed):
        names = list(self.show(np.zeros(1), np.random.default_rng(0)))
        return surefoot.read(self.table(episodes, seed), state=names, cost="cost")

    def chances(self, policy):
        """(steps, states, actions)."""
        shape = self.steps, len(self.moves), JITTERS if self.measured else 1
        step, state, _ = np.indices(shape).reshape(3, -1)
        rows = self.show(state, np.random.default_rng(2)) | {"step": step}
        return policy.probabilities(rows).reshape(*shape, -1).mean(axis=2)

    def truth(self, policy):
        return self.following(self.chances(policy))

    def following(self, chances):
        here, reward, cost = self.start, 0.0, 0.0
        for rule in np.broadcast_to(chances, (self.steps, *self.rewards.shape)):
            visits = here[:, None] * rule
            reward, cost = reward + (visits * self.rewards).sum(), cost + (visits * self.costs).sum()
            here = np.einsum("sa,sat->t", visits, self.moves)
        return float(reward), float(cost)

    def at(self, price):
        values, rules = np.zeros(len(self.moves)), []
        for _ in range(self.steps):
            q = self.rewards - price * self.costs + self.moves @ values
            values, rules = q.max(axis=1), [np.eye(q.shape[1])[q.argmax(axis=1)], *rules]
        return self.following(np.array(rules))

    def best(self, budget):
        """The linear programme over occupancies."""
        states, actions = self.rewards.shape
        leaving, arriving = np.repeat(np.eye(states), actions, axis=1), self.moves.reshape(-1, states).T
        flow = np.kron(np.eye(self.steps), leaving) - np.kron(np.eye(self.steps, k=-1), arriving)
        rewards, costs = (np.tile(each.ravel(), self.steps) for each in (self.rewards, self.costs))
        supply = np.append(self.start, np.zeros(states * (self.steps - 1)))
        return -linprog(-rewards, costs[None], [budget], flow, supply).fun


def ladder(up, down, ending=0.0):
    """Moves of one rung, with those (states, actions) chances."""
    level = np.arange(len(up))
    rungs = (np.eye(len(up))[(level + by).clip(0, len(up) - 1)][:, None] for by in (1, -1, 0))
    moves = sum(chance[..., None] * rung for chance, rung in zip((up, down, 1 - up - down), rungs))
    return moves * np.asarray(1 - ending)[..., None]


def outreach(measured=False, steps=5):
    """A call lifts a customer's engagement, most of all from the middle."""
    level = np.arange(8.0)[:, None]
    up = 0.1 + 0.75 * np.exp(-((level - 3) ** 2) / 4) * [0, 1]
    return Chain(
        ladder(up, 0.3 * (1 - up)),
        0.5 * level * [1, 1],
        np.tile([0.0, 1.0], (8, 1)),
        np.tile([0.65, 0.35], (8, 1)),
        steps,
        measured,
    )


def upkeep(measured=False):
    """Leave, patch or overhaul a machine. Work costs more on a worn one, and a worn one may be scrapped."""
    wear = np.arange(10.0)[:, None] * np.ones(3)
    moves = ladder(0 * wear + [0.6, 0.1, 0.0], 0 * wear + [0.0, 0.5, 0.0], 0.015 * wear)
    moves[:, 2] = np.eye(10)[0] * 0.98
    logger = np.column_stack([6 - 0.4 * wear[:, 0], 2 + 0 * wear[:, 0], 0.5 + 0.2 * wear[:, 0]])
    costs = [0, 1, 3] * (1 + 0.1 * wear)
    return Chain(moves, 3 - 0.03 * wear**2, costs, logger / logger.sum(axis=1)[:, None], 7, measured)


def tangle(steps):
    """Thirty states with no order, four actions, and costs that are unrelated to anything."""
    rng = np.random.default_rng(3)
    costs = rng.gamma(2, 0.5, (30, 4)) * [0, 1, 1, 1]
    rewards = rng.normal(0, 0.5, (30, 4)) + 0.8 * np.sqrt(costs)
    return Chain(rng.dirichlet(np.full(30, 0.1), (30, 4)), rewards, costs, rng.dirichlet([6] * 4, 30), steps)


def treated(state, action):
    return 1.0 * (action > 0)


SHAPING = {
    "Linear effects": lambda: OneStep("Linear", treated),
    "Thresholds, noisy costs": lambda: OneStep("Thresholds", lambda s, a: a * np.exp(0.4 * s["x1"]), 0.5),
    "Outreach": outreach,
    "Outreach, real-valued": lambda: outreach(measured=True),
}
LATER = {
    "Ring": lambda: OneStep("Ring", treated),
    "Genes": lambda: OneStep("Genes", treated),
    "Clinics, noisy costs": lambda: OneStep("Clinics", lambda s, a: a * s["age"] / 50, 0.4),
    "Fertiliser, an amount": lambda: OneStep("Fertiliser", lambda s, a: a / 100),
    "Tangle, one step": lambda: tangle(1),
    "Tangle, four steps": lambda: tangle(4),
    "Upkeep": upkeep,
    "Upkeep, real-valued": lambda: upkeep(measured=True),
}
