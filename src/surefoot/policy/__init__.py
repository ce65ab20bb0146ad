"""Policies and their file."""

from surefoot.policy.base import Advantage, Advice, Policy, PolicyTable
from surefoot.policy.file.loading import load
from surefoot.policy.fitted import FittedPolicy
from surefoot.policy.metadata import PolicyMetadata
from surefoot.policy.tabular import NO_RULE, QTable, TabularPolicy
from surefoot.policy.tree import TreePolicy

__all__ = [
    "NO_RULE",
    "Advantage",
    "Advice",
    "FittedPolicy",
    "Policy",
    "PolicyMetadata",
    "PolicyTable",
    "QTable",
    "TabularPolicy",
    "TreePolicy",
    "load",
]
