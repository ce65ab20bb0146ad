"""Worlds with exact models, for the demo, the tests and the benchmarks."""

from surefoot.envs.catalog import icu_sepsis, maze, random_goal, random_rewards, river_swim, wet_chicken
from surefoot.envs.world import World, good_logger, habit_logger

__all__ = [
    "World",
    "good_logger",
    "habit_logger",
    "icu_sepsis",
    "maze",
    "random_goal",
    "random_rewards",
    "river_swim",
    "wet_chicken",
]
