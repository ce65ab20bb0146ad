"""What every estimator asks of a nuisance model, whether it counts states or fits their columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from surefoot.core.arrays import Floats
from surefoot.core.reducers import Sums
from surefoot.core.task import Range
from surefoot.data.log import Dataset, Log
from surefoot.ope.estimate import Estimate, Moments
from surefoot.ope.sensitivity import TDResiduals, exposure_of
from surefoot.policy import PolicyTable

Policies = Sequence[PolicyTable]
"""One policy for all episodes, or for each fold the policy that was learned without it."""


class NoEstimateError(Exception):
    """The log cannot speak for the policy. The message says why, in plain words."""


class RowValues(NamedTuple):
    """Each row's, from coefficients that were fitted without its episode's fold."""

    start: Floats
    """V(s₀), for each episode."""
    td_error: Floats
    """r + γV(s′) − Q(s, a) at the row's own step."""
    density_ratio: Floats
    """d^π(s, a) / d^μ(s, a), with d summed over the steps."""
    residual: Floats
    """The TD error again, averaged over the steps at which the policy meets the row."""


Scoring = Callable[[Log, Floats, RowValues | None], Moments]
"""From some episodes, each row's ρ = π(a|s) / μ(a|s) and their values if any, to their scores."""


class WeightSummary(NamedTuple):
    """What an estimate stands on: sums over the rows."""

    weight: float
    squares: float
    pull_down: float
    pull_up: float
    exposed: float
    exposure: Sums

    @classmethod
    def of(cls, errors: TDResiduals) -> "WeightSummary":
        weight, squares = errors.weight, errors.weight**2
        pulls = (float(squares @ room.clip(0)) for room in (errors.room_below, errors.room_above))
        exposed = float(weight @ (1 - errors.propensity))
        return cls._make([float(weight.sum()), float(squares.sum()), *pulls, exposed, exposure_of(errors)])

    @property
    def leverage(self) -> Range:
        weight = max(self.weight, 1e-300)
        return self.pull_down / weight, self.pull_up / weight

    @property
    def effective_rows(self) -> float:
        return self.weight**2 / self.squares if self.squares > 0 else 0.0


class Imbalance(NamedTuple):
    """The column on which the weighted rows differ most from the states that the policy meets."""

    column: str
    size: float
    """In standard deviations."""
    effective_rows: float


@dataclass(frozen=True, eq=False)
class Nuisances:
    """A nuisance model's fit for one policy."""

    score: Callable[[Scoring], Moments]
    """Sums the scores over all episodes."""
    plug_in: float
    """The model's own value, with no correction."""
    weights: WeightSummary
    decisions: float
    unseen: float
    """The expected number of an episode's decisions, discounted, and of those that the log has no row for."""
    bias_bound: Range
    model_variance: float = 0.0
    """What the scores' own variance leaves out."""
    direct: Estimate | None = None
    """The plug-in with an interval, where it is efficient and needs no correction."""
    endless: bool = False
    """Whether the policy is mostly never seen to end, so that only as many steps count as the log shows."""
    imbalance: Imbalance | None = None

    def with_margins(self, scored: Estimate) -> Estimate:
        return replace(
            scored.widened(self.model_variance), leverage=self.weights.leverage, bias_bound=self.bias_bound
        )


class NuisanceModel(Protocol):
    @property
    def log(self) -> Dataset:
        """The episodes that it scores."""

    def fit(self, policies: Policies, with_values: bool) -> Nuisances:
        """Without `with_values`, a model that has a `direct` estimate may spare itself the folds."""

    def value_in_sample(self, policy: PolicyTable) -> float:
        """The estimate, with no interval, for a policy that these very episodes may have shaped."""

    def rough_values(self, policies: Policies) -> list[float]:
        """Of each policy by itself, only to choose among them."""


class Tails(Protocol):
    """What cut-off episodes would have gone on to earn under the behaviour policy."""

    def __call__(self, part: Log) -> tuple[Floats, Floats]:
        """For each episode: what its return lacks, and its share in the error of all those tails."""
