"""`state="*"`: every column that has no other role."""

from dataclasses import replace

from surefoot.core.validation import SurefootError
from surefoot.data.schema import Roles
from surefoot.ingest.names import names_an_id, names_bookkeeping
from surefoot.ingest.roles import NO_STATE, settle_roles, unused_places
from surefoot.ingest.slips.unused import TopColumn, codes_of
from surefoot.ingest.sources.table import SourceTable, fold

EVERY_COLUMN = ("*",)
ROWS = 1_000


def with_every_column(table: SourceTable, asked: Roles) -> Roles:
    """Dates, ids that seldom recur and next states are left out, as no later case could be told by them."""
    for name in asked.ignore:  # a misspelt one would let an outcome into the state
        table.find(name, "--ignore")
    ignore = asked.ignore + (asked.next_state or ())
    others = settle_roles(
        table, replace(asked, state=NO_STATE, next_state=None, ignore=ignore), complete=False
    )
    places = [place for place in unused_places(table, others) if not names_bookkeeping(table.headers[place])]
    top, state = table.top(places, ROWS), []
    for place in places:
        name = table.headers[place]
        if fold(name).startswith("next_") and table.has(fold(name).removeprefix("next_")):
            continue
        if place in top and len(top[place]):
            column = TopColumn(name, top[place], None)
            if column.is_date or (
                names_an_id(name) and codes_of(column.cells).max() > len(top[place]) / 20 + 20
            ):
                continue
        state.append(name)
    if not state:
        raise SurefootError(f"{table.name} has no column left for the state; pass --state=none to go without")
    return replace(asked, state=tuple(state))
