from pathlib import Path

import click

from canarium.cli.options import config_option, load
from canarium.errors import ConfigError


@click.command("init")
@click.argument("scenario_ids", metavar="[SCENARIO]...", nargs=-1)
@config_option
@click.option("--mcp", metavar="TOOL", help="The same as `canarium draft TOOL`.")
@click.option(
    "--prefect", is_flag=True, help="Write the config's deployments to prefect.yaml, in this folder."
)
def command(scenario_ids: tuple[str, ...], config: str | None, mcp: str | None, prefect: bool) -> None:
    """Write a commented starter config. An existing file is never replaced.

    It selects the built-in scenarios that you name, which `canarium scenarios` lists, or calendar.round.trip.
    """
    from canarium.cli.starters import pages, starter_config
    from canarium.config.document import config_path

    if prefect + (mcp is not None) + bool(scenario_ids) > 1:
        raise click.UsageError("Give scenarios, --prefect or --mcp, one at a time.")
    if prefect:
        from canarium.flows.project import FILE_NAME, write_project

        count = write_project(load(config), Path.cwd() / FILE_NAME)
        click.echo(
            f"Wrote {count} deployments to {FILE_NAME}. Start `canarium worker`, then run `prefect deploy --all` here."
        )
        return
    if mcp is not None:
        from canarium.cli import draft

        click.get_current_context().invoke(draft.command, tool=mcp, given={}, only=(), config=config)
        return
    selected = list(dict.fromkeys(scenario_ids)) or ["calendar.round.trip"]
    path, text = config_path(config), starter_config(selected)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ConfigError(
            f"{path}: it exists already. Move it away, or name another with --config."
        ) from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    click.echo(
        f"Wrote {path}. Fill it in, and run `canarium check` to see what is missing. Then `canarium run`."
    )
    click.echo(f"How to set it up, in Canarium's manual: {', '.join(pages(selected))}")
    if not scenario_ids:
        click.echo("This one is for a calendar. `canarium scenarios` lists the other built-in canaries.")
        click.echo("For an API of your own, start from docs/tutorial.md.")
