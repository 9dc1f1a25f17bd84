from pathlib import Path

import click

from canarium.cli.options import config_option, load
from canarium.errors import ConfigError


@click.command("check")
@config_option
def command(config: str | None) -> None:
    """Validate the config, its scenario files and prefect.yaml. Nothing is contacted and nothing is written."""
    from canarium.flows.project import FILE_NAME, drift

    assembly = load(config)
    assembly.check()
    folders = dict.fromkeys([Path.cwd(), assembly.config.path.parent.resolve()])
    if problems := [problem for folder in folders for problem in drift(assembly, folder / FILE_NAME)]:
        raise ConfigError(*problems)
    click.echo(f"{assembly.config.path} is valid. Selected: {', '.join(assembly.selected) or 'no scenario'}.")
