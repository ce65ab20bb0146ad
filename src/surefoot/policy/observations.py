"""An environment's own observation, as the row of state columns that a policy reads.

The policy's recipe holds the layout: an array's shape as a list, {"items": [layout, …]} for a Tuple, or
{"keys": {key: layout, …}} for a Dict.
"""

import math
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.policy.metadata import PolicyMetadata

OBSERVATION = "observation"


def observed_rows(given: Any, metadata: PolicyMetadata) -> Any:
    """One observation, or {"observation": one, "step": its step}, as a table. The rest is left as it is."""
    layout, names, beside = (metadata.recipe or {}).get(OBSERVATION), metadata.roles.state, {}
    if layout is None:
        return given
    if isinstance(given, Mapping) and "step" in given:
        beside = {"step": np.ravel(given["step"])}
    wrapped = isinstance(given, Mapping) and OBSERVATION in given and OBSERVATION not in names
    if wrapped and not _fits(given, layout) and not _fits(given := given[OBSERVATION], layout):
        raise SurefootError(f"{given!r} is not an observation of the policy's environment")
    if not _fits(given, layout):
        return given
    return {name: [value] for name, value in zip(names, _values(given, layout))} | beside


def _fits(given: Any, layout: Any) -> bool:
    if isinstance(layout, list):
        if isinstance(given, Number | np.generic):
            return math.prod(layout) == 1
        return isinstance(given, np.ndarray | list) and np.shape(np.asarray(given, object)) == tuple(layout)
    if not isinstance(layout, dict):  # a damaged file
        return False
    if isinstance(keys := layout.get("keys"), dict):
        return isinstance(given, Mapping) and all(k in given and _fits(given[k], keys[k]) for k in keys)
    items = layout.get("items")
    return (
        isinstance(given, tuple)
        and isinstance(items, list)
        and len(given) == len(items)
        and all(map(_fits, given, items))
    )


def _values(given: Any, layout: Any) -> Iterator[Any]:
    if isinstance(layout, dict):
        for key, part in layout["keys"].items() if "keys" in layout else enumerate(layout["items"]):
            yield from _values(given[key], part)
    else:
        yield from np.ravel(given).tolist()
