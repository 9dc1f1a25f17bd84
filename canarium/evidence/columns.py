"""What all tables share."""

from datetime import UTC, datetime
from typing import Any, Self

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Integer, MetaData, TypeDecorator, event
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import object_session
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlmodel import Field, SQLModel


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite has no time zones, so every database stores UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Unindexed(FunctionElement[str]):
    """A text column to sift by, but not to search by.

    SQLite keeps no statistics here, so it would as soon walk all of an owner's runs as use a narrow index.
    """

    inherit_cache = True


@compiles(Unindexed)
def _unindexed(element: Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    return ("+" if compiler.dialect.name == "sqlite" else "") + compiler.process(element.clauses, **options)


def moment(**options: Any) -> Any:
    return Field(sa_type=UtcDateTime, **options)


def json_column(factory: type) -> Any:
    # For each new row Pydantic reads the factory's signature, and a built-in's has to be parsed from text.
    return Field(sa_type=JSON, default_factory=lambda: factory())


def serial() -> Any:
    """A 64-bit key that the database counts up. SQLite's are all that wide, and count only as INTEGER."""
    return Field(default=None, primary_key=True, sa_type=BigInteger().with_variant(Integer, "sqlite"))


class Table(SQLModel):
    # Our own metadata and a prefix on each name, so that a plugin can use SQLModel and a database be shared.
    metadata = MetaData()
    model_config = {"defer_build": True}

    def twin(self, **changes: object) -> Self:
        """A copy that belongs to no session."""
        return type(self)(**self.model_dump() | changes)


UNOWNED = ""
"""The owner of rows from before there were owners, until a config adopts them."""


class Owned(Table):
    """A row that belongs to one config. Every query of such a table names its owner."""

    owner: str = UNOWNED
    """The config's name. `session.add` fills it in."""


@event.listens_for(Owned, "before_insert", propagate=True)
def _name_the_owner(_mapper: object, _connection: object, row: Owned) -> None:
    if not row.owner and (session := object_session(row)):
        row.owner = session.info["owner"]
