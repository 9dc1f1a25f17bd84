"""On a store that machines share, trouble is told by the first to meet it, and ended by the last."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from canarium.alerts.journal import Journal, read_journal
from canarium.alerts.wording import trouble_text
from canarium.config.document import Config
from canarium.evidence.notice_tables import TroubleRow
from canarium.evidence.notices import Facts, NoticeKind
from canarium.evidence.outbox import enqueue
from canarium.evidence.store import Store
from canarium.evidence.troubles import replace_troubles, shared_troubles

RENEWAL = timedelta(minutes=1)
LAPSE = timedelta(minutes=10)
"""A machine that is silent for this long may be gone for good, so another's word can end its trouble."""


def share_trouble(config: Config, store: Store, is_gone: Callable[[str], bool]) -> bool:
    """Make the store agree with this machine's journal. True if that raised a notice.

    `is_gone` says whether this machine has just found a cause to be absent.
    """
    now = store.now()
    with store.read() as session:
        if not any(_changes(read_journal(config), shared_troubles(session), is_gone, now)):
            return False
    with store.write() as session:
        rows = shared_troubles(session, lock=True)
        old, new = _changes(read_journal(config), rows, is_gone, now)
        before, after = _causes(rows), _causes([*(row for row in rows if row not in old), *new])
        for cause in sorted(before.keys() ^ after.keys()):
            kind = NoticeKind.TROUBLE if cause in after else NoticeKind.TROUBLE_ENDED
            row = after.get(cause) or before[cause]
            facts = Facts(since=row.since) if kind.closes else None
            enqueue(session, now, kind, cause, trouble_text(kind, row.text), facts=facts)
        replace_troubles(session, old, new)
    return before.keys() != after.keys()


def _changes(
    journal: Journal, rows: list[TroubleRow], is_gone: Callable[[str], bool], now: datetime
) -> tuple[list[TroubleRow], list[TroubleRow]]:
    """The rows to remove, and those to add."""
    ours = [row for row in rows if row.machine == journal.machine]
    current = {row.cause for row in ours if row.cause in journal.shared and now - row.seen_at < RENEWAL}
    lapsed = [row for row in rows if row not in ours and now - row.seen_at > LAPSE and is_gone(row.cause)]
    new = [
        TroubleRow(cause=key, machine=journal.machine, text=trouble.text, since=trouble.since, seen_at=now)
        for key, trouble in journal.troubles.items()
        if key in journal.shared and key not in current
    ]
    return [*(row for row in ours if row.cause not in current), *lapsed], new


def _causes(rows: Iterable[TroubleRow]) -> dict[str, TroubleRow]:
    return {row.cause: row for row in rows}
