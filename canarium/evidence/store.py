"""The database connection: SQLite in the state folder, or PostgreSQL."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, event, func, make_url
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, OperationalError
from sqlmodel import Session, create_engine, select

from canarium.clients.deadline import Deadline
from canarium.errors import ConfigError, StoreError
from canarium.evidence.migrations import is_current, upgrade

DATABASE = "canarium.db"
LOCK_WAIT_SECONDS = 30
GAP_SECONDS = 15

Clock = Callable[[], datetime]
ResultT = TypeVar("ResultT")

_HEADER_BYTES = 100
_EMPTIED = "it has been emptied. Restore it from a backup, or delete it to start afresh"
_SQLITE_TROUBLE = {
    "SQLITE_BUSY": "another program keeps it locked. End that program",
    "SQLITE_FULL": "the disk is full. Free some space",
    "SQLITE_IOERR": "the disk refused a read or a write. Check that it has space",
    "SQLITE_CORRUPT": "it is corrupt. Restore it from a backup",
    "SQLITE_NOTADB": "it is corrupt, or not a database. Restore it from a backup",
    "SQLITE_READONLY": "it is read-only. Check its owner and permissions",
    "SQLITE_CANTOPEN": "it cannot be opened. Check its owner and permissions, and that the disk has space",
}


class StoreGap(StoreError):
    """The database's server is away, and may be back in a moment."""


def utc_now() -> datetime:
    return datetime.now(UTC)


def patiently(work: Callable[[], ResultT], deadline: Deadline) -> ResultT:
    """Do something with the store, riding out a short gap such as a restart of PostgreSQL."""
    patience = deadline.within(GAP_SECONDS)
    while True:
        try:
            return work()
        except StoreGap:
            if patience.left < 1:
                raise
            patience.sleep(0.5)


def owner_of(session: Session) -> str:
    """The name of the config whose rows this session deals with."""
    return str(session.info["owner"])


def make_state_dir(state_dir: Path) -> Path:
    """Create the state folder, for its owner alone and hidden from git."""
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # CANARIUM_STATE_DIR can name a mounted volume, or a folder with other uses. Those stay as they are.
        if state_dir.name != ".canarium" and (
            state_dir.stat().st_uid != os.getuid() or any(state_dir.iterdir())
        ):
            return state_dir
        if state_dir.stat().st_mode & 0o077:
            state_dir.chmod(0o700)
        # A full disk or a kill can leave it empty.
        if not ((ignore := state_dir / ".gitignore").exists() and ignore.stat().st_size):
            ignore.write_text("*\n")
    except OSError as error:
        raise StoreError(f"{state_dir}: the state folder cannot be used: {error.strerror}.") from None
    return state_dir


def require_not_emptied(file: Path) -> None:
    """SQLite would take it for a new database, and delete the log that may still hold its rows."""
    if file.stat().st_size < _HEADER_BYTES:
        raise StoreError(f"{file}: the evidence store cannot be used: {_EMPTIED}.")


