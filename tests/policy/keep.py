"""Add any missing policy to `format-2/`: `python tests/policy/keep.py`. Those kept are never made again."""

import json
from pathlib import Path

import numpy as np

import surefoot

FOLDER = Path(__file__).parent / "format-1"
CURRENT = FOLDER.with_name("format-2")
KEPT = sorted(FOLDER.parent.glob("format-*/*.policy"))
ROWS = {
    "pain": ["low", "high", "low", "high", "new", "high", None, "low"],
    "level": [0, 0, 3, 3, 1, None, 2, 1],
    "step": [0, 0, 0, 0, 1, 1, 1, 5],
}


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def visits(episodes=160):
    random = np.random.default_rng(0)
    pain, level = random.choice(["low", "high"], 2 * episodes), random.integers(0, 4, 2 * episodes)
    dose = random.choice(["none", "half", "full"], 2 * episodes)
    reward = 1.0 * (dose == np.where(pain == "high", "full", np.where(level > 1, "half", "none")))
    episode, step = np.divmod(np.arange(2 * episodes), 2)
    table = {"episode": episode, "step": step, "pain": pain, "level": level, "action": dose, "reward": reward}
    forbidden = {"pain": ["high"], "level": [0], "action": ["full"]}
    return surefoot.read(table, state=["pain", "level"], forbidden=forbidden)


def doses(amounts, episodes=150):
    """The last step calls for another dose, and there are too many kinds of pain to flag each."""
    random, (episode, step) = np.random.default_rng(0), np.divmod(np.arange(2 * episodes), 2)
    kinds = ["low"] * 10 + ["high"] * 10 + [f"kind {number}" for number in range(13 * (amounts > 3))]
    pain, level = random.choice(kinds, 2 * episodes), random.integers(0, 4, 2 * episodes)
    dose = random.integers(amounts, size=2 * episodes)
    best = np.where(step == 1, 0, np.where(pain == "high", 1, level / 4))
    table = {"episode": episode, "step": step, "pain": pain, "level": level, "action": dose}
    table["reward"] = random.normal(0, 0.05, 2 * episodes) - np.abs(dose / (amounts - 1) - best)
    return surefoot.read(table, state=["pain", "level"], forbidden="pain = high and level < 1 and action > 1")


def costly(one_step, episodes=300):
    """A dose helps more at a higher level, and costs more where the pain is high."""
    random, (episode, step) = np.random.default_rng(0), np.divmod(np.arange(2 * episodes), 2 - one_step)
    pain, level = random.choice(["low", "high"], len(step)), random.uniform(0, 3, len(step))
    dose = random.integers(2, size=len(step))
    table = {"episode": episode, "step": step, "pain": pain, "level": level, "action": dose}
    table |= {
        "reward": dose * level + random.normal(0, 0.3, len(step)),
        "cost": dose * (1 + (pain == "high")),
    }
    return surefoot.read(table, state=["pain", "level"], cost="cost")


def recorded(policy):
    advice = policy.advise(ROWS, seed=0)
    return {
        "rows": ROWS,
        "actions": policy.actions,
        "probabilities": policy.probabilities(ROWS).round(9).tolist(),
        "recommended_action": advice.recommended_action.tolist(),
        "support": advice.support.tolist(),
        "values": policy.values(ROWS).round(9).tolist(),
        "verdict": policy.metadata.verdict,
    }


# Records that format 2 took over unchanged are kept in the files of format 1.
LEARNERS = {
    "tabular": ("shrinkage", 3),
    "fitted": ("fqi", 3),
    "fitted-amounts": ("fqi", 20),
    "tree": ("tree", 3),
}

if __name__ == "__main__":
    CURRENT.mkdir(exist_ok=True)
    ways = {
        name: (doses(amounts), {"method": method, "stages": "separate"})
        for name, (method, amounts) in LEARNERS.items()
    }
    ways |= {"priced": (costly(True), {"max_cost": 0.4}), "mixed": (costly(False), {"max_cost": 0.8})}
    for name, (log, options) in ways.items():
        if not (path := CURRENT / f"{name}.policy").exists():
            policy = surefoot.fit(log, holdout=0.2, **options).policy
            policy.save(path)
            path.with_suffix(".json").write_text(json.dumps(recorded(policy)) + "\n")
