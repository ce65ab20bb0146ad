"""What the default learner is compared with. Each takes a world and a table, and gives `act(rows)`.

They learn from all rows. Where a clock ends episodes they run backward induction with a model for each
step, and otherwise fitted Q-iteration. This file does not import Surefoot, so it runs beside any peer.
"""

import numpy as np
import pandas as pd

from benchmarks.worlds.base import size

ITERATIONS = 25
AMOUNT_LEVELS = 8
ORACLE_EPISODES = 10_000


def encoder(world, table):
    """Standardised numbers, and a flag for each label and for blanks."""
    numbers = [name for name in world.state_names() if np.asarray(table[name]).dtype.kind in "fi"]
    labels = {name: np.unique(table[name]) for name in world.state_names() if name not in numbers}
    scales = {name: (np.nanmean(table[name]), np.nanstd(table[name]) or 1.0) for name in numbers}
    gappy = [name for name in numbers if np.isnan(table[name]).any()]

    def encode(rows):
        scaled = [np.nan_to_num((rows[name] - mean) / spread) for name, (mean, spread) in scales.items()]
        flags = [np.asarray(rows[name])[:, None] == known for name, known in labels.items()]
        return np.column_stack([*scaled, *flags, *(np.isnan(rows[name]) for name in gappy)]).astype(float)

    return encode


def ridge():
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(-2, 4, 13))


def boosted(**options):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(**{"learning_rate": 0.05, "num_leaves": 8, "verbose": -1, "n_jobs": 1} | options)


def each_action(model):
    def learn(world, table):
        table = {
            name: column.to_numpy()
            for name, column in pd.DataFrame(table).sort_values(["episode", "step"]).items()
        }
        encode, levels = encoder(world, table), np.array(world.actions)
        if world.amounts:
            levels = np.unique(np.quantile(table["action"], (np.arange(AMOUNT_LEVELS) + 0.5) / AMOUNT_LEVELS))
        x, action = encode(table), np.abs(table["action"][:, None] - levels).argmin(axis=1)
        goes_on = np.append(table["episode"][1:] == table["episode"][:-1], False)

        def regress(rows, following):
            y, after = table["reward"][rows].copy(), np.flatnonzero(rows & goes_on) + 1
            if following and len(after):
                y[goes_on[rows]] += world.gamma * following(x[after]).max(axis=1)
            taken = [action[rows] == a for a in range(len(levels))]
            models = [model().fit(x[rows][own], y[own]) if own.sum() >= 5 else None for own in taken]
            return lambda z: np.column_stack([m.predict(z) if m else np.full(len(z), -1e9) for m in models])

        stages = [None]
        for step in reversed(range(ITERATIONS if world.cut_after else table["step"].max() + 1)):
            rows = goes_on | table["terminal"] if world.cut_after else table["step"] == step
            stages.insert(0, regress(rows, stages[0]))
        stages = stages[: 1 if world.cut_after else -1]
        return lambda rows: levels[stages[min(rows["step"][0], len(stages) - 1)](encode(rows)).argmax(axis=1)]

    return learn


def fit_causal_forest(world, table):
    """Its function gives (rows, actions): each action's effect over the first."""
    from econml.dml import CausalForestDML

    encode = encoder(world, table)
    forest = CausalForestDML(
        model_y=boosted(), model_t=_classifier(), discrete_treatment=True, n_jobs=1, random_state=0
    )
    forest.fit(table["reward"], table["action"], X=encode(table))
    return lambda rows: np.pad(
        forest.const_marginal_effect(encode(rows)).reshape(size(rows), -1), ((0, 0), (1, 0))
    )


def causal_forest(world, table):
    effects = fit_causal_forest(world, table)
    return lambda rows: effects(rows).argmax(axis=1)


def policy_forest(world, table):
    from econml.policy import DRPolicyForest

    encode = encoder(world, table)
    forest = DRPolicyForest(
        model_regression=boosted(),
        model_propensity=_classifier(),
        min_propensity=0.02,
        n_jobs=1,
        random_state=0,
    )
    forest.fit(table["reward"], table["action"], X=encode(table))
    return lambda rows: forest.predict(encode(rows))


