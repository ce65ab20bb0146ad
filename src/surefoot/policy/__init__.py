"""Policies and their file."""

from surefoot.policy.base import Advice, Policy, PolicyTable
from surefoot.policy.file.loading import load
from surefoot.policy.fitted import FittedPolicy
from surefoot.policy.metadata import PolicyMetadata
from surefoot.policy.tabular import NO_RULE, TabularPolicy
from surefoot.policy.tree import TreePolicy

__all__ = [
    "NO_RULE",
    "Advice",
    "FittedPolicy",
    "Policy",
    "PolicyMetadata",
    "PolicyTable",
    "TabularPolicy",
    "TreePolicy",
    "load",
]
