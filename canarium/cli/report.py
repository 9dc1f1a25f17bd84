import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from canarium.cli.leftovers import print_leftovers
from canarium.cli.options import config_option, json_option, load, profile_option
from canarium.cli.tables import print_table, printable, when

if TYPE_CHECKING:
    from canarium.reports.canaries import ScenarioReport
    from canarium.reports.incidents import Incident
    from canarium.reports.report import Report
    from canarium.reports.uptime import Uptime


@click.command("report")
@profile_option
@json_option
@config_option
def command(profile: str | None, as_json: bool, config: str | None) -> None:
    """Show where each selected scenario stands on each target, with its incident, uptime and latency.

    Exits 0 if every one has a fresh pass and no leftover raises an alarm.
    """
    from canarium.flows.states import flow_states
    from canarium.reports.report import build_report

    assembly = load(config)
    report = build_report(assembly, profile=profile, steps=as_json, flow_states=flow_states(assembly.config))
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    else:
        print_report(report)
    sys.exit(0 if report.summary.healthy else 1)


def print_report(report: "Report") -> None:
    summary = report.summary
    for target in summary.targets:
        entries = [s for s in report.scenarios if s.selected and s.target_profile == target]
        incidents = {i.scenario_id: i for i in report.incidents if i.target_profile == target}
        rows = [(s.id, s.status, _story(s, incidents.get(s.id))) for s in entries]
        if sys.stdout.isatty():
            print_table(f"Canaries on {printable(target)}", ("Scenario", "Status", "Latest evidence"), rows)
            _print_uptime(entries)
        else:  # One line holds it all, for grep and cut.
            more = ([target, *map(uptime_text, s.uptime.values())] for s in entries)
            print_table("", (), [(*row, *rest) for row, rest in zip(rows, more, strict=True)])
    if report.leftovers:
        print_leftovers(report.leftovers)
    for mute in report.mutes:
        where, why = f" on {mute.profile}" if mute.profile else "", f": {mute.reason}" if mute.reason else "."
        click.echo(printable(f"{mute.pattern}{where} is muted until {when(mute.until)}{why}"))
    for trouble in report.troubles:
        click.echo(
            printable(f"Canarium's own trouble ({trouble.key}), since {when(trouble.since)}: {trouble.text}")
        )
    counts = {
        "regressed": summary.unresolved_regressions,
        "never passed": summary.establishment_failures,
        "stale": summary.stale,
        "without evidence": summary.unproven,
        "running": summary.running,
        "left over": summary.open_leftovers,
        "in the notice outbox": summary.undelivered_notices,
    }
    extra = "".join(f", {count} {what}" for what, count in counts.items() if count)
    click.echo(f"{summary.passing} of {summary.selected_scenarios} passing{extra}.")
    if summary.prefect == "unreachable":
        click.echo("Prefect is unreachable, so a run that has just died may still show as running.")


def uptime_text(uptime: "Uptime") -> str:
    """Such as `99.5% 0.21/0.8 s`: the uptime, then the median and the 95th percentile."""
    return f"{_percent(uptime)} {_latency(uptime)} s" if uptime.passed else _percent(uptime)


def _percent(uptime: "Uptime") -> str:
    return uptime.percent or "-"


def _latency(uptime: "Uptime") -> str:
    return f"{uptime.median_seconds:g}/{uptime.p95_seconds:g}" if uptime.passed else "-"


def incident_text(incident: "Incident") -> str:
    runs = f"{incident.failed_runs} failed run{'s' * (incident.failed_runs != 1)}"
    return f"Failing since {when(incident.started_at)} ({runs}); last pass {when(incident.last_passed_at)}."


def _print_uptime(entries: Sequence["ScenarioReport"]) -> None:
    entries = [entry for entry in entries if entry.uptime["30d"].ratio is not None]
    for title, text in (("Uptime", _percent), ("Seconds for a pass: median/95th percentile", _latency)):
        if rows := [(entry.id, *map(text, entry.uptime.values())) for entry in entries]:
            print_table(title, ("Scenario", "24 hours", "7 days", "30 days"), rows)


def _story(scenario: "ScenarioReport", incident: "Incident | None") -> str:
    run = scenario.evidence
    parts = [
        when(run.completed_at) if run else "none",
        f"{run.error_class} in {run.failed_phase}. {run.hint}" if run and run.error_class else "",
        incident_text(incident) if incident else "",
        "(muted)" * scenario.muted,
        "(paused in Prefect)" * scenario.paused,
    ]
    return " ".join(filter(None, parts))
