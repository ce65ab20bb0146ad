"""Worlds with real-valued and mixed states, in which any policy's true value can be had by simulation.

Those in `SHAPING` were used while the default learner was designed. Those in `LATER` were written after.
"""

from benchmarks.worlds import amounts, later, multi_step, one_step, published
from benchmarks.worlds.base import World

SHAPING = {kind.__name__: kind for part in (one_step, published, multi_step, amounts) for kind in part.KINDS}
LATER = {kind.__name__: kind for kind in later.KINDS}
WORLDS = SHAPING | LATER

__all__ = ["LATER", "SHAPING", "WORLDS", "World"]
