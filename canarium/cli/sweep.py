import sys

import click

from canarium.cli.leftovers import on_profile, print_leftovers, print_unlisted
from canarium.cli.logs import log_format_option
from canarium.cli.options import config_option, profile_option, verbose_option
from canarium.cli.tables import remark


@click.command("sweep")
@profile_option
@verbose_option
@log_format_option
@config_option
def command(profile: str | None, verbose: bool, config: str | None) -> None:
    """Remove the test items that earlier runs left, and send waiting notices.

    A run whose process died is recorded as failed. Exits 0 if no leftover is open.
    """
    from canarium.cli.progress import Lines
    from canarium.cli.unattended import load_or_tell
    from canarium.evidence.unlisted import count_unlisted
    from canarium.runner.leftovers import list_leftovers
    from canarium.runner.signals import cancel_on_signals
    from canarium.runner.sweep import SweepOptions, sweep

    assembly = load_or_tell(config)
    leftovers = list_leftovers(assembly) if profile else []
    on_profile(assembly, leftovers, profile)
    pairs = {*assembly.pairs, *((left.scenario_id, left.target_profile) for left in leftovers)}
    elsewhere = [pair for pair in pairs if profile not in (None, pair[1])]
    with cancel_on_signals() as cancellation:
        lines = Lines(verbose=verbose, to_stderr=True)
        swept = sweep(assembly, SweepOptions(cancellation, lines, backs_off=False), skip=elsewhere)
    for run in swept.settled:
        click.echo(f"Settled a dead run of {run.scenario_id}: {remark(run) or run.outcome}.")
    for leftover in swept.closed:
        click.echo(f"Closed leftover {leftover.id} of {leftover.scenario_id}.")
    if swept.undelivered_notices:
        click.echo(
            f"Notices still undelivered: {swept.undelivered_notices}. `canarium notify list` says why."
        )
    with assembly.store.read() as session:
        print_unlisted(
            [group for group in count_unlisted(session) if profile in (None, group.target_profile)]
        )
    if still_open := [left for left in swept.still_open if profile in (None, left.target_profile)]:
        print_leftovers(still_open)
        sys.exit(1)
    click.echo("No leftover is open.")
