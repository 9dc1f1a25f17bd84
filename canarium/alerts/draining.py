"""Send one destination its waiting notices, in order, whether the store or the trouble journal keeps them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from canarium.alerts.destinations import Destination, Sent
from canarium.alerts.post import attempts_at
from canarium.alerts.wording import message_for, title_for
from canarium.config.document import Config
from canarium.evidence.notices import Attempts, Notice

MAX_APART = 10
"""More waiting notices than this about one matter are sent as one summary."""

_BAD_CONTENT = (400, 413, 415, 422)
_STUCK_FAILURES, _STUCK_TIME = 10, timedelta(hours=1)

Record = Callable[[Sequence[Notice], Attempts], None]
"""Stores how these notices have fared at the destination."""

log = logging.getLogger(__name__)


def drain(
    config: Config, destination: Destination, notices: Sequence[Notice], record: Record, now: datetime
) -> bool:
    """Offer the notices that it is owed. True if none failed.

    A failure ends the round, which keeps the order. But a notice that keeps failing may itself be what the
    destination objects to, so the next is tried. If that gets through, the first is set aside.
    """

    def offer(batch: list[Notice]) -> Sent:
        sent = destination.send(message_for(config, batch))
        _log(config, batch, destination, str(sent))
        if sent.delivered:
            record(batch, Attempts(delivered=True))
        return sent

    passed_over: list[tuple[list[Notice], Attempts]] = []
    for batch in _batches(notices):
        if (sent := offer(batch)).delivered:
            for refused, attempts in passed_over:
                # The destination may only just have come back. But a regression must not follow its recovery.
                if refused[0].thread == batch[0].thread or not offer(refused).delivered:
                    record(refused, attempts.model_copy(update={"set_aside": True}))
                    _log(config, refused, destination, "set aside")
            passed_over.clear()
            continue
        record(batch, attempts := _after_failure(attempts_at(batch[0], destination), sent, now))
        is_bad = attempts.status in _BAD_CONTENT and attempts.failures > 1
        # Behind one that is stuck, a single failure says that the destination is down.
        if not (is_bad or (_is_stuck(attempts, now) and not passed_over)):
            return False
        passed_over.append((batch, attempts))
    return not passed_over


def _batches(notices: Sequence[Notice]) -> list[list[Notice]]:
    threads = defaultdict(list)
    for notice in notices:
        threads[notice.thread].append(notice)
    batches = []
    for notice in notices:
        if len(thread := threads[notice.thread]) <= MAX_APART:
            batches.append([notice])
        elif notice is thread[-1]:
            batches.append(thread)
    return batches


def _after_failure(before: Attempts, sent: Sent, now: datetime) -> Attempts:
    since = before.first_failed_at or now
    return Attempts(failures=before.failures + 1, first_failed_at=since, status=sent.status)


def _is_stuck(attempts: Attempts, now: datetime) -> bool:
    return attempts.failures >= _STUCK_FAILURES and now - (attempts.first_failed_at or now) >= _STUCK_TIME


def _log(config: Config, batch: Sequence[Notice], destination: Destination, result: str) -> None:
    notice, earlier = batch[-1], f" and {len(batch) - 1} before it" if len(batch) > 1 else ""
    about = {"scenario_id": notice.subject, "target_profile": notice.profile} if notice.profile else {}
    log.log(
        logging.INFO if result == "delivered" else logging.WARNING,
        f'Notice "{title_for(config, notice)}"{earlier} to destination {destination.label}: {result}.',
        extra={
            "event": "notice",
            "kind": notice.kind,
            "destination": destination.label,
            "result": result,
            **about,
        },
    )
