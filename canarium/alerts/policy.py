"""When to tell of an alarm. Pure functions.

Classification has said already what a run is. The policy decides only when that is worth a notice.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from canarium.config.document import AlertSettings
from canarium.evidence.alarms import Alarm
from canarium.evidence.notices import CLOSERS, NoticeKind
from canarium.evidence.runs import RunRecord
from canarium.evidence.verdicts import Outcome

OF_RUNS = (NoticeKind.STALE, NoticeKind.REGRESSION, NoticeKind.SLOW)
"""The topics on which a run may have something to say, in the order in which they are told."""

_COUNTED = (NoticeKind.REGRESSION, NoticeKind.SLOW)


def is_bad(topic: NoticeKind, run: RunRecord, policy: AlertSettings) -> bool | None:
    """None if the run says nothing on the topic: it was skipped, say, or failed before ever passing."""
    if topic is NoticeKind.STALE:
        return False if run.outcome and run.outcome.is_evidence else None
    if run.outcome is Outcome.PASSED:
        return topic is NoticeKind.SLOW and policy.slow_after is not None and run.seconds > policy.slow_after
    is_failure = run.outcome is not None and run.outcome.is_failure
    return True if topic is NoticeKind.REGRESSION and is_failure and run.is_regression else None


def counted(alarm: Alarm | None, bad: bool, run_id: str, now: datetime) -> Alarm | None:
    """The alarm after one more run. One that nobody was told of ends with the first good run."""
    if bad:
        alarm = alarm or Alarm(since=now, run_id=run_id)
        counts = {"bad_runs": alarm.bad_runs + 1, "bad_in_a_row": alarm.bad_in_a_row + 1, "good_in_a_row": 0}
        return replace(alarm, run_id=run_id, **counts)  # type: ignore[arg-type]
    if alarm is None or alarm.told_at is None:
        return None
    return replace(alarm, bad_in_a_row=0, good_in_a_row=alarm.good_in_a_row + 1)


def due(
    topic: NoticeKind, alarm: Alarm, policy: AlertSettings, now: datetime, *, silenced: bool, selected: bool
) -> NoticeKind | None:
    """The notice to raise now. A closing one is raised even in silence, and waits for that to end."""
    alert_after, recover_after = (policy.alert_after, policy.recover_after) if topic in _COUNTED else (1, 1)
    if alarm.told_at is None:
        return topic if alarm.bad_in_a_row >= alert_after and selected and not silenced else None
    if alarm.good_in_a_row >= recover_after:
        return CLOSERS[topic]
    if not selected:  # Its leftovers are still swept.
        return None if alarm.is_withdrawn or topic is NoticeKind.LEFTOVER else NoticeKind.UNWATCHED
    if topic is not NoticeKind.REGRESSION or not alarm.bad_in_a_row or silenced:
        return None
    is_time = policy.remind_every and now >= alarm.told_at + timedelta(seconds=policy.remind_every)
    return NoticeKind.REMINDER if is_time or alarm.is_withdrawn else None


def told(topic: NoticeKind, alarm: Alarm, kind: NoticeKind, now: datetime) -> Alarm | None:
    """An incident outlives its scenario's selection: if that comes back, the next run says how it stands."""
    if kind is NoticeKind.UNWATCHED and topic is NoticeKind.REGRESSION:
        return replace(alarm, is_withdrawn=True, bad_in_a_row=0)
    return None if kind.closes else replace(alarm, told_at=now, is_withdrawn=False)
