"""The learners by name, and the recipe that picks one."""

import copy
import math
from dataclasses import fields, replace
from numbers import Real
from typing import Any, Literal, cast, get_args

from surefoot.core.settings import Settings
from surefoot.core.validation import require, require_one_of
from surefoot.data.log import Dataset
from surefoot.data.state_kind import needs_features
from surefoot.diagnostics.time_structure import infer_task
from surefoot.learners.distillation import TreeLearner
from surefoot.learners.fqi import FQILearner, gains_by_sharing
from surefoot.learners.interface import Learned, Learner
from surefoot.learners.tabular import PEVILearner, PlugInLearner, ShrinkageLearner, SPIBBLearner
from surefoot.policy import PolicyMetadata, TabularPolicy
from surefoot.policy.privacy import without_lone_states, without_rare_labels

Method = Literal["auto", "shrinkage", "mle", "pevi", "spibb", "fqi", "tree"]
LEARNERS: dict[str, Any] = {
    "shrinkage": ShrinkageLearner,
    "mle": PlugInLearner,
    "pevi": PEVILearner,
    "spibb": SPIBBLearner,
    "fqi": FQILearner,
    "tree": TreeLearner,
}
FITTED = tuple(name for name, learner in LEARNERS.items() if issubclass(learner, FQILearner))
FROM_SETTINGS = ("delta", "seed")
"""A learner with a field of one of these names gets the value that evaluation uses."""
DEFAULTS: dict[str, Any] = {
    field.name: field.default
    for learner in LEARNERS.values()
    for field in fields(learner)
    if field.name not in FROM_SETTINGS
} | {"max_cost": None}
"""No learner holds `max_cost`: a budget is kept by running one at several prices."""
OPTIONS = ("method", *DEFAULTS)


class Recipe:
    """A method and options for any of the learners, checked at once. "auto" waits to see the log."""

    def __init__(self, method: Method = "auto", **options: Any) -> None:
        require_one_of("method", method, get_args(Method))
        require(set(options) <= set(DEFAULTS), "options", f"among {', '.join(DEFAULTS)}", list(options))
        self.method, self.options = method, DEFAULTS | options
        if (budget := self.options["max_cost"]) is not None:
            is_number = isinstance(budget, Real) and not isinstance(budget, bool) and math.isfinite(budget)
            require(is_number, "max_cost", "a number", budget)
            self.options["max_cost"] = float(budget)
        self._fitted = any(self.options[name] is not None for name in ("function_class", "iterations"))
        if self._fitted:
            require_one_of("method", method, ("auto", *FITTED))
        self._learners = {name: kind(**_held_by(kind, self.options)) for name, kind in LEARNERS.items()}

    def method_for(self, log: Dataset) -> str:
        if self.method != "auto":
            return self.method
        return "fqi" if self._fitted or needs_features(log) or gains_by_sharing(log) else "shrinkage"

    def with_method(self, method: str) -> "Recipe":
        other = copy.copy(self)
        other.method = cast(Method, method)
        return other

    def learner(self, method: str, settings: Settings) -> Learner:
        learner = self._learners[method]
        shared = {name: getattr(settings, name) for name in FROM_SETTINGS}
        return replace(learner, **_held_by(learner, shared))

    def to_dict(self) -> dict[str, Any]:
        """The keywords of `fit`, fit for JSON. A function class given as an object is only described."""
        plain = {
            name: value if isinstance(value, str | int | float | None) else repr(value)
            for name, value in self.options.items()
        }
        return {"method": self.method} | plain


def learn(log: Dataset, recipe: Recipe, settings: Settings, metadata: PolicyMetadata) -> Learned:
    """Everything here, the horizon and the ranges too, comes from the training episodes `log` alone."""
    method = recipe.method_for(log)
    task = infer_task(log, settings)
    metadata = replace(metadata, method=method)
    if method in FITTED:
        log, metadata = without_rare_labels(log, metadata)
    learned = recipe.learner(method, settings).fit(log, task, metadata)
    if isinstance(learned.policy, TabularPolicy):
        return replace(learned, policy=without_lone_states(learned.policy, log))
    return learned


def _held_by(learner: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {field.name: options[field.name] for field in fields(learner) if field.name in options}
