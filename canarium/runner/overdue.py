"""Note which scenarios' evidence is overdue. The alert policy tells of it."""

from canarium.alerts.raising import Look
from canarium.evidence.alarms import Alarm, Matter, alarms, lock_standing, save_alarm
from canarium.evidence.notices import NoticeKind
from canarium.evidence.runs import standings
from canarium.runner.assembly import Assembly
from canarium.runner.freshness import is_overdue


def note_staleness(assembly: Assembly) -> None:
    """Begin an alarm for each selected scenario that has gone stale, and end those that a new config excuses."""
    with assembly.store.write() as session:
        now = assembly.store.now()
        known, look = alarms(session, topic=NoticeKind.STALE), Look(assembly.config, session, now)
        matters = {Matter(s.scenario_id, s.target_profile, NoticeKind.STALE): s for s in standings(session)}
        for matter, standing in sorted(matters.items()):  # Every machine takes its locks in one order.
            if not assembly.is_watched(*matter[:2]):
                continue
            stale = is_overdue(assembly, standing, now)
            if stale == (matter in known) or not lock_standing(session, standing):
                continue
            alarm = alarms(session, lock=True, **matter._asdict()).get(matter)
            if not stale:
                look.count(matter, alarm, bad=False)
            elif alarm is None:
                since = standing.evidence_at or standing.watched_since
                save_alarm(session, matter, Alarm(since, standing.evidence_run_id or "", bad_in_a_row=1))
