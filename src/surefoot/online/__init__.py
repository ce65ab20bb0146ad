"""Learning with access to the world: a generative model, UCB-VI, Bilinear-UCB and Hy-Q."""

from surefoot.online.bilinear import bilinear_ucb
from surefoot.online.generative import Simulator, plan_by_sampling
from surefoot.online.hypotheses import Hypotheses
from surefoot.online.linear_class import LinearHypotheses
from surefoot.online.minari import read_minari

__all__ = ["Hypotheses", "LinearHypotheses", "Simulator", "bilinear_ucb", "plan_by_sampling", "read_minari"]
