"""The ways in which an action can matter: Q(s, a) = Σ_k g_k(s)·ψ_k(s, a), with ψ_0 = 1.

A label has a channel of its own. An amount has smooth ones, so that neighbouring amounts share evidence:
its departure d from the usual amount in that state, d², and curves in the amount itself. One more channel
is μ(a|s), so the fit can learn that practice knows what it is doing, or that it does not.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.interface import FEW_LEVELS, Amounts, Transitions
from surefoot.regress.series.candidates import HEIGHT

MAX_DEPARTURE = 4.0
"""In standard deviations. Further out d and d² are flat, so that a few odd rows cannot set them."""
BENDS = (0.2, 0.5, 0.8)
"""The quantiles of the amount at which its curve may bend."""
DEPARTURE, SQUARE, PRACTICE = np.eye(3)


@dataclass(frozen=True, eq=False)
class Channels:
    """ψ_k(s, a) = table[k, a] + mixing[k]·(d, d² − 1, μ(a|s) − Σ_b μ(b|s)²)."""

    table: Floats
    mixing: Floats
    levels: Floats
    """The amounts, in units of the departure's standard deviation. They are all 0 for labels."""

    def q(self, g: Floats, usual: Floats) -> Floats:
        """(actions, states), from g as (channels, states) and μ as (actions, states)."""
        slope, curve, trust = self.mixing.T @ g
        q = self.table.T @ g
        if self.mixing[:, 2].any():
            q += trust * (usual - np.einsum("as,as->s", usual, usual))
        if self.levels.any():
            d = _departure(self.levels[:, None], self.levels @ usual)
            q += d * (slope + curve * d) - curve
        return q

    def at(self, action: Ints, usual: Floats, amount: Floats | None = None) -> Floats:
        """(channels, rows): ψ of each row's action, whose `amount` may lie between the levels."""
        d = _departure(self.levels[action] if amount is None else amount, self.levels @ usual)
        likely = usual[action, np.arange(len(action))] - np.einsum("as,as->s", usual, usual)
        return self.table[:, action] + self.mixing @ np.stack([d, d * d - 1, likely])

    def usual(self, usual: Floats) -> Floats:
        """(channels, states): the mean of ψ under the behaviour policy."""
        d = _departure(self.levels[:, None], self.levels @ usual)
        moments = [np.einsum("as,as->s", usual, power) for power in (d, d * d - 1)]
        return self.table @ usual + self.mixing[:, :2] @ np.stack(moments)


def _departure(amount: Floats, usual: Floats) -> Floats:
    return (amount - usual).clip(-MAX_DEPARTURE, MAX_DEPARTURE)


def channels_for(data: Transitions, usual: Floats) -> tuple[Channels, Floats, tuple[range, ...]]:
    """The channels, ψ of each row, and the families of primary channels. `usual` is μ at the rows."""
    share = np.bincount(data.action, minlength=data.actions) / data.rows
    own = (np.eye(data.actions) - share[:, None])[int(data.actions <= 2) :] * HEIGHT
    if data.amounts is None or np.count_nonzero(share) < 2:
        table = np.vstack([np.ones(data.actions), own, np.zeros(data.actions)])
        mixing = np.vstack([np.zeros((1 + len(own), 3)), HEIGHT * PRACTICE])
        channels = Channels(table, mixing, np.zeros(data.actions))
        return channels, channels.at(data.action, usual), (range(1, 1 + len(own)),)
    few = data.amounts.may_be_codes()  # then each keeps a channel of its own too
    levels, logged = data.amounts.levels, data.amounts.logged.clip(*data.amounts.levels[[0, -1]])
    spread = max(float((logged - levels @ usual).std()), 0.05 * float(logged.std()))
    own = own if few else own[:0]
    curves, at_rows = _curves(Amounts(levels, logged), bends=data.actions > FEW_LEVELS)
    table = np.vstack(
        [np.ones(data.actions), np.zeros(data.actions), own, curves, np.zeros((1 + few, data.actions))]
    )
    further = [SQUARE / 2, HEIGHT * PRACTICE][: 1 + few]
    mixing = np.vstack([np.zeros(3), DEPARTURE, np.zeros((len(own) + len(curves), 3)), *further])
    channels = Channels(table, mixing, levels / spread)
    psi = channels.at(data.action, usual, logged / spread)
    psi[2 + len(own) : 2 + len(own) + len(curves)] = at_rows
    return channels, psi, (range(1, 2), range(2, 2 + len(own)))


def _curves(amounts: Amounts, bends: bool) -> tuple[Floats, Floats]:
    """The amount, its square and some hinges, each of unit spread: at the levels, and at the rows."""
    centre, spread = amounts.logged.mean(), amounts.logged.std()
    z = (np.concatenate(amounts) - centre) / spread
    knots = np.unique(np.quantile(z[len(amounts.levels) :], BENDS if bends else []))
    curves = np.stack([z, z * z, *(np.minimum(z, knot) for knot in knots)])
    logged = curves[:, len(amounts.levels) :]
    curves = (curves - logged.mean(axis=1, keepdims=True)) / np.maximum(
        logged.std(axis=1, keepdims=True), 0.2
    )
    return curves[:, : len(amounts.levels)], curves[:, len(amounts.levels) :]
