"""The report as Prometheus metrics. They come from the store, so they cover runs made on any machine."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from canarium.reports.canaries import Status
from canarium.reports.report import Report

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_PAIR = ("scenario", "profile")


def render_metrics(report: Report) -> bytes:
    return generate_latest(_Collector(report))


@dataclass(frozen=True)
class _Collector:
    report: Report

    def collect(self) -> Iterator[Metric]:
        yield from _installation(self.report)
        yield from _scenarios(self.report)


def _gauge(
    name: str, meaning: str, labels: Sequence[str], samples: dict[tuple[str, ...], float | datetime | None]
) -> Metric:
    """A sample that is None is left out."""
    family = GaugeMetricFamily(f"canarium_{name}", meaning, labels=labels)
    for key, value in samples.items():
        if value is not None:
            family.add_metric(key, value.timestamp() if isinstance(value, datetime) else value)
    return family


def _installation(report: Report) -> Iterator[Metric]:
    summary = report.summary
    prefect_up = None if summary.prefect == "not_used" else summary.prefect == "reachable"
    for name, meaning, value in [
        ("healthy", "1 if every selected scenario has a fresh pass and no leftover alarms.", summary.healthy),
        ("schedule_enabled", "1 if the config enables the schedule.", summary.enabled),
        (
            "schedule_lateness_seconds",
            "How long the oldest due run has waited.",
            summary.schedule_lateness_seconds,
        ),
        ("running_runs", "Runs in progress.", summary.running),
        ("undelivered_notices", "Notices that a destination lacks.", summary.undelivered_notices),
        ("set_aside_notices", "Notices that a destination refuses.", summary.set_aside_notices),
        ("active_mutes", "Mutes in force.", len(report.mutes)),
        ("open_troubles", "Things that are wrong with Canarium itself.", len(report.troubles)),
        ("prefect_up", "1 if Prefect answers.", prefect_up),
    ]:
        if value is not None:
            yield _gauge(name, meaning, (), {(): value})
    yield _gauge(
        "trouble",
        "1 while Canarium itself has this trouble.",
        ["key"],
        {(t.key,): 1 for t in report.troubles},
    )


def _scenarios(report: Report) -> Iterator[Metric]:
    entries = {(s.id, s.target_profile or ""): s for s in report.scenarios if s.selected}
    evidence = {pair: s.evidence for pair, s in entries.items() if s.evidence}
    incidents = {(i.scenario_id, i.target_profile): i for i in report.incidents}
    uptimes = {(*pair, window): uptime for pair, s in entries.items() for window, uptime in s.uptime.items()}
    leftovers = Counter((left.scenario_id, left.target_profile) for left in report.leftovers)

    yield _gauge(
        "scenario_status",
        "1 for the status that the scenario has.",
        [*_PAIR, "status"],
        {(*pair, name): s.status == name for pair, s in entries.items() for name in get_args(Status)},
    )
    for name, meaning, attribute in [
        ("scenario_stale", "1 if its evidence is overdue, whatever its status.", "stale"),
        ("scenario_muted", "1 if a mute silences its notices.", "muted"),
        ("scenario_paused", "1 if its schedule is paused in Prefect.", "paused"),
        ("scenario_next_due_timestamp_seconds", "When its next run is due.", "next_due_at"),
        ("scenario_last_pass_timestamp_seconds", "When it last passed.", "last_passed_at"),
    ]:
        yield _gauge(name, meaning, _PAIR, {pair: getattr(s, attribute) for pair, s in entries.items()})
    yield _gauge(
        "scenario_evidence_timestamp_seconds",
        "When it last passed or failed.",
        _PAIR,
        {pair: run.completed_at for pair, run in evidence.items()},
    )
    yield _gauge(
        "scenario_phase_seconds",
        "Each phase of its latest pass or failure.",
        [*_PAIR, "phase"],
        {(*pair, phase): s for pair, run in evidence.items() for phase, s in run.phase_seconds.items()},
    )
    yield _gauge(
        "scenario_uptime_ratio",
        "The share of its passes and failures that were passes.",
        [*_PAIR, "window"],
        {key: uptime.ratio for key, uptime in uptimes.items()},
    )
    yield _gauge(
        "scenario_latency_seconds",
        "How long its passes took.",
        [*_PAIR, "window", "percentile"],
        {
            (*key, percentile): seconds
            for key, uptime in uptimes.items()
            for percentile, seconds in (("50", uptime.median_seconds), ("95", uptime.p95_seconds))
        },
    )
    yield _gauge(
        "incident_open", "1 during an incident.", _PAIR, {pair: pair in incidents for pair in entries}
    )
    for name, meaning, attribute in [
        ("incident_start_timestamp_seconds", "When the open incident began.", "started_at"),
        ("incident_failed_runs", "How many runs have failed in the open incident.", "failed_runs"),
    ]:
        yield _gauge(name, meaning, _PAIR, {pair: getattr(i, attribute) for pair, i in incidents.items()})
    yield _gauge(
        "open_leftovers",
        "Test items of ended runs that are not proven gone.",
        _PAIR,
        {pair: leftovers[pair] for pair in (*entries, *leftovers)},
    )
    alarms = Counter(
        (left.scenario_id, left.target_profile) for left in report.leftovers if left.raises_alarm
    )
    yield _gauge(
        "alarming_leftovers",
        "Those of them that raise an alarm.",
        _PAIR,
        {pair: alarms[pair] for pair in leftovers},
    )

    runs = CounterMetricFamily("canarium_runs", "Runs that have ended.", labels=[*_PAIR, "outcome"])
    for pair, scenario in entries.items():
        for outcome, count in scenario.outcomes.items():
            runs.add_metric([*pair, outcome.value], count)
    yield runs
