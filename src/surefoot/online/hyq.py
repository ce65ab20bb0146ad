"""Hy-Q (Song et al. 2023): act greedily, add what was seen to the log, and run fitted Q-iteration on both.

There is no pessimism: where the fit is too hopeful the policy goes, and the new rows mend it. The only bonus
is for novelty, until some episodes have shown what is rewarded.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, Bools, Floats
from surefoot.core.progress import listening
from surefoot.core.settings import Settings
from surefoot.learners.fqi import as_function_class
from surefoot.online.buffer import UNKNOWN_STEP, WENT_ON, Buffer, Experience, joined, outcomes, record_type
from surefoot.online.loop import ANY_ACTION, default_epsilon
from surefoot.online.novelty import novelty, novelty_weight
from surefoot.online.spaces import Spaces
from surefoot.policy import FittedPolicy, PolicyMetadata
from surefoot.regress import Forest, FunctionClass, Goal, Greedy, Prototypes, Transitions
from surefoot.regress.chooser import Chooser, Support, stage_of_step_for
from surefoot.regress.classes.validation import FOLDS, clearly_worse
from surefoot.regress.encoding import encoding_for
from surefoot.regress.fitted_q import StageFunction, iterate, nearest_stage
from surefoot.regress.fqi import FQI_TOLERANCE
from surefoot.regress.interface import QFunction, at_most
from surefoot.regress.support import local_counts

ENCODING_ROWS = 100_000
COMPARISONS = 3
"""At how many of the steps the classes are compared. The steps before keep the winner."""
FEW_ROWS = 1000
"""With fewer, one fold cannot tell the classes apart and speed is no concern: the least error on all wins."""
FIRST_ROUND, GROWTH = 10, 1.3
"""It fits again once it has this many times the online episodes of the last fit, and ten more."""


class Refit:
    """`stages` holds the functions, and `encoding` makes their features."""

    def __init__(
        self,
        rows: Experience,
        spaces: Spaces,
        settings: Settings,
        function_class: FunctionClass | None,
        rng: np.random.Generator,
        masks: dict[bytes, Bools],
        curiosity: float,
    ) -> None:
        """`masks` holds the actions allowed in the states that have shown one. `curiosity` weighs novelty."""
        self._spaces, self._gamma, self._rng, self._masks = spaces, settings.gamma, rng, masks
        sample = spaces.values(at_most(rows["state"], ENCODING_ROWS)).astype(np.float64)
        self.encoding = encoding_for(sample, [column.labels is not None for column in spaces.columns])
        if curiosity:
            rows = rows.copy()
            rows["reward"] += curiosity * novelty(self.encoding(spaces.values(rows["next_state"])))
        if steps := _common_length(rows, settings.horizon):
            self.stages = self._step_by_step(rows, steps, function_class)
        else:
            goal = Goal(settings.gamma, settings.horizon, staged=settings.horizon is not None)
            self.stages = self._regress(self.transitions(rows), goal, function_class or Forest())

    def transitions(self, rows: Experience, successors: bool = True) -> Transitions:
        """Without `successors`, each row ends. A next state is stored apart only on an episode's last row."""
        last = (np.diff(rows["episode"], append=-1) != 0) & (rows["outcome"] == WENT_ON) & successors
        states = np.concatenate([rows["state"], rows["next_state"][last]])
        after = np.where(last, len(rows) - 1 + np.cumsum(last), np.arange(1, len(rows) + 1))
        return Transitions(
            features=self.encoding(self._spaces.values(states)),
            actions=len(self._spaces.actions),
            state=np.arange(len(rows)),
            action=rows["action"].copy(),
            reward=rows["reward"].copy(),
            next_state=outcomes(rows, after) if successors else np.full(len(rows), TERMINATED),
            episode=rows["episode"].copy(),
            allowed=self._allowed(states) if successors else None,
        )

    def _allowed(self, states: NDArray[Any]) -> Bools | None:
        if not self._masks:
            return None
        anything = np.ones(len(self._spaces.actions), dtype=np.bool_)
        return np.array([self._masks.get(state.tobytes(), anything) for state in states])

    def _step_by_step(
        self, rows: Experience, steps: int, given: FunctionClass | None
    ) -> tuple[StageFunction, ...]:
        stages: list[StageFunction] = []
        for step in reversed(range(steps)):
            now = rows[rows["step"] == step]
            if stages:  # a truncated row's own state stands in for the one that followed
                following = stages[0].function(self.encoding(self._spaces.values(now["next_state"])))
                now["reward"] += self._gamma * _best(following, self._allowed(now["next_state"]))
            data = self.transitions(now, successors=False)
            if len(stages) % -(-steps // COMPARISONS) == 0:
                chosen = given or self._better_class(data)
            (stage,) = self._regress(data, Goal(self._gamma, 1), chosen)
            stages.insert(0, replace(stage, steps_left=len(stages) + 1))
        return tuple(stages)

    def _better_class(self, data: Transitions) -> FunctionClass:
        """Prototypes, which are far quicker, unless a forest is clearly better on held-out rows."""
        if data.rows < FOLDS:
            return Forest()
        fold, used = data.folds(FOLDS, self._rng), FOLDS if data.rows < FEW_ROWS else 1
        splits = [(data.take(fold != k)[0], data.take(fold == k)[0]) for k in range(used)]

        def errors(function_class: FunctionClass) -> Floats:
            misses = []
            for train, test in splits:
                (stage,) = self._regress(train, Goal(self._gamma, 1), function_class)
                misses.append(stage.function(test.features).ravel()[test.pair] - test.reward)
            return np.concatenate(misses) ** 2

        prototypes, forest = errors(Prototypes()), errors(Forest())
        worse = prototypes.mean() > forest.mean() if used > 1 else clearly_worse(prototypes, forest)
        return Forest() if worse else Prototypes()

    def _regress(
        self, data: Transitions, goal: Goal, function_class: FunctionClass
    ) -> tuple[StageFunction, ...]:
        with listening(lambda *_: None):  # progress is counted in episodes
            regression = function_class.prepare(data, self._rng)
            return iterate(
                regression, goal, lambda _: lambda q, *_: _best(q, data.allowed), FQI_TOLERANCE, ""
            ).stages


def _best(q: Floats, allowed: Bools | None) -> Floats:
    """V(s) = max_a Q(s, a)."""
    return (q if allowed is None else np.where(allowed, q, -np.inf)).max(axis=1)


def _common_length(rows: Experience, horizon: int | None) -> int | None:
    """The number of steps, if only the clock or the horizon stops an episode and every step has rows."""
    step, ended = rows["step"], rows["outcome"] == TERMINATED
    steps = horizon or int(step.max()) + 1
    if (
        (step == UNKNOWN_STEP).any()
        or ended[step < steps - 1].any()
        or len(np.unique(step[step < steps])) < steps
    ):
        return None
    last = ended[step == steps - 1]
    return steps if horizon or (last.all() and len(last) > 1) else None


class HyQ:
    name = "hy-q"

    def __init__(self, spaces: Spaces, settings: Settings, function_class: Any, buffer: Buffer) -> None:
        self._spaces, self._settings = spaces, settings
        self._class = None if function_class is None else as_function_class(function_class)
        self._rows: Experience = np.empty(0, record_type(spaces))
        self._buffer, self._masks = buffer, dict[bytes, Bools]()
        self._epsilon = default_epsilon(settings)
        self._rules: list[QFunction] = []
        self._rng, self._due = np.random.default_rng([settings.seed, 6]), 0.0

    def remember(self, rows: Experience) -> None:
        self._rows = joined(self._rows, rows)
        longest = self._rows["step"].max(initial=UNKNOWN_STEP) + 1
        self._epsilon = default_epsilon(self._settings, longest or np.inf)

    def epsilon(self, episode: int) -> float:
        return self._epsilon

    def begin(self, episode: int) -> None:
        if episode < self._due:
            return
        self.remember(self._buffer.unread())
        self._due = max(episode + FIRST_ROUND, episode * GROWTH)
        if len(self._rows):
            fit = self._refit(self._rows, novelty_weight(self._rows))
            steps = max(1, *(stage.steps_left for stage in fit.stages))
            self._encoding = fit.encoding
            self._rules = [nearest_stage(fit.stages, left).function for left in range(steps, 0, -1)]

    def choose(self, state: Floats, step: int, mask: Bools | None) -> int:
        if mask is not None:
            self._masks[np.asarray(state).tobytes()] = mask
        if not self._rules:
            return ANY_ACTION
        function = self._rules[min(step, len(self._rules) - 1)]
        q = function(self._encoding(self._spaces.values(np.array([state]))))[0]
        return int((q if mask is None else np.where(mask, q, -np.inf)).argmax())

    def policy(self, logged: Experience, gathered: Experience, metadata: PolicyMetadata) -> FittedPolicy:
        return self._greedy(joined(logged, gathered), 0.0, metadata)

    def exploring_policy(self, rows: Experience, metadata: PolicyMetadata) -> FittedPolicy:
        """What it would follow next."""
        return self._greedy(rows, novelty_weight(rows), metadata)

    def _greedy(self, rows: Experience, curiosity: float, metadata: PolicyMetadata) -> FittedPolicy:
        fit = self._refit(rows, curiosity)
        coverage = local_counts(fit.transitions(rows, successors=False), self._rng)
        greedy = Greedy(fit.stages, coverage, None, 0.0)
        return FittedPolicy(
            metadata, Chooser(Support(fit.encoding, coverage), greedy, stage_of_step_for(greedy, None), None)
        )

    def _refit(self, rows: Experience, curiosity: float) -> Refit:
        return Refit(rows, self._spaces, self._settings, self._class, self._rng, self._masks, curiosity)