class Store:
    """On first use it connects, migrates if need be, and calls `opened`. Safe to share between threads."""

    def __init__(
        self,
        state_dir: Path,
        url: str | None = None,
        clock: Clock = utc_now,
        owner: str = "canarium",
        opened: Callable[[Engine], None] = lambda engine: None,
    ) -> None:
        self.now = clock
        self.owner = owner
        """The name of the config on whose behalf it reads and writes."""
        self._opened = opened
        self.state_dir = state_dir
        self._url = _postgres_url(url) if url else URL.create("sqlite", database=str(state_dir / DATABASE))
        self._is_sqlite = not url
        self._opening = threading.Lock()
        # SQLite makes waiting writers poll, so this process's threads queue here instead.
        self._writer = threading.RLock() if self._is_sqlite else nullcontext()
        self._engine: Engine | None = None
        self._derived: dict[object, Engine] = {}

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view."""
        options = {} if self._is_sqlite else {"isolation_level": "REPEATABLE READ"}
        with self._explained(), Session(self._with(**options), info={"owner": self.owner}) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, on disk when the block ends. Do not nest it, or wait on a network inside it."""
        with self._explained():
            engine = self._with(writes=True)
            with (
                self._writer,
                Session(engine, expire_on_commit=False, info={"owner": self.owner}) as session,
                session.begin(),
            ):
                yield session

    def append(self, table: Table, row: Mapping[str, object]) -> None:
        """Add one row of this owner's, which is on disk on return. It is for rows that a caller waits on."""
        row = {**row, "owner": self.owner}
        if not self._is_sqlite:
            with self.write() as session:
                session.connection().execute(table.insert(), row)
            return
        # Through SQLAlchemy's own connection, this would cost three times as much as the write and its sync.
        statement, converters = _sqlite_insert(table, tuple(row))
        values = {name: convert(row[name]) if convert else row[name] for name, convert in converters.items()}
        with self._explained(), closing(self._open().raw_connection()) as connection, self._writer:
            connection.cursor().execute(statement, values)

    @property
    def is_shared(self) -> bool:
        """Whether other machines may be using it."""
        return not self._is_sqlite

    def shared_now(self, session: Session) -> datetime:
        """A time that all machines on this database agree on."""
        if self._is_sqlite:
            return self.now()
        now: datetime = session.exec(select(func.clock_timestamp())).one()
        return now.astimezone(UTC)

    def scrub(self) -> None:
        """After erasing something private, drop the copies that SQLite's write-ahead log still holds."""
        if self._is_sqlite:
            with self._explained(), self._writer, closing(self._open().raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()

    def _with(self, **options: Any) -> Engine:
        # Kept, since deriving an engine costs as much as a small transaction.
        if (key := tuple(options.items())) not in self._derived:
            self._derived[key] = self._open().execution_options(**options)
        return self._derived[key]

    def _open(self) -> Engine:
        with self._opening:
            if self._engine is None:
                engine = self._sqlite() if self._is_sqlite else self._postgres()
                with engine.connect() as connection:
                    current = is_current(connection)
                if not current:
                    with engine.execution_options(writes=True).begin() as connection:
                        upgrade(connection)
                if self._is_sqlite and not self._mark_of_use.exists():
                    with suppress(OSError):
                        self._mark_of_use.touch(0o600)
                self._opened(engine)
                self._engine = engine
            return self._engine

    @property
    def _mark_of_use(self) -> Path:
        return self.state_dir / "uses-sqlite"

    def _require_file(self) -> None:
        file = self.state_dir / DATABASE
        try:
            if not file.exists():
                self._mark_of_use.unlink(missing_ok=True)
                with suppress(FileExistsError):
                    file.touch(0o600, exist_ok=False)
            elif self._mark_of_use.exists():
                require_not_emptied(file)
        except OSError as error:
            raise StoreError(f"{file}: {error.strerror}.") from None

    def _sqlite(self) -> Engine:
        make_state_dir(self.state_dir)
        engine = create_engine(
            self._url,
            connect_args={"timeout": LOCK_WAIT_SECONDS},
            hide_parameters=True,
            max_overflow=-1,
            pool_use_lifo=True,  # A connection forgets its cached pages whenever another has written.
        )

        event.listen(engine, "do_connect", lambda *_: self._require_file())

        @event.listens_for(engine, "connect")
        def configure(connection: Any, _: object) -> None:
            connection.isolation_level = None
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")
            _use_write_ahead_log(connection)

        @event.listens_for(engine, "begin")
        def begin(connection: Connection) -> None:
            # A transaction that reads first and writes later would fail instead of waiting its turn.
            writes = connection.get_execution_options().get("writes")
            connection.connection.cursor().execute("BEGIN IMMEDIATE" if writes else "BEGIN")

        return engine

    def _postgres(self) -> Engine:
        try:
            engine = create_engine(
                self._url,
                connect_args={"connect_timeout": 10, "tcp_user_timeout": 60_000},
                hide_parameters=True,
                pool_pre_ping=True,
            )
        except ImportError:
            raise ConfigError("CANARIUM_DATABASE_URL: install Canarium with its `postgres` extra.") from None
        # Otherwise several rows go in a pipeline, in the middle of which the timeout below does not run.
        engine.dialect.use_insertmanyvalues_wo_returning = True

        @event.listens_for(engine, "connect")
        def configure(connection: Any, _: object) -> None:
            # A frozen process must not hold its lease's row against the one that takes over.
            connection.execute(f"SET idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS}s'")
            connection.execute(f"SET lock_timeout = '{2 * LOCK_WAIT_SECONDS}s'")
            connection.commit()

        return engine

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            name = type(cause).__name__
            if self._is_sqlite:
                code = "_".join(getattr(cause, "sqlite_errorname", name).split("_")[:2])
                where, why = (
                    self._url.database,
                    _SQLITE_TROUBLE.get(code, f"{code}. Restore it from a backup"),
                )
            else:
                where = "CANARIUM_DATABASE_URL"
                why = f"{name}. Check that PostgreSQL is up, and has space, this database, and this user and password"
            is_refusal = self._is_sqlite or "authentication" in str(cause) or "does not exist" in str(cause)
            kind = StoreGap if isinstance(error, OperationalError) and not is_refusal else StoreError
            raise kind(f"{where}: the evidence store cannot be used: {why}.") from None


@cache
def _sqlite_insert(table: Table, names: tuple[str, ...]) -> tuple[str, dict[str, Any]]:
    """The statement, and for each column whatever turns a value into the one that is stored."""
    dialect = sqlite.dialect(paramstyle="named")
    converters = {name: table.c[name].type.dialect_impl(dialect).bind_processor(dialect) for name in names}
    return str(table.insert().compile(dialect=dialect, column_keys=names)), converters


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # When two processes create the database together, SQLite refuses one of them without waiting.
    give_up = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > give_up:
                raise
            time.sleep(0.05)


def _postgres_url(text: str) -> URL:
    try:
        url = make_url(text)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        pass
    raise ConfigError(
        "CANARIUM_DATABASE_URL: write it as postgresql://USER:PASSWORD@HOST/DATABASE, or unset it."
    )
