import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from canarium.cli.options import config_option, json_option, load
from canarium.cli.tables import print_table, remark, when
from canarium.evidence.verdicts import Outcome

if TYPE_CHECKING:
    from canarium.evidence.runs import RunRecord


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    from canarium.reports.moments import parse_moment

    try:
        return None if text is None else parse_moment(text, datetime.now(UTC))
    except ValueError as error:
        raise click.BadParameter(f"it {error}") from None


@click.command("runs")
@click.option("--scenario", "scenario_id", metavar="ID", help="Only this scenario's runs.")
@click.option("--profile", metavar="NAME", help="Only the runs on this profile.")
@click.option("--outcome", type=click.Choice([outcome.value for outcome in Outcome]))
@click.option(
    "--since", metavar="TIME", callback=_moment, help="Such as 2h, 2027-01-31 or 2027-01-31T09:00Z."
)
@click.option("--until", metavar="TIME", callback=_moment, help="Only runs that started before then.")
@click.option("--limit", type=click.IntRange(1, 200), default=50, show_default=True)
@click.option(
    "--cursor", metavar="C", type=click.IntRange(1, 2**63 - 1), help="Where the previous page ended."
)
@json_option
@config_option
def command(
    scenario_id: str | None,
    profile: str | None,
    outcome: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int,
    cursor: int | None,
    as_json: bool,
    config: str | None,
) -> None:
    """List past runs, newest first. `canarium show ID` explains one."""
    from canarium.evidence.history import RunFilter
    from canarium.flows.states import flow_states
    from canarium.reports.history import list_runs

    assembly = load(config)
    ended = Outcome(outcome) if outcome else None
    wanted = RunFilter(scenario_id=scenario_id, profile=profile, outcome=ended, since=since, until=until)
    page = list_runs(assembly, wanted, limit=limit, cursor=cursor, flow_states=flow_states(assembly.config))
    if as_json:
        click.echo(page.model_dump_json(indent=2))
    elif page.runs:
        print_runs(page.runs)
        if page.next_cursor:
            click.echo(f"For older runs, add --cursor {page.next_cursor}", err=True)
    else:
        click.echo("No run is on record." if wanted == RunFilter() else "No run matches.", err=True)


def print_runs(runs: Sequence["RunRecord"]) -> None:
    rows = [
        (
            when(run.started_at),
            run.scenario_id,
            run.outcome or "running",
            remark(run),
            run.target_profile,
            run.run_id,
        )
        for run in runs
    ]
    if not sys.stdout.isatty():
        print_table("", (), rows)
        return
    several = len({run.target_profile for run in runs}) > 1
    shown = []
    for started, name, outcome, why, profile, run_id in rows:
        what = f"{name} on {profile}" if several else name
        shown.append((run_id[:8], started, outcome, f"{what}: {why}" if why else what))
    print_table("Runs", ("ID", "Started", "Outcome", "Scenario"), shown)
