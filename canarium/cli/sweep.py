import sys

import click

from canarium.cli.options import config_option, load, verbose_option
from canarium.cli.tables import print_leftovers, remark


@click.command("sweep")
@verbose_option
@config_option
def command(verbose: bool, config: str | None) -> None:
    """Settle dead runs, retry open leftovers and deliver pending notices. Exits 0 if no leftover is open."""
    from canarium.cli.progress import Lines
    from canarium.runner.signals import cancel_on_signals
    from canarium.runner.sweep import sweep

    assembly = load(config)
    with cancel_on_signals() as cancellation:
        swept = sweep(assembly, cancellation=cancellation, progress=Lines(verbose=verbose, to_stderr=True))
    for run in swept.settled:
        click.echo(f"Settled a dead run of {run.scenario_id}: {remark(run)}.")
    for leftover in swept.closed:
        click.echo(f"Closed leftover {leftover.id} of {leftover.scenario_id}: it is proven gone.")
    if swept.undelivered_notices:
        click.echo(f"Notices still undelivered: {swept.undelivered_notices}. Try `canarium notify test`.")
    if swept.still_open:
        print_leftovers(swept.still_open)
        sys.exit(1)
    click.echo("No leftover is open.")
