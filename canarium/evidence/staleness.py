"""When evidence is overdue. Pure functions."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from canarium.config import RunSettings

PICKUP_SECONDS = 60
"""How long a scheduler may take to start a run that is due."""


def next_due(settings: RunSettings, after: datetime) -> datetime:
    return next(CronSim(settings.schedule, after.astimezone(ZoneInfo(settings.timezone)))).astimezone(UTC)


def stale_at(settings: RunSettings, since: datetime) -> datetime:
    """When the first run due after `since` must have ended, even if it used all of its time."""
    grace = PICKUP_SECONDS + settings.timeout + settings.cleanup_timeout
    return next_due(settings, since) + timedelta(seconds=grace)
