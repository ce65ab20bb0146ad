"""Safe policy improvement with baseline bootstrapping (SPIBB)."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.learners.induction import StepSolution, best_pairs, following
from surefoot.mdp.bellman import backup
from surefoot.mdp.empirical import EmpiricalModel


@dataclass(frozen=True)
class SPIBB:
    """Π_b-SPIBB (Laroche et al. 2019): a pair seen too rarely keeps its logged probability."""

    min_count: int

    def __call__(self, model: EmpiricalModel, next_values: Floats, gamma: float, step: int) -> StepSolution:
        q = backup(model, next_values, gamma).q
        rare = model.visits < self.min_count
        free = model.by_state(model.logged_policy * ~rare)[model.state]
        policy = model.logged_policy * rare + free * best_pairs(model, np.where(rare, -np.inf, q))
        return following(model, policy, q)
