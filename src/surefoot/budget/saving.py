"""From a mixture to the policy that is saved, whose values are in the log's own rewards."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.budget.frontier import Frontier, Mixture
from surefoot.core.arrays import Floats, safe_divide
from surefoot.core.validation import SurefootError
from surefoot.learners.fqi import as_function_class
from surefoot.learners.interface import Learned
from surefoot.learners.policy_table import as_table
from surefoot.learners.tabular import models_of
from surefoot.ope.nuisance.interface import NoEstimateError
from surefoot.policy import FittedPolicy, Policy, TabularPolicy, TreePolicy
from surefoot.policy.budgeted import MixedPolicy, PricedPolicy
from surefoot.policy.privacy import without_lone_states, without_rare_labels


def learn_within(frontier: Frontier, budget: float) -> Learned:
    """Raises SurefootError if even the cheapest policy surely costs more, or if costs cannot be estimated."""
    name, column = frontier.log.name, frontier.log.roles.cost
    try:
        mixture, beyond = frontier.within(budget), frontier.out_of_reach(budget)
    except NoEstimateError as error:
        raise SurefootError(
            f"{name}: --max-cost needs an estimate of what a policy costs, but {error}"
        ) from error
    if beyond is None:
        return _as_learned(frontier, mixture)
    least = f'The least within reach is about {beyond.least + 0.0:g} in "{column}" for each episode'
    if beyond.surely:
        raise SurefootError(
            f"{name}: no policy that the log supports keeps to a --max-cost of {budget:g}. {least}"
        )
    learned = _as_learned(frontier, mixture)
    warning = f"The budget of {budget:g} may be out of reach, so the policy is the cheapest found. {least}."
    return replace(learned, warnings=(*learned.warnings, warning))


def _as_learned(frontier: Frontier, mixture: Mixture) -> Learned:
    free = frontier.pricing.free
    said: dict[str, Any] = {"price": mixture.price, "own_cost": mixture.cost}
    if not mixture.cheap.price:
        return replace(free, training=free.training | said)
    dear, cheap = mixture.dear.learned, mixture.cheap.learned
    policy: Policy = cheap.policy
    if isinstance(policy, TabularPolicy):
        policy = _tabular(frontier, mixture)
    elif isinstance(policy, TreePolicy) and not mixture.share:
        policy = replace(policy, teacher=_valuer(frontier, mixture))
    elif mixture.share or not isinstance(policy, PricedPolicy):
        policy = MixedPolicy(policy.metadata, dear.policy, policy, mixture.share, _valuer(frontier, mixture))
    # The learner's figures are for the reward less the price, which is nothing that the user asked about.
    dropped = {"own_estimate", "lower_bound"}
    if "rules" in cheap.training and mixture.share:
        sides = (f"with chance {mixture.share:.3g}, at each decision:", dear), ("otherwise:", cheap)
        lines = ("\n    ".join([title, *side.training["rules"].split("\n")]) for title, side in sides)
        said["rules"], dropped = "\n".join(lines), dropped | {"sql"}
    training = {name: figure for name, figure in cheap.training.items() if name not in dropped}
    return Learned(policy, training | said, tuple(dict.fromkeys(dear.warnings + cheap.warnings)))


def _tabular(frontier: Frontier, mixture: Mixture) -> TabularPolicy:
    log, timing, table = frontier.log, frontier.task.timing, mixture.table
    models, policies = models_of(log, timing), []
    for step in range((timing.horizon or 1) if timing.deadline else 1):
        model = models[timing.phase_at(step)]
        chance = table.probability(step, model.state, model.action)
        total = model.by_state(chance)[model.state]
        policies.append(safe_divide(chance, total, model.logged_policy))
    return without_lone_states(as_table(log, timing, models, policies, frontier.pricing.metadata), log)


def _valuer(frontier: Frontier, mixture: Mixture) -> FittedPolicy:
    """By fitted Q-evaluation. In one step, Q is the same for every policy."""
    from surefoot.data.features import encode
    from surefoot.regress import Auto
    from surefoot.regress.fitted_q import fitted_q_evaluation

    pricing, table = frontier.pricing, mixture.table
    learned = pricing.free.policy
    free = learned.teacher if isinstance(learned, TreePolicy) else learned
    assert isinstance(free, FittedPolicy)
    if frontier.task.timing.horizon == 1:
        return free
    log = without_rare_labels(frontier.log, pricing.metadata)[0].whole()
    if log.states is not frontier.log.states:
        dear, cheap = mixture.dear.learned.policy, mixture.cheap.learned.policy
        table = MixedPolicy(free.metadata, dear, cheap, mixture.share, free).tabulate(log.states)
    encoded, given = encode(log, frontier.task.timing), pricing.recipe.options["function_class"]

    def probabilities(step: int) -> Floats:
        return table.table[table.row(np.maximum(encoded.step, step), encoded.state)]

    function_class = Auto() if given is None else as_function_class(given)
    rng = np.random.default_rng([frontier.settings.seed, 4])
    fitted = fitted_q_evaluation(encoded.data, probabilities, function_class, encoded.goal, rng)
    return replace(
        free, chooser=replace(free.chooser, greedy=replace(free.chooser.greedy, stages=fitted.stages))
    )
