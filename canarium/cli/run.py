import json
import sys
from contextlib import nullcontext

import click

from canarium.cli.options import config_option, json_option, load, verbose_option


@click.command("run")
@click.argument("scenario_ids", nargs=-1, metavar="[ID]...")
@click.option("--direct", is_flag=True, help="Run in this process, without Prefect.")
@json_option
@verbose_option
@config_option
def command(
    scenario_ids: tuple[str, ...], direct: bool, as_json: bool, verbose: bool, config: str | None
) -> None:
    """Run the selected scenarios now, or only those named. Exits 0 if every one passed."""
    from canarium.cli.progress import show_progress
    from canarium.runner.batch import run_batch
    from canarium.runner.lifecycle import RunOptions, run_scenario
    from canarium.runner.signals import cancel_on_signals

    assembly = load(config)
    plans = assembly.plans(scenario_ids)
    with (
        cancel_on_signals() as cancellation,
        nullcontext(run_scenario) as run_one,
        show_progress(verbose=verbose, to_stderr=as_json) as progress,
    ):
        records = run_batch(
            assembly, plans, RunOptions(cancellation=cancellation, progress=progress), run_one
        )
    if as_json:
        click.echo(json.dumps({"runs": [run.model_dump(mode="json") for run in records if run]}, indent=2))
    sys.exit(0 if all(run and run.outcome == "passed" for run in records) else 1)
