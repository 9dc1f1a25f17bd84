"""Send the notices that the store keeps: to each destination by itself, so that a dead one holds up no other."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from sqlmodel import Session

from canarium.alerts.backlog import OVERDUE, backlog, state_of
from canarium.alerts.destinations import Destination
from canarium.alerts.draining import drain
from canarium.alerts.journal import journal_notices
from canarium.alerts.post import Post
from canarium.clients.deadline import Deadline
from canarium.config.document import Config
from canarium.errors import LeaseLost
from canarium.evidence import outbox
from canarium.evidence.leases import Lease, acquire
from canarium.evidence.mutes import active_mutes, mute_of
from canarium.evidence.notices import Attempts, Notice
from canarium.evidence.store import GAP_SECONDS, Store, patiently


def send_outbox(config: Config, store: Store) -> int:
    """Returns how many notices stay undelivered, the trouble journal's included."""
    with store.read() as session:
        if not (outbox.undelivered(session) and (post := Post(config)).destinations):
            return backlog(config, session, store.now()).undelivered
        notices = _unmuted(store, session)
    if owed := [destination for destination in post.destinations if post.owed(destination, notices)]:
        with ThreadPoolExecutor(len(owed)) as pool:
            list(pool.map(partial(_deliver, store, post), owed))
    with store.read() as session:
        notices, mutes = outbox.waiting(session), active_mutes(session, store.now())
    # By today's destinations, so that a replaced URL loses none.
    if done := {notice.id: notice for notice in notices if post.is_done(notice)}:
        with store.write() as session:
            outbox.drop(session, done.values())
    kept = [*(notice for notice in notices if notice.id not in done), *journal_notices(config)]
    return sum(state_of(notice, post, mutes) in OVERDUE for notice in kept)


def _deliver(store: Store, post: Post, destination: Destination) -> None:
    # The holder may have looked for the last time just before our notice was committed, so wait for it.
    patience = Deadline(5)
    while not (lease := acquire(store, f"notify {store.owner} {destination.key}", "notify")):
        if patience.left <= 0:
            return
        time.sleep(0.2)
    with lease, suppress(LeaseLost):
        record = partial(_record, lease, destination)
        while True:
            with store.read() as session:
                owed = post.owed(destination, _unmuted(store, session))
            if not (owed and drain(post.config, destination, owed, record, store.now())):
                return


def _record(lease: Lease, destination: Destination, notices: Sequence[Notice], attempts: Attempts) -> None:
    def write() -> None:
        with lease.write() as session:
            outbox.record(session, notices, destination.key, attempts)

    patiently(write, Deadline(GAP_SECONDS))  # Or a notice that has gone out would go again.


def _unmuted(store: Store, session: Session) -> list[Notice]:
    mutes = active_mutes(session, store.now())
    return [
        notice for notice in outbox.waiting(session) if not mute_of(mutes, notice.subject, notice.profile)
    ]
