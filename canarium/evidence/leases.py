"""Named leases, which let one process at a time work on something and survive its death."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, Self

from sqlalchemy import bindparam
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, delete, insert, select, update

from canarium.digests import digest
from canarium.errors import LeaseLost, StoreError
from canarium.evidence.lease_tables import LeaseRow
from canarium.evidence.store import Store

LEASE_SECONDS = 60
GRACE_SECONDS = 2.5
"""How long a holder gets to renew a lapsed lease, as after a step of the clock or an outage of the store."""

_TICK_SECONDS = 1

# Built once: a run makes several such writes, and building a statement costs more than running it.
_HELD = select(LeaseRow).filter_by(name=bindparam("lease"))
_HELD_LOCKED = _HELD.with_for_update()
_TAKE = insert(LeaseRow)
_TAKE_OVER = update(LeaseRow).filter_by(name=bindparam("lease"))
_RENEW = _TAKE_OVER.filter_by(token=bindparam("holder"))
_RELEASE = delete(LeaseRow).filter_by(name=bindparam("lease"), token=bindparam("holder"))


class Lease:
    """A held lease. As a context manager it renews itself, and is released at the end."""

    def __init__(self, store: Store, name: str, token: str) -> None:
        self.store = store
        self.name = name
        self.token = token
        self.displaced_a_live_process = False
        """Its last holder is still running on this machine, and had stopped renewing it."""
        self._ours = {"lease": name, "holder": token}
        self._renewed_at = store.now()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_alive, name="canarium-lease", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        if not self._ended.is_set():
            self.stop_renewing()
            with suppress(StoreError, LeaseLost), self.write(release=True):  # Otherwise it lapses by itself.
                pass

    def stop_renewing(self) -> None:
        self._ended.set()

    @contextmanager
    def write(self, *, release: bool = False) -> Iterator[Session]:
        """A transaction that commits only if the lease is still ours, and renews or releases it."""
        with self.store.write() as session:
            # Either statement locks the row, so nobody can take over between the check and the commit.
            expiry = {} if release else {"expires_at": _expiry(self.store.shared_now(session))}
            if (
                not session.connection()
                .execute(_RELEASE if release else _RENEW, self._ours | expiry)
                .rowcount
            ):
                raise LeaseLost
            yield session
        self._renewed_at = self.store.now()
        if release:
            self._ended.set()

    def renew(self) -> None:
        with self.write():
            pass

    def _keep_alive(self) -> None:
        # By the clock that others judge it by, so that a step of that clock is met at the next tick.
        while not self._ended.wait(_TICK_SECONDS):
            if abs((self.store.now() - self._renewed_at).total_seconds()) >= LEASE_SECONDS / 4:
                with suppress(StoreError, LeaseLost):
                    self.renew()


def acquire(
    store: Store,
    name: str,
    purpose: str,
    then: Callable[[Lease, Session], object] = lambda lease, session: None,
    *,
    is_shared: bool = False,
) -> Lease | None:
    """Take the lease, unless a live process holds it, and call `then` in the same transaction.

    Each config has leases of its own, except for those that are shared.
    """
    lease = Lease(store, name if is_shared else _own(store, name), uuid.uuid4().hex)
    with suppress(_Taken):
        for has_waited in (False, True):
            with store.write() as session:
                if _take(lease, purpose, session, has_waited):
                    then(lease, session)
                    return lease
            time.sleep(GRACE_SECONDS)
    return None


def purpose_of(store: Store, name: str) -> str | None:
    """What the lease's holder is doing, if it has one."""
    with store.read() as session:
        held = session.connection().execute(_HELD, {"lease": _own(store, name)}).first()
    return held.purpose if held else None


def live_leases(store: Store, session: Session) -> list[LeaseRow]:
    now = store.shared_now(session)
    unexpired = session.exec(select(LeaseRow).where(col(LeaseRow.expires_at) > now))
    return [row for row in unexpired if _may_be_running(row)]


def is_at_work(store: Store, session: Session) -> bool:
    """Whether a process of this config holds a lease."""
    return any(row.name.endswith(_own(store, "")) for row in live_leases(store, session))


def is_stalled(session: Session, token: str) -> bool:
    """Whether the process that holds or held this token's lease is still running on this machine."""
    row = session.exec(select(LeaseRow).filter_by(token=token)).first()
    return row is not None and row.machine == this_machine() and _may_be_running(row)


@cache
def this_machine() -> str:
    """Names the space in which process IDs can be compared: one boot of one host, or one container."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts += [
            Path("/proc/sys/kernel/random/boot_id").read_text(),
            str(Path("/proc/self/ns/pid").readlink()),
        ]
    return digest(*parts)


class _Taken(Exception):
    pass


def _take(lease: Lease, purpose: str, session: Session, has_waited: bool) -> bool:
    """False if the holder should first get its grace."""
    connection, now = session.connection(), lease.store.shared_now(session)
    held = connection.execute(_HELD_LOCKED, {"lease": lease.name}).first()
    if held and _may_be_running(held):
        if held.expires_at > now:
            raise _Taken
        if not has_waited:
            return False
        lease.displaced_a_live_process = held.machine == this_machine()
    mine = {"token": lease.token, "purpose": purpose, "machine": this_machine(), "pid": os.getpid()}
    key = {"lease" if held else "name": lease.name}
    try:
        connection.execute(_TAKE_OVER if held else _TAKE, mine | key | {"expires_at": _expiry(now)})
    except IntegrityError:  # On PostgreSQL, two processes found no row and the other inserted first.
        raise _Taken from None
    return True


def _own(store: Store, name: str) -> str:
    return f"{name} of {store.owner}"


def _expiry(now: datetime) -> datetime:
    return now + timedelta(seconds=LEASE_SECONDS)


def _may_be_running(row: Any) -> bool:
    # A reused process ID makes a dead holder look alive, but only until the lease lapses.
    if row.machine != this_machine() or row.pid == os.getpid():
        return True
    import psutil

    try:
        return bool(psutil.Process(row.pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess:
        return False
