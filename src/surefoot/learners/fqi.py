"""From a log over real-valued or mixed states to a policy, by fitted Q-iteration."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.core.task import TimeStructure
from surefoot.data.features import encode
from surefoot.data.log import Log
from surefoot.learners.policy_tree import grow_rules, some_rows
from surefoot.policy import FittedPolicy, PolicyMetadata, TreePolicy
from surefoot.regress import Auto, FunctionClass, Regressor, fitted_q_iteration, function_class_named
from surefoot.regress.chooser import Chooser, Support, stage_of_step_for
from surefoot.regress.control.extrapolation import add_lqr_penalty, extrapolation_penalty
from surefoot.regress.support import local_counts


def as_function_class(given: Any) -> FunctionClass:
    """A name, a function class, or a regressor with scikit-learn's interface."""
    if isinstance(given, str):
        return function_class_named(given)
    return given if hasattr(given, "prepare") else Regressor(given)


def learn_fitted(
    log: Log,
    timing: TimeStructure,
    function_class: FunctionClass,
    pessimism: float,
    seed: int,
    metadata: PolicyMetadata,
) -> tuple[FittedPolicy, dict[str, Any]]:
    """The policy, and what the fit says of itself."""
    rng, encoded = np.random.default_rng([seed, 4]), encode(log, timing)
    greedy, fitted = fitted_q_iteration(encoded.data, function_class, encoded.goal, rng, pessimism)
    if isinstance(function_class, Auto) and pessimism > 0 and not log.bare_transitions:
        greedy = add_lqr_penalty(extrapolation_penalty(greedy, fitted), fitted, encoded.goal, rng)
    coverage = greedy.coverage
    if encoded.clock:  # `support` is asked of a state alone
        coverage = local_counts(
            replace(encoded.data, features=np.ascontiguousarray(encoded.data.features[:, :-1])), rng
        )
    chooser = Chooser(
        Support(encoded.encoding, coverage), greedy, stage_of_step_for(greedy, encoded.clock), encoded.clock
    )
    return FittedPolicy(metadata, chooser), {
        "function_class": fitted.regression.name,
        "iterations": fitted.iterations,
        "converged": fitted.converged,
        "drift_curbed": greedy.drift is not None,
        "own_estimate": float(fitted.values[encoded.starts].mean()),
    }


def as_tree(policy: FittedPolicy, log: Log, depth: int) -> TreePolicy:
    """The small tree that loses the least of the fitted advantages, on the log's own states."""
    rows = some_rows(log)
    states = log.states.take(log.state[rows])
    scores = policy.scores(states, log.step[rows])
    advantages = scores - scores.max(axis=1, keepdims=True)
    # An action that is forbidden, or has no support, counts as worse than any other.
    barred = np.isinf(advantages)
    advantages[barred] = 2 * advantages[~barred].min() or -1.0
    root = grow_rules(states.columns, states.values, advantages, depth)
    return TreePolicy(policy.metadata, root, policy.chooser.nearby)
