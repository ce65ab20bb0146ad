"""The policies that keep to a budget: one that charges for what it spends, and a mixture of two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize
from surefoot.data.schema import States
from surefoot.policy.base import Advantage, Policy, PolicyTable
from surefoot.policy.fitted import FittedPolicy
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata
from surefoot.policy.tree import TreePolicy


def blended(first: PolicyTable, second: PolicyTable, share: float) -> PolicyTable:
    """At each decision, `first` with probability `share`, and otherwise `second`."""
    one, other = first.index.astype(np.int64), second.index.astype(np.int64)
    if one.ndim == 2:
        stages = np.arange(max(len(one), len(other)))
        one, other = (index.take(stages, axis=0, mode="clip") for index in (one, other))
    pairs, index = factorize((one * len(second.table) + other).ravel())
    own, others = first.table[pairs // len(second.table)], second.table[pairs % len(second.table)]
    return PolicyTable(index.reshape(one.shape), others + share * (own - others))


def expected_costs(costs: FittedPolicy | Floats, states: States) -> Floats:
    """c(s, a), from each action's fixed cost or from a fit to the negated costs."""
    if isinstance(costs, FittedPolicy):
        return -np.nan_to_num(costs.q_values(states, np.zeros(len(states), dtype=np.int64)))
    return costs


@dataclass(frozen=True, eq=False, repr=False)
class PricedPolicy(Policy):
    """For one step: π(s) = argmax_a of the pessimistic Q(s, a) − λ·c(s, a). Its values leave the cost out."""

    kind = "priced"
    metadata: PolicyMetadata
    rewards: FittedPolicy
    costs: FittedPolicy | Floats
    price: float
    """λ, the reward that a unit of cost must buy."""

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        net = self.rewards.scores(states, rule) - self.price * expected_costs(self.costs, states)
        return PolicyTable.certain(net.argmax(axis=1), len(self.actions))

    def support(self, states: States, action: Ints) -> Ints:
        return self.rewards.support(states, action)

    def q_values(self, states: States, stage: Ints) -> Floats:
        return self.rewards.q_values(states, stage)

    def advantage(self, states: States, stage: Ints, action: Ints) -> Advantage:
        return self.rewards.advantage(states, stage, action)

    def pack(self) -> tuple[Header, Arrays]:
        if isinstance(self.costs, FittedPolicy):
            parts, arrays = _pack_parts([self.rewards, self.costs])
        else:
            parts, arrays = _pack_parts([self.rewards])
            arrays["costs"] = self.costs
        return {"price": self.price, "parts": parts}, arrays

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        rewards, *fitted = _unpack_parts(metadata, header["parts"], arrays, FittedPolicy)
        costs = fitted[0] if fitted else arrays["costs"].reshape(len(metadata.actions))
        if not (0 <= header["price"] < math.inf and (fitted or np.isfinite(costs).all())):
            raise ValueError("its price or its costs are not numbers")
        return cls(metadata, rewards, costs, header["price"])


@dataclass(frozen=True, eq=False, repr=False)
class MixedPolicy(Policy):
    """At each decision it follows `dear` with probability `share`, and otherwise `cheap`."""

    kind = "mixed"
    metadata: PolicyMetadata
    dear: Policy
    cheap: Policy
    share: float
    valuer: FittedPolicy
    """Holds Q of the mixture, in the log's own rewards. It chooses nothing."""

    @property
    def n_stages(self) -> int:
        return max(self.dear.n_stages, self.cheap.n_stages)

    @property
    def n_value_stages(self) -> int:
        return max(self.n_stages, self.valuer.n_value_stages)

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        cheap = self.cheap.decide(states, rule)
        return blended(self.dear.decide(states, rule), cheap, self.share) if self.share else cheap

    def support(self, states: States, action: Ints) -> Ints:
        return self.valuer.support(states, action)

    def q_values(self, states: States, stage: Ints) -> Floats:
        return self.valuer.q_values(states, stage)

    def advantage(self, states: States, stage: Ints, action: Ints) -> Advantage:
        return self.valuer.advantage(states, stage, action)

    def pack(self) -> tuple[Header, Arrays]:
        parts, arrays = _pack_parts([self.dear, self.cheap, self.valuer])
        return {"share": self.share, "parts": parts}, arrays

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        kinds = FittedPolicy, PricedPolicy, TreePolicy
        dear, cheap, valuer = _unpack_parts(metadata, header["parts"], arrays, *kinds)
        if not (0 <= header["share"] <= 1 and isinstance(valuer, FittedPolicy)):
            raise ValueError("its share is not a chance, or it holds no values")
        return cls(metadata, dear, cheap, header["share"], valuer)


def _pack_parts(parts: Sequence[Any]) -> tuple[list[Header], Arrays]:
    """An array that several parts share is stored once."""
    headers, arrays, names = [], Arrays(), dict[int, str]()
    for part in parts:
        header, own = part.pack()
        stored = {name: names.setdefault(id(array), f"part_{len(names)}") for name, array in own.items()}
        arrays |= {stored[name]: array for name, array in own.items()}
        headers.append({"kind": part.kind, "policy": header, "arrays": stored})
    return headers, arrays


def _unpack_parts(
    metadata: PolicyMetadata, headers: list[Header], arrays: Arrays, *kinds: type[Policy]
) -> list[Any]:
    return [
        {kind.kind: kind for kind in kinds}[part["kind"]].unpack(
            metadata, part["policy"], {name: arrays[stored] for name, stored in part["arrays"].items()}
        )
        for part in headers
    ]
