"""Tell a store where its scenarios stood in an earlier one, so that the next verdict follows from the last.

The earlier store may be ahead, as when a backup has replaced it. Or the two may have gone separate ways, as when
one process lacks the database's URL. Then the store that is in use keeps its own account.
"""

from dataclasses import replace

from sqlmodel import Session, col, select

from canarium.evidence.alarms import Alarm, Matter, alarms, save_alarm
from canarium.evidence.incidents import open_incidents
from canarium.evidence.leftovers import Pair, read_searches, save_searches
from canarium.evidence.notices import NoticeKind
from canarium.evidence.runs import standings
from canarium.evidence.tables import IncidentRow, RunRow, StandingRow
from canarium.evidence.tallies import copy_tallies
from canarium.evidence.unfinished import unfinished_runs


def knows_more(source: Session, target: Session) -> bool:
    return bool(_ahead(source, target) or _unaware_of_a_pass(source, target))


def catch_up(source: Session, target: Session) -> None:
    """Copy standings, incidents and the runs that matter, and move the alarms. Nothing changes if it is repeated."""
    ahead = _ahead(source, target)
    for standing in _unaware_of_a_pass(source, target):
        standing.has_passed = True
    for pair, standing in ahead.items():
        target.merge(standing.twin())
        copy_tallies(source, target, *pair)
        save_searches(target, pair, read_searches(source, pair))
    # A backup may have been made in the middle of a run, which has not crashed for that.
    run_ids: set[str | None] = {
        run.run_id for session in (source, target) for run in unfinished_runs(session)
    }
    _copy_runs(source, target, run_ids.union(*({s.latest_run_id, s.evidence_run_id} for s in ahead.values())))
    _copy_incidents(source, target, set(ahead))
    _move_alarms(source, target, set(ahead))


def _ahead(source: Session, target: Session) -> dict[Pair, StandingRow]:
    """The source's standings that go on from where the target's end."""

    def is_ahead(standing: StandingRow, known: StandingRow | None) -> bool:
        if known is None or (known.evidence_at is None and standing.evidence_at):
            return True
        if known.latest_run_id == standing.latest_run_id:
            return False
        return source.exec(select(RunRow.outcome).filter_by(run_id=known.latest_run_id)).first() is not None

    ours = _by_pair(target)
    return {
        pair: standing for pair, standing in _by_pair(source).items() if is_ahead(standing, ours.get(pair))
    }


def _unaware_of_a_pass(source: Session, target: Session) -> list[StandingRow]:
    """The target's standings whose failures would wrongly be no regression."""
    passed = {pair for pair, standing in _by_pair(source).items() if standing.has_passed}
    return [known for pair, known in _by_pair(target).items() if pair in passed and not known.has_passed]


def _copy_runs(source: Session, target: Session, run_ids: set[str | None]) -> None:
    for run in source.exec(select(RunRow).where(col(RunRow.run_id).in_(run_ids)).order_by(col(RunRow.id))):
        known = target.exec(select(RunRow).filter_by(run_id=run.run_id)).first()
        if known is None or known.completed_at is None:
            target.merge(run.twin(id=known and known.id))


def _copy_incidents(source: Session, target: Session, pairs: set[Pair]) -> None:
    """Those that are open in either store."""
    ids = {incident.first_run_id: incident.id for incident in open_incidents(target)}
    wanted = col(IncidentRow.first_run_id).in_(
        [*ids, *(each.first_run_id for each in open_incidents(source))]
    )
    for incident in source.exec(select(IncidentRow).where(wanted).order_by(col(IncidentRow.id))):
        if (incident.scenario_id, incident.target_profile) in pairs:
            target.merge(incident.twin(id=ids.get(incident.first_run_id)))


def _move_alarms(source: Session, target: Session, ahead: set[Pair]) -> None:
    theirs, ours = alarms(source), alarms(target, lock=True)
    for matter in theirs.keys() | {matter for matter in ours if matter[:2] in ahead}:
        latest, other = (theirs, ours) if matter[:2] in ahead else (ours, theirs)
        save_alarm(target, matter, _joined(matter, latest.get(matter), other.get(matter)))
        save_alarm(source, matter, None)


def _joined(matter: Matter, latest: Alarm | None, other: Alarm | None) -> Alarm | None:
    """What somebody was told of must be closed, and must not pass for the notice of a new incident."""
    if (latest and latest.told_at) or not (other and other.told_at):
        return latest
    return (
        replace(other, is_withdrawn=True, bad_in_a_row=0) if matter.topic is NoticeKind.REGRESSION else other
    )


def _by_pair(session: Session) -> dict[Pair, StandingRow]:
    return {(standing.scenario_id, standing.target_profile): standing for standing in standings(session)}