def _classifier():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_estimators=50, learning_rate=0.05, num_leaves=6, verbose=-1, n_jobs=1)


def near_best(world):
    """The best action of a single step. For several, induction on the simulator, with every action tried."""
    levels = np.array(world.actions)
    if world.steps == 1:
        return lambda rows: levels[world.one_step_values(rows).argmax(axis=1)]
    rng, visited = np.random.default_rng(1), []
    state = world.start(ORACLE_EPISODES, rng)
    encode, steps = encoder(world, world.draw(500, 0)), ITERATIONS if world.cut_after else world.steps
    for step in range(steps):
        visited.append(state)
        habit = np.where(
            rng.random(ORACLE_EPISODES) < 0.5,
            world.behave(state, step, rng),
            rng.choice(levels, ORACLE_EPISODES),
        )
        state = world.move(state, habit, step, rng)[0]
    stages, value = [], None
    for step in reversed(range(steps)):
        state, q = visited[step % 8 if world.cut_after else step], []
        for level in levels:
            action = np.full(ORACLE_EPISODES, level)
            after, ends, extra = world.move(state, action, step, np.random.default_rng(step))
            following = world.gamma * ~ends * value.predict(encode(after)) if value else 0
            q.append(world.mean_reward(state, action, step) + extra + following)
        x, mean = encode(state), np.mean(q, axis=0)
        models = [boosted(n_estimators=50, learning_rate=0.15, num_leaves=24).fit(x, y - mean) for y in q]
        best = mean + np.max([model.predict(x) for model in models], axis=0)
        value = boosted(n_estimators=60, learning_rate=0.15, num_leaves=24).fit(x, best)
        stages.insert(0, models)

    def act(rows):
        models, x = stages[0 if world.cut_after else rows["step"][0]], encode(rows)
        return levels[np.argmax([model.predict(x) for model in models], axis=0)]

    return act


def _transitions(world, table):
    import d3rlpy

    frame, encode = pd.DataFrame(table).sort_values(["episode", "step"]), encoder(world, table)
    rows = {name: column.to_numpy() for name, column in frame.items()}

    def observe(rows):
        return np.column_stack([encode(rows), rows["step"] / world.steps]).astype(np.float32)

    cut_off = np.append(np.diff(rows["episode"]) != 0, True) & ~rows["terminal"]
    arrays = (rows["action"][:, None], rows["reward"], rows["terminal"], cut_off)
    return d3rlpy.dataset.MDPDataset(observe(rows), *(array.astype(np.float32) for array in arrays)), observe


def deep(name, updates=3000):
    """d3rlpy's defaults, but for smaller networks and a faster rate, which suit so few updates."""

    def learn(world, table):
        import d3rlpy

        d3rlpy.seed(0)
        dataset, observe = _transitions(world, table)
        network = d3rlpy.models.VectorEncoderFactory([64, 64])
        config = getattr(d3rlpy.algos, name)(
            gamma=world.gamma,
            actor_learning_rate=1e-3,
            critic_learning_rate=1e-3,
            tau=0.02,
            actor_encoder_factory=network,
            critic_encoder_factory=network,
            action_scaler=d3rlpy.preprocessing.MinMaxActionScaler(),
            reward_scaler=d3rlpy.preprocessing.StandardRewardScaler(),
            **({"value_encoder_factory": network} if name == "IQLConfig" else {}),
        )
        algorithm, quiet = config.create(), d3rlpy.logging.NoopAdapterFactory()
        algorithm.fit(dataset, updates, updates, logger_adapter=quiet, show_progress=False)
        return lambda rows: algorithm.predict(observe(rows))[:, 0].astype(float)

    return learn


REFERENCES = {
    "ridge": each_action(ridge),
    "boosted": each_action(boosted),
    "causal forest": causal_forest,
    "policy forest": policy_forest,
    "IQL": deep("IQLConfig"),
    "TD3+BC": deep("TD3PlusBCConfig"),
}


def applies(name, world):
    if name in ("IQL", "TD3+BC"):
        return world.amounts
    return "forest" not in name or (world.steps == 1 and not world.amounts)
