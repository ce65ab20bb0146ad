"""What the policy that the whole log teaches is likely to gain. This guides a plan, and is never a claim.

No episode is kept from that policy. Where states are counted, its value is estimated three ways. Its own
model flatters it. Policies learned on half the log fall short of it. The cross-fitted estimate is less
biased, but wild where the log is thin, so it is held between those two and averaged with the second.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from surefoot.core.progress import announce
from surefoot.data.log import Dataset
from surefoot.data.splitting import KFold
from surefoot.ope.assessment import Assessment
from surefoot.ope.context import EvaluationContext
from surefoot.ope.estimate import quantile
from surefoot.ope.nuisance.tabular.fqe import TabularFQE
from surefoot.ope.nuisance.tabular.plug_in import plug_in_estimate
from surefoot.policy import PolicyTable

HALVINGS = 2

Teaching = Callable[[Dataset], PolicyTable]


@dataclass(frozen=True, eq=False)
class GainEstimate:
    gain: float
    error: float
    """The gain's standard error."""

    @classmethod
    def of(cls, assessment: Assessment, learn: Teaching) -> "GainEstimate":
        """`assessment` is by cross-fitting. Raises NoEstimateError if the log says nothing of the policy."""
        context, saved = assessment.context, assessment.saved
        assert saved is not None
        own, crossed = (
            context.model_of(context.log).value_in_sample(saved),
            assessment.estimates.found["mdr"].value,
        )
        if not context.tabular:
            gain = assessment.intervals(0.05)[1]
            # A policy falls short of the best by about half its flattery, and that goes as 1/n.
            further = max(own - crossed, 0) / (2 * len(assessment.policies) - 2)
            return cls(gain.estimate + further, (gain.high - gain.low) / 2 / quantile(0.05))
        halves, variance = np.mean([_by_halves(context, learn, seed) for seed in range(HALVINGS)], axis=0)
        value = (halves + np.median([own, halves, crossed])) / 2
        error = np.hypot(variance**0.5, (value - halves) / 2)  # what lifts it above the halves is less sure
        return cls(float(np.clip(value, *context.task.bounds)) - context.logged.value, float(error))

    def if_real(self, chance: float) -> float:
        """The size that the gain exceeds with that chance, given that there is one."""
        if not self.error:
            return self.gain
        return float(self.gain - self.error * ndtri(chance * ndtr(self.gain / self.error)))


def _by_halves(context: EvaluationContext, learn: Teaching, seed: int) -> tuple[float, float]:
    """The value that each half gives the other's policy, and the variance of its gain."""
    value, variance = 0.0, context.logged.variance
    halving = KFold.of(context.log, HALVINGS * context.settings.seed + seed, 2)
    for train, test, _ in halving.splits(context.log):
        announce("Estimating the gain")
        estimate = plug_in_estimate(TabularFQE.of(test, learn(train), context.task), test)[0]
        value += estimate.value / 2
        variance += estimate.variance / 4 - estimate.covariance(context.logged)
    return value, max(variance, 0.0)
