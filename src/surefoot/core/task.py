"""What is being valued: the discount, the horizon, and the bounds on a return."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.core.notes import Note

Range = tuple[float, float]


@dataclass(frozen=True)
class ReturnBounds:
    """Rewards have one range on rows that end an episode and another on the rest.

    That keeps an outcome paid once, such as survival, from being counted at every step.
    """

    gamma: float
    horizon: int | None
    going: Range
    ending: Range
    returns: Range | None = None
    rewards_declared: bool = False

    @property
    def declared(self) -> bool:
        return self.rewards_declared or self.returns is not None

    @cached_property
    def floor(self) -> float:
        return float(self.lowest(np.zeros(1), np.zeros(1, dtype=np.int64))[0])

    @property
    def ceiling(self) -> float:
        return -self.mirrored().floor

    @property
    def rewards(self) -> Range:
        return min(self.going[0], self.ending[0]), max(self.going[1], self.ending[1])

    def mirrored(self) -> "ReturnBounds":
        """For the negated rewards, which turns every floor into a ceiling."""
        going, ending = (-self.going[1], -self.going[0]), (-self.ending[1], -self.ending[0])
        returns = self.returns and (-self.returns[1], -self.returns[0])
        return ReturnBounds(self.gamma, self.horizon, going, ending, returns, self.rewards_declared)

    def worst_continuation(self, steps_left: Floats) -> Floats:
        """The least discounted return of an episode that is still going with `steps_left` to count."""
        going, ending, gamma = self.going[0], self.ending[0], self.gamma
        before_last = np.maximum(steps_left - 1, 0)
        steps = before_last if gamma == 1 else (1 - gamma**before_last) / (1 - gamma)
        path = going * steps if going else 0.0
        # The return is monotone in the step at which it ends, so the worst is at once or as late as can be.
        return np.where(steps_left > 0, np.minimum(ending, path + gamma**before_last * min(going, ending)), 0)

    def continuation(self, steps_left: float) -> Range:
        """The worst and the best that an episode still going can add."""
        left = np.array(steps_left)
        return float(self.worst_continuation(left)), -float(self.mirrored().worst_continuation(left))

    def lowest(self, earned: Floats, steps_taken: Ints) -> Floats:
        """The worst return still possible for an episode that has earned that much and is still going."""
        steps = np.arange(steps_taken.max(initial=0) + 1.0)
        left = (self.horizon or math.inf) - steps
        bound = earned + (self.gamma**steps * self.worst_continuation(left))[steps_taken]
        if self.returns is None:
            return bound
        return (
            np.maximum(bound, self.returns[0])
            if self.rewards_declared
            else np.where((left > 0)[steps_taken], self.returns[0], earned)
        )

    def describe(self, losses: bool) -> str:
        """With `losses`, the user's figures were negated to make these."""
        shown = self.mirrored() if losses else self
        if shown.returns and not shown.rewards_declared:
            return f"Every episode's return lies in {show_range(shown.returns)}, as declared."
        if shown.rewards_declared:
            also = f" and every return in {show_range(shown.returns)}" if shown.returns else ""
            return f"Every reward lies in {show_range(shown.going)}{also}, as declared."
        only_last = shown.going == (0, 0) and shown.horizon != 1
        return (
            "Every reward is 0 or 1"
            + ", and is 0 before an episode's last step" * only_last
            + ", as in the log."
        )


def show_range(bounds: Range) -> str:
    return f"[{bounds[0]:g}, {bounds[1]:g}]"


@dataclass(frozen=True)
class TimeStructure:
    """Steps that share a model form a phase: all of them, all but a clock's last, or each alone."""

    gamma: float
    horizon: int | None
    """How many steps count; None for all."""
    deadline: bool = False
    """Whether the horizon is real, so that the best action can depend on the step, and not just a cap."""
    clock: int | None = None
    """The length at which every episode is ended."""
    separate: bool = False

    @property
    def phases(self) -> int:
        return (self.horizon or 1) if self.separate else 2 if self.clock else 1

    def phase(self, step: Ints) -> Ints:
        """Rows past the horizon of a model for each stage get a phase beyond `phases`."""
        return step if self.separate else np.asarray(step + 1 == (self.clock or 0), dtype=np.int64)

    def phase_at(self, step: int) -> int:
        return int(self.phase(np.array(step)))

    def steps_left(self, step: int) -> float:
        return math.inf if self.horizon is None else self.horizon - step

    def describe(self) -> list[Note]:
        said = {"clock": f"Episodes end by the clock after {self.clock:,} steps."} if self.clock else {}
        if self.separate:
            said["stages"] = "What an action does depends on the step, so each step has its own model."
        elif self.horizon != 1:
            but = " but the last" * bool(self.clock)
            said["stages"] = f"An action does the same in a state at every step{but}."
        return [Note.assumption(*each) for each in said.items()]


@dataclass(frozen=True, eq=False)
class Task:
    timing: TimeStructure
    ranges: ReturnBounds
    may_end_early: bool = True
    """Whether anything but a clock ends episodes."""
    fixed_starts: Ints | None = None
    """Where value is counted from, if the log's rows are bare transitions and show no starts of their own."""

    @property
    def gamma(self) -> float:
        return self.timing.gamma

    @property
    def bounds(self) -> Range:
        return self.possible.floor, self.possible.ceiling

    @property
    def open_ended(self) -> bool:
        """Whether every step counts in full until the episode ends, however long that takes."""
        return self.gamma == 1 and self.timing.horizon is None

    @cached_property
    def possible(self) -> ReturnBounds:
        """`ranges`, which stop at the longest logged episode where the task is open-ended; these do not."""
        return replace(self.ranges, horizon=self.timing.horizon)

    def to_the_end(self) -> "Task":
        """Without a horizon that is no deadline, but only the length of the longest logged episode."""
        return self if self.timing.deadline else replace(self, timing=replace(self.timing, horizon=None))

    def target_range(self, future: Floats, step: int) -> Range:
        """What r + γV(s′) could be at `step`, with any reward in range and any of these γV(s′)."""
        ranges = self.ranges
        if ranges.returns and not ranges.rewards_declared:
            return min(ranges.returns[0], future.min()), max(ranges.returns[1], future.max())
        if step + 1 == self.timing.clock:
            return ranges.ending
        low, high = ranges.going[0] + future.min(), ranges.going[1] + future.max()
        if self.may_end_early:
            return min(low, ranges.ending[0]), max(high, ranges.ending[1])
        return low, high
