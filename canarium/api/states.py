"""The word and the colour by which pages and badges tell how something stands."""

from typing import Protocol

from canarium.evidence.verdicts import Outcome
from canarium.reports.canaries import ScenarioReport
from canarium.runner.phases import CANCELLED

WORST_FIRST = ("regressed", "failing", "stale", "never_run", "not_established", "passing")

_TONES = {
    "good": ("passing", "passed", "ready", "recovered", "reachable"),
    "bad": ("regressed", "failing", "failed", "unavailable", "trouble", "exists", "set_aside"),
    "warn": ("cleanup_failed", "stale", "degraded", "possible", "undelivered", "unreachable", "waiting"),
    "busy": ("running", "muted", "paused"),
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states}
_WORDS = {
    "failing": "never passed",
    "never_run": "not run yet",
    "denied_by_policy": "denied",
    "exists": "left behind",
    "possible": "may exist",
}


class Ending(Protocol):
    @property
    def outcome(self) -> str | None: ...
    @property
    def hint(self) -> str | None: ...


def tone(state: str) -> str:
    return _TONE_OF.get(state, "idle")


def word(state: str) -> str:
    return _WORDS.get(state, state.replace("_", " "))


def run_state(run: Ending) -> str:
    is_cancelled = run.outcome == Outcome.SKIPPED and run.hint == CANCELLED.hint
    return "cancelled" if is_cancelled else run.outcome or "running"


def latest_state(entry: ScenarioReport) -> str | None:
    """How its latest finished run on its own target ended."""
    own = (run for run in entry.latest_runs if run.target_profile == entry.target_profile)
    return next(map(run_state, own), None)


def entry_state(entry: ScenarioReport) -> str:
    """Its status, unless that would say "not run yet" of one whose runs were all cancelled or skipped."""
    return (entry.status == "never_run" and latest_state(entry)) or entry.status


def severity(entry: ScenarioReport) -> int:
    """Lower is worse."""
    return WORST_FIRST.index(entry.status)
