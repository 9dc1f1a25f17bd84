"""Send the notices that the trouble journal keeps. None of this needs the store."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial

from canarium.alerts.destinations import SEND_SECONDS, Destination
from canarium.alerts.draining import drain
from canarium.alerts.journal import Journal, edit_journal, keepers, read_journal
from canarium.alerts.post import Post
from canarium.config.document import Config
from canarium.errors import ConfigError
from canarium.evidence.notices import Attempts, Notice


def send_journal(config: Config, now: datetime) -> None:
    """Send the journal's waiting notices, unless another thread or process is at it."""
    if not read_journal(config).notices:
        return
    with suppress(ConfigError):  # They wait until `[notify]` is mended.
        post = Post(config)
        offered: set[str] = set()
        while notices := _take_turn(post, offered):
            offered.update(notice.id for notice in notices)
            try:
                with ThreadPoolExecutor(len(post.destinations)) as pool:
                    list(pool.map(partial(_drain, post, notices, now), post.destinations))
            finally:
                with edit_journal(config) as journal:
                    journal.sender = None


def send_journals(config: Config, now: datetime) -> None:
    """Also the one from when the config's name could not be read."""
    for keeper in keepers(config):
        send_journal(keeper, now)


def _take_turn(post: Post, offered: set[str]) -> list[Notice]:
    """The notices to send, if some are new to us and nobody else is sending."""
    with edit_journal(post.config) as journal:
        if not any(map(post.has_addressee, journal.notices)):
            journal.notices = _news(journal.notices)
            return []
        journal.notices = [notice for notice in journal.notices if not post.is_done(notice)]
        if _is_being_sent(journal) or all(notice.id in offered for notice in journal.notices):
            return []
        journal.sender = (os.getpid(), time.time())
        return list(journal.notices)


def _news(notices: Sequence[Notice]) -> list[Notice]:
    """With nobody to tell, trouble that has come and gone calls for no notice. The rest waits for a URL."""
    tried = {notice.subject for notice in notices if notice.attempts}
    last = {notice.subject: notice for notice in notices}
    first = {notice.subject: notice for notice in reversed(notices)}
    return [n for n in notices if n.subject in tried or n is (first if n.kind.closes else last)[n.subject]]


def _is_being_sent(journal: Journal) -> bool:
    if journal.sender is None:
        return False
    import psutil

    pid, seen = journal.sender
    return psutil.pid_exists(pid) and abs(time.time() - seen) < 3 * SEND_SECONDS


def _drain(post: Post, notices: Sequence[Notice], now: datetime, destination: Destination) -> None:
    def record(sent: Sequence[Notice], attempts: Attempts) -> None:
        ids = {notice.id for notice in sent}
        with edit_journal(post.config) as journal:
            journal.sender = (os.getpid(), time.time())
            for notice in journal.notices:
                if notice.id in ids:
                    notice.attempts[destination.key] = attempts
                    if attempts.delivered and notice.subject in journal.troubles:
                        journal.opened_at.setdefault(notice.subject, []).append(destination.key)

    drain(post.config, destination, post.owed(destination, notices), record, now)
