"""The column in each role, as every result names it."""

from typing import Any

from surefoot.data.schema import Roles

ROLES = "episode group date time state action reward cost terminal truncated propensity next_state gathered"


def columns_by_role(roles: Roles) -> dict[str, Any]:
    """Only the roles that are filled. A column may have taken one just by its name, unasked."""
    named = {role: getattr(roles, role) for role in ROLES.split()}
    return {role: list(name) if isinstance(name, tuple) else name for role, name in named.items() if name}
