"""Draw the lectures' claims from the product's learners: `python -m benchmarks.lectures.figures [FILE]`."""

import sys

import numpy as np
from matplotlib.figure import Figure

from benchmarks.lectures.learners import fqi, pevi, plug_in, random_mdp, tuples, two_arms
from surefoot import MDP, solve, theory

DELTA = 0.05
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#666666"


def exploitation_trap(axes):
    mdp, pulls, runs = two_arms(), [1, 2, 3, 5, 7, 10, 15], 2000
    chosen = np.empty((len(pulls), runs, 2))
    for place, run in np.ndindex(len(pulls), runs):
        n = np.full((2, 3, 2), 10_000)
        n[0, 0, 1] = pulls[place]
        counts = theory.offline_data(mdp, n, run)
        chosen[place, run] = plug_in(counts).policy[0, 0], pevi(counts, DELTA).policy[0, 0]
    for share, name, colour in zip(chosen.mean(axis=1).T, ("Plug-in", "PEVI"), (ORANGE, BLUE)):
        axes.plot(pulls, share, "o-", color=colour, label=name)
    axes.axhline(1 / 8, color=GREY, linestyle=":", label="One in eight")
    axes.set(title="The exploitation trap", xlabel="Pulls of the bad arm (the good one has 10,000)")
    axes.set(ylabel="Share of logs where the bad arm is chosen")


def bound_against_gap(axes):
    horizon, sizes, runs = 4, np.geomspace(100, 1e8, 7).round(), 30
    results = np.empty((len(sizes), runs, 4))
    for place, seed in np.ndindex(len(sizes), runs):
        mdp = random_mdp(seed, 8, 4, horizon, by_state=True)
        n = np.where(np.eye(4)[solve(mdp).policy], sizes[place], 2)
        counts, b = theory.offline_data(mdp, n, seed), theory.bonus(n, DELTA)
        trusting, wary = plug_in(counts).policy, pevi(counts, DELTA)
        optimal = theory.sandwich(mdp, *wary).optimal
        gaps = theory.mle_bound(mdp, trusting, b), theory.suboptimality(mdp, trusting, horizon)
        gaps += theory.pessimism_bound(mdp, b), optimal - wary.values
        results[place, seed] = [mdp.start @ gap[0] for gap in gaps]
    names = "MLE bound", "Plug-in's true gap", "Pessimism bound", "V* − PEVI's values (above its true gap)"
    for line, name, colour, style in zip(
        results.mean(axis=1).T, names, (ORANGE, ORANGE, BLUE, BLUE), ("--", "o-") * 2
    ):
        axes.loglog(sizes, line, style, color=colour, label=name)
    axes.set(title="Bound against gap, when only π* is covered", ylabel="Value lost")
    axes.set(xlabel="Samples of each optimal pair (the others have 2)")


def hardest_gap(n, runs=200):
    """PEVI's mean gap on the worst of a family of arms. In any one MDP the gap falls faster, to 0."""
    means = []
    for lead in np.array([0.25, 0.5, 1]) / np.sqrt(n):
        arms = [[0, 0.5 + lead, 0.5 - lead], [0, 0.5, 0.5]]
        mdp = MDP([arms, [[0, 1, 0]] * 2, [[0, 0, 1]] * 2], [[0, 0], [1, 1], [0, 0]])
        logs = (theory.offline_data(mdp, np.full((2, 3, 2), n), [run, int(n)]) for run in range(runs))
        means.append(lead * np.mean([pevi(counts, DELTA).policy[0, 0] for counts in logs]))
    return max(means)


def rate(axes):
    sizes = np.geomspace(100, 1e7, 6).round()
    gaps = [hardest_gap(n) for n in sizes]
    bounds = [
        theory.pessimism_bound(two_arms(), theory.bonus(np.full((2, 3, 2), n), DELTA))[0, 0] for n in sizes
    ]
    for line, name, style in (bounds, "Pessimism bound", "--"), (gaps, "PEVI's true gap", "o-"):
        slope = np.polyfit(np.log(sizes), np.log(line), 1)[0]
        axes.loglog(sizes, line, style, color=BLUE, label=f"{name}, slope {slope:.2f}")
    axes.set(title="The 1/√n rate, on the hardest two arms for each n", xlabel="Samples of each pair")
    axes.set(ylabel="Value lost")


def two_terms(axes):
    gamma, iterations, mdp = 0.8, 50, random_mdp(0, 8, 3)
    nu, optimal = np.full((8, 3), 1 / 24), solve(mdp, gamma, tolerance=1e-9).q
    terms = {"concentrability": theory.stepwise_concentrability(mdp, nu), "gamma": gamma}
    for n, colour in (1_000, ORANGE), (10_000, GREEN), (100_000, BLUE):
        f = np.array([fqi(tuples(mdp, nu, n, seed), gamma, iterations) for seed in range(8)])
        errors = np.sqrt(((f - optimal) ** 2).mean(axis=(0, 2, 3)))
        axes.semilogy(errors, color=colour, label=f"n = {n:,}")
    optimisation = [theory.error_propagation(0, iterations=k, **terms).optimisation for k in range(37)]
    axes.semilogy(optimisation, "--", color=GREY, label="Optimisation term, γᵏ/(1 − γ)")
    axes.set(
        title="FQI's two errors: iterations, then data", xlabel="Iteration k", ylabel="‖fₖ − Q*‖ under ν"
    )


def main(path="docs/methods/lectures.png"):
    figure = Figure(figsize=(11, 8), layout="constrained")
    for draw, axes in zip(
        (exploitation_trap, bound_against_gap, rate, two_terms), figure.subplots(2, 2).flat
    ):
        draw(axes)
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)
    print(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
