"""A policy as one SQL expression over the columns of a table."""

from surefoot.core.validation import SurefootError
from surefoot.policy.base import Policy
from surefoot.policy.export.decisions import decision_of, is_mixing
from surefoot.policy.export.sql_cases import table_sql
from surefoot.policy.export.sql_graph import graph_sql
from surefoot.policy.tabular import TabularPolicy
from surefoot.policy.tree import TreePolicy


def as_sql(policy: Policy) -> str:
    if is_mixing(policy):
        raise SurefootError(
            "this policy draws its actions at random, which SQL cannot repeat. Export it as ONNX, which "
            "gives each action's probability"
        )
    if isinstance(policy, TreePolicy):
        return policy.sql()
    if isinstance(policy, TabularPolicy):
        return table_sql(policy)
    action = decision_of(policy).action
    assert action is not None
    return graph_sql(action, policy.actions)
