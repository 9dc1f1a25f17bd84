import click

from canarium.cli.options import config_option, load


@click.command("check")
@config_option
def command(config: str | None) -> None:
    """Validate the config and scenario files. Nothing is contacted and nothing is written."""
    assembly = load(config)
    assembly.check()
    click.echo(f"{assembly.config.path} is valid. Selected: {', '.join(assembly.selected) or 'no scenario'}.")
