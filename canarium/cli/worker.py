import click

from canarium.cli.logs import limit_option, log_format_option, run_service
from canarium.cli.options import config_option


@click.command("worker")
@click.option(
    "--pool",
    metavar="NAME",
    help="The work pool, created if need be. [default: that of this folder's `serve`, or canarium]",
)
@limit_option
@log_format_option
@config_option
def command(pool: str | None, limit: int | None, config: str | None) -> None:
    """Run the config's flows from a Prefect work pool, and do the housekeeping, until stopped."""
    from canarium.flows.naming import plain
    from canarium.service.working import work

    if pool is not None and (not pool.strip() or plain(pool) != pool or pool.lower().startswith("prefect")):
        raise click.BadParameter(
            "Prefect allows no / % & < > { } in it, nor `prefect` at its start.", param_hint="--pool"
        )
    run_service(lambda: work(config, pool, limit))
