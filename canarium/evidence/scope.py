"""Which rows a query is about."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement
from sqlmodel import Session

from canarium.evidence.store import owner_of

Names = Collection[str] | None
"""The IDs of a few scenarios. None stands for all."""


def scope(session: Session, scenario_id: str | None = None, profile: str | None = None) -> dict[str, str]:
    """For `filter_by`: this config's rows, or only those of one scenario or profile."""
    wanted = {"owner": owner_of(session), "scenario_id": scenario_id, "target_profile": profile}
    return {column: value for column, value in wanted.items() if value is not None}


def of_scenarios(session: Session, table: Any, names: Names) -> ColumnElement[bool]:
    """For `where`: this config's rows about these scenarios."""
    ours: ColumnElement[bool] = table.owner == owner_of(session)
    return ours if names is None else ours & table.scenario_id.in_(names)
