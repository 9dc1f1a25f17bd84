"""Whether a scenario's evidence is too old to go by."""

from datetime import datetime, timedelta

from canarium.evidence.staleness import stale_at
from canarium.evidence.tables import StandingRow
from canarium.runner.assembly import Assembly

CLOCK_TOLERANCE = timedelta(minutes=10)
"""Evidence dated further ahead came from a wrong clock, and would stay fresh until that date."""


def is_overdue(assembly: Assembly, standing: StandingRow, now: datetime) -> bool:
    """Whether it has missed a scheduled run or, without a schedule, has evidence older than `stale_after`."""
    pair, at = (standing.scenario_id, standing.target_profile), standing.evidence_at
    if at and at > now + CLOCK_TOLERANCE:
        return True
    settings = assembly.settings(*pair)
    if not (assembly.config.canary.enabled and assembly.is_watched(*pair)):
        return at is not None and now > at + timedelta(seconds=settings.stale_after)
    if at is None and standing.scenario_id not in assembly.catalog.scenarios:
        return False  # A mere declaration is never due.
    return now > stale_at(settings, at or standing.watched_since)
