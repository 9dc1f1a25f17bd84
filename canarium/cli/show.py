import sys
from typing import TYPE_CHECKING

import click

from canarium.cli.leftovers import print_leftovers
from canarium.cli.options import config_option, json_option, load, profile_option
from canarium.cli.report import incident_text, uptime_text
from canarium.cli.runs import print_runs
from canarium.cli.tables import COLOURS, print_table, printable, when
from canarium.errors import ConfigError, did_you_mean

if TYPE_CHECKING:
    from canarium.evidence.runs import RunRecord
    from canarium.reports.canaries import ScenarioReport
    from canarium.reports.scenario import ScenarioDetail
    from canarium.runner.assembly import Assembly


@click.command("show")
@click.argument("name", metavar="ID")
@profile_option
@json_option
@config_option
def command(name: str, profile: str | None, as_json: bool, config: str | None) -> None:
    """Explain one run step by step, or one scenario on each of its targets.

    ID is a scenario's, or a run's. The first eight characters of a run's are enough.
    """
    from canarium.flows.states import flow_states
    from canarium.reports.history import find_run
    from canarium.reports.scenario import scenario_detail

    assembly = load(config)
    states = flow_states(assembly.config)
    run = find_run(assembly, name, states)
    detail = None if run else scenario_detail(assembly, name, profile, states)
    if not (found := run or detail):
        advice = did_you_mean(name, assembly.catalog.declared) or " `canarium runs` lists the runs on record."
        raise ConfigError(f"No scenario, and no single run, has the ID {name!r}.{advice}")
    if as_json:
        click.echo(found.model_dump_json(indent=2))
    elif run:
        _print_run(assembly, run)
    elif detail:
        _print_scenario(assembly, detail)


def _print_run(assembly: "Assembly", run: "RunRecord") -> None:
    _heading(run.scenario_id, run.target_profile, run.outcome or "running")
    runbook = assembly.settings(run.scenario_id, run.target_profile).runbook
    _lines(
        f"Run: {run.run_id}",
        f"Started: {when(run.started_at)}",
        run.phase_seconds
        and f"Took: {', '.join(f'{phase} {s:.2f} s' for phase, s in run.phase_seconds.items())}",
        *_why(assembly, run),
        runbook and run.error_class and f"Runbook: {runbook}",
        run.prefect_flow_run_id and f"Prefect's flow run: {run.prefect_flow_run_id}",
    )
    _print_steps(run)


def _print_scenario(assembly: "Assembly", detail: "ScenarioDetail") -> None:
    _lines(detail.summary)
    for entry in detail.targets:
        _heading(entry.id, entry.target_profile or "no target", entry.status)
        ongoing = [i for i in detail.incidents if i.target_profile == entry.target_profile and not i.ended_at]
        _lines(*map(incident_text, ongoing), *_facts(entry))
        if (run := entry.evidence) and run.error_class:
            _lines(f"Run: {run.run_id}", *_why(assembly, run))
            _print_steps(run)
        click.echo()
    if ended := [i for i in detail.incidents if i.ended_at]:
        rows = [
            (when(i.started_at), when(i.ended_at), i.target_profile, f"{i.failed_runs} failed") for i in ended
        ]
        _title("Past incidents")
        print_table("Past incidents", ("Started", "Recovered", "Profile", "Runs"), rows)
    if detail.leftovers:
        print_leftovers(detail.leftovers)
    if detail.recent_runs:
        _title("Runs")
        print_runs(detail.recent_runs)


def _facts(entry: "ScenarioReport") -> list[object]:
    uptime = "; ".join(f"{window} {uptime_text(uptime)}" for window, uptime in entry.uptime.items())
    return [
        not entry.selected and "It is not selected.",
        entry.muted and "Its notices are muted.",
        entry.paused and "Its schedule is paused in Prefect.",
        entry.evidence and f"Latest evidence: {when(entry.evidence.completed_at)}",
        entry.next_due_at and f"Next due: {when(entry.next_due_at)}",
        entry.evidence and f"Uptime and median/p95: {uptime}",
        entry.labels and f"Labels: {', '.join(f'{name}={value}' for name, value in entry.labels.items())}",
        entry.runbook and f"Runbook: {entry.runbook}",
    ]


def _why(assembly: "Assembly", run: "RunRecord") -> list[str]:
    from canarium.evidence.explanation import explain
    from canarium.reports.history import changes_since, last_pass_before

    lines = explain(run)
    if run.error_class and (passed := last_pass_before(assembly, run)):
        changes = "; ".join(changes_since(passed, run)) or "nothing in Canarium's code or config"
        lines.append(f"Changed since the last pass ({when(passed.completed_at)}): {changes}.")
    return lines


def _print_steps(run: "RunRecord") -> None:
    from canarium.evidence.explanation import describe_answer, describe_call

    rows = [
        (
            f"+{step.offset:.2f} s",
            step.phase,
            f"{describe_call(step)}: {describe_answer(step)}"
            + (f"; {step.mismatch}" if step.mismatch else ""),
        )
        for step in run.steps
    ]
    if rows:
        click.echo()
        _title("Steps")
        print_table("Steps", ("At", "Phase", "Call and answer"), rows)


def _title(text: str) -> None:
    """In a pipe a table has none, and here there are several."""
    if not sys.stdout.isatty():
        click.echo(f"{text}:")


def _heading(scenario_id: str, profile: str, state: str) -> None:
    name = click.style(printable(f"{scenario_id} on {profile}"), bold=True)
    click.echo(f"{name}: {click.style(state, fg=COLOURS.get(state))}")


def _lines(*lines: object) -> None:
    for line in filter(None, lines):
        click.echo(printable(str(line)))
