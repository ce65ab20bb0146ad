"""Where a model can lead, whatever the probabilities."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from surefoot.core.arrays import Bools, Ints
from surefoot.mdp.bellman import NO_PAIR, greedy
from surefoot.mdp.model import Model


def end_components(model: Model, usable: Bools) -> tuple[Ints, Bools]:
    """The largest sets of states that `usable` pairs can tour for ever.

    Returns each state's set (a set of its own, if it is in none) and the pairs that stay inside one.
    """
    pair, successor = model.transitions.nonzero()
    inside = usable & ~model.may_end
    while True:
        live = inside[pair]
        pair, successor = pair[live], successor[live]
        graph = _graph(model.state[pair], successor, model.states)
        _, component = connected_components(graph, connection="strong")
        leaving = pair[component[model.state[pair]] != component[successor]]
        if len(leaving) == 0:
            return component, inside
        inside[leaving] = False


def routes(model: Model, usable: Bools, goal: Bools) -> Ints:
    """For each state, a `usable` pair that may bring a `goal` pair a step nearer, or NO_PAIR.

    Of those it is the one that ends nearest on average, as one that mostly slips back can take for ever.
    """
    pair, successor = model.transitions.nonzero()
    states, root = model.states, model.states + model.pairs
    live, goals, taken = usable[pair], np.flatnonzero(goal), np.flatnonzero(usable | goal)
    # Search backward through a graph whose nodes are the states, then the pairs, then one root.
    source = np.concatenate([np.full(len(goals), root), taken + states, successor[live]])
    target = np.concatenate([goals + states, model.state[taken], pair[live] + states])
    distance = dijkstra(_graph(source, target, root + 1), indices=root, unweighted=True)
    nearer = distance[states:root] < distance[model.state]
    afterwards = model.transitions @ np.minimum(distance[:states], root)
    choice = greedy(model, np.where(nearer, -afterwards, -np.inf)).choice
    return np.where(np.isfinite(distance[:states]), choice, NO_PAIR)


def _graph(source: Ints, target: Ints, nodes: int) -> csr_array:
    return csr_array((np.ones(len(source)), (source, target)), (nodes, nodes))
