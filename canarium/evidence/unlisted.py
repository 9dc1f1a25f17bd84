"""The runs that may have left something which no search of their scenario lists."""

from collections.abc import Mapping
from datetime import datetime

from pydantic import BaseModel, ConfigDict
from sqlmodel import Session, col, delete, func, insert, select

from canarium.evidence.leftover_tables import UnlistedRow
from canarium.evidence.leftovers import Leftover, Pair
from canarium.evidence.scope import scope
from canarium.evidence.store import owner_of

_OF_THE_RUN = set(UnlistedRow.model_fields) & set(Leftover.model_fields)


class Unlisted(BaseModel):
    """All such runs of one step."""

    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)

    owner: str
    scenario_id: str
    target_profile: str
    key: str
    step: str
    runs: int
    since: datetime

    @property
    def pair(self) -> Pair:
        return self.scenario_id, self.target_profile


def keep_unlisted(session: Session, leftover: Leftover, steps: Mapping[str, str]) -> None:
    """`steps` has each step's name, by its key."""
    facts = leftover.model_dump(include=_OF_THE_RUN) | {"owner": owner_of(session)}
    drop_tag(session, leftover.tag)  # An earlier try may have been stored although its answer was lost.
    session.connection().execute(
        insert(UnlistedRow), [facts | {"key": k, "step": s} for k, s in steps.items()]
    )


def count_unlisted(session: Session, *, of_others: bool = False) -> list[Unlisted]:
    """This config's, or those of all the others."""
    row = UnlistedRow.metadata.tables[UnlistedRow.__tablename__].c
    names = row.owner, row.scenario_id, row.target_profile, row.key
    totals = (
        func.max(row.step).label("step"),
        func.count().label("runs"),
        func.min(row.created_at).label("since"),
    )
    whose = row.owner != owner_of(session) if of_others else row.owner == owner_of(session)
    query = select(*names).add_columns(*totals).where(whose).group_by(*names).order_by(*names)
    return [Unlisted.model_validate(found) for found in session.connection().execute(query)]


def tags_of(session: Session, group: Unlisted) -> list[str]:
    query = select(UnlistedRow.tag).filter_by(**_rows_of(session, group))
    return list(session.exec(query.order_by(col(UnlistedRow.created_at))))


def oldest_of(session: Session, group: Unlisted, before: datetime, limit: int, **same: str) -> list[Leftover]:
    """As leftovers of which nothing is known yet. `same` gives the values of further columns."""
    query = select(UnlistedRow).filter_by(**_rows_of(session, group), **same)
    query = query.where(col(UnlistedRow.written_at) < before).order_by(col(UnlistedRow.created_at))
    return [Leftover.model_validate(row) for row in session.connection().execute(query.limit(limit))]


def drop_tag(session: Session, tag: str) -> None:
    session.connection().execute(delete(UnlistedRow).filter_by(tag=tag))


def drop_unlisted(session: Session, group: Unlisted) -> None:
    session.connection().execute(delete(UnlistedRow).filter_by(**_rows_of(session, group)))


def _rows_of(session: Session, group: Unlisted) -> dict[str, str]:
    return scope(session, *group.pair) | {"key": group.key}
