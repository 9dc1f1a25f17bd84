import json
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from canarium.cli.logs import log_format_option
from canarium.cli.options import config_option, json_option, profile_option, verbose_option
from canarium.errors import CanariumError, Cancelled


@click.command("run")
@click.argument("scenario_ids", nargs=-1, metavar="[ID]...")
@click.option("--direct", is_flag=True, help="Run in this process, without Prefect.")
@profile_option
@json_option
@click.option(
    "--junit",
    metavar="PATH",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results there, as JUnit XML.",
)
@verbose_option
@log_format_option
@config_option
def command(
    scenario_ids: tuple[str, ...],
    direct: bool,
    profile: str | None,
    as_json: bool,
    junit: Path | None,
    verbose: bool,
    config: str | None,
) -> None:
    """Run the selected scenarios now on every target, or only those named. Exits 0 if every one passed."""
    from canarium.cli.progress import Lines, show_progress
    from canarium.cli.unattended import load_or_tell, plan_or_tell
    from canarium.runner.batch import RunOne, run_batch
    from canarium.runner.lifecycle import RunOptions, run_scenario
    from canarium.runner.signals import cancel_on_signals

    assembly = load_or_tell(config)
    plans = plan_or_tell(assembly, scenario_ids, profile)
    if junit:
        from canarium.cli.junit_file import write_junit

        # Now too, so that a bad path is refused first and a killed command leaves no older pass behind.
        write_junit(junit, plans, [None] * len(plans))
    launcher, say = None, Lines(verbose=False, to_stderr=True).say
    run_one: RunOne = run_scenario
    try:
        with cancel_on_signals() as cancellation, ExitStack() as stack:
            if not direct:
                from canarium.flows.session import flow_launcher

                with suppress(Cancelled):  # Each run is then recorded as skipped.
                    launcher = stack.enter_context(flow_launcher(assembly.config, cancellation, say))
                    run_one = launcher.run
            with show_progress(
                verbose=verbose, to_stderr=as_json, names_profiles=len(assembly.targets) > 1
            ) as progress:
                options = RunOptions(cancellation=cancellation, progress=progress)
                records = run_batch(assembly, plans, options, run_one)
        if as_json:
            runs = [run.model_dump(mode="json") for run in records if run]
            click.echo(json.dumps({"runs": runs}, indent=2))
        if junit:
            write_junit(junit, plans, records)
        status = 0 if all(run and run.outcome == "passed" for run in records) else 1
    except CanariumError as error:
        if not (launcher and launcher.gave_up):
            raise
        say(str(error))
        status = 1
    if launcher and launcher.gave_up:
        from canarium.flows.session import exit_now

        exit_now(status)
    sys.exit(status)
