"""Uptime and latency over the last day, week and month."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from itertools import accumulate
from math import ceil

from pydantic import BaseModel, Field
from sqlmodel import Session

from canarium.evidence.leftovers import Pair
from canarium.evidence.runs import find_standing
from canarium.evidence.scope import Names
from canarium.evidence.tables import StandingRow
from canarium.evidence.tallies import Counts, first_tallies, tallies_at
from canarium.evidence.verdicts import Outcome
from canarium.reports.view import pair_of

WINDOWS = {"24h": timedelta(hours=24), "7d": timedelta(days=7), "30d": timedelta(days=30)}


class Uptime(BaseModel, frozen=True):
    """Skipped runs say nothing of the service, so they are left out."""

    passed: int = 0
    failed: int = Field(0, description="Runs that ended `failed` or `cleanup_failed`.")
    ratio: float | None = Field(None, description="The share that passed, from 0 to 1. Null without a run.")
    median_seconds: float | None = Field(None, description="Of the passes, to two digits.")
    p95_seconds: float | None = None

    @property
    def percent(self) -> str | None:
        """Rounded down, so that 100% means no failure."""
        runs = self.passed + self.failed
        return f"{self.passed * 10_000 // runs / 100:g}%" if runs else None


NO_UPTIME = dict.fromkeys(WINDOWS, Uptime())


def uptimes(
    session: Session, standings: Iterable[StandingRow], now: datetime, names: Names
) -> dict[Pair, dict[str, Uptime]]:
    before = {name: first_tallies(session, now - span, names) for name, span in WINDOWS.items()}
    found = {}
    for standing in standings:
        pair, total = pair_of(standing), Counts.of(standing)
        found[pair] = NO_UPTIME | {
            name: uptime_of(total - counts[pair]) for name, counts in before.items() if pair in counts
        }
    return found


def daily_uptime(session: Session, scenario_id: str, profile: str, now: datetime) -> dict[date, Uptime]:
    """For each of the last 30 days in UTC, today last."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today - timedelta(days=ago) for ago in reversed(range(WINDOWS["30d"].days))]
    standing = find_standing(session, scenario_id, profile)
    total = Counts.of(standing) if standing else Counts()
    marks = [*(counts or total for counts in tallies_at(session, scenario_id, profile, days)), total]
    return {day.date(): uptime_of(marks[index + 1] - marks[index]) for index, day in enumerate(days)}


def uptime_of(counts: Counts) -> Uptime:
    passed = counts.outcomes.get(Outcome.PASSED, 0)
    failed = counts.outcomes.get(Outcome.FAILED, 0) + counts.outcomes.get(Outcome.CLEANUP_FAILED, 0)
    median, p95 = _percentiles(counts.durations, 0.5, 0.95) if counts.durations else (None, None)
    ratio = passed / (passed + failed) if passed + failed else None
    return Uptime(passed=passed, failed=failed, ratio=ratio, median_seconds=median, p95_seconds=p95)


def _percentiles(durations: Mapping[str, int], *shares: float) -> list[float]:
    """By nearest rank: the shortest duration that this share of the passes did not exceed."""
    keys = sorted(durations, key=int)
    ranks = list(accumulate(durations[key] for key in keys))
    return [int(keys[bisect_left(ranks, ceil(share * ranks[-1]))]) / 1000 for share in shares]
