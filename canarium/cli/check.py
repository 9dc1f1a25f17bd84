from pathlib import Path

import click

from canarium.cli.options import config_option, load, profile_option
from canarium.errors import ConfigError


@click.command("check")
@profile_option
@config_option
def command(profile: str | None, config: str | None) -> None:
    """Validate the config, its scenario files and prefect.yaml. Nothing is contacted and nothing is written."""
    assembly = load(config)
    assembly.check(profile)
    folders = dict.fromkeys([Path.cwd(), assembly.config.path.parent.resolve()])
    if projects := [folder / "prefect.yaml" for folder in folders if (folder / "prefect.yaml").is_file()]:
        from canarium.flows.project import drift

        if problems := [problem for project in projects for problem in drift(assembly, project)]:
            raise ConfigError(*problems)
    for warning in dict.fromkeys(assembly.warnings(profile)):
        click.echo(f"warning: {warning}", err=True)
    several = len(assembly.targets) > 1
    selections = [
        f"Selected{f' on {target}' if several else ''}: {', '.join(names) or 'no scenario'}."
        for target, names in (assembly.targets or {"": ()}).items()
        if profile in (None, target)
    ]
    click.echo(("\n" if several else " ").join([f"{assembly.config.path} is valid.", *selections]))
