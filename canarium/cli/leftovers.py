import json
import sys

import click

from canarium.cli.options import config_option, json_option, load
from canarium.cli.tables import print_leftovers
from canarium.errors import CanariumError


@click.group("leftovers", invoke_without_command=True)
@json_option
@config_option
def command(as_json: bool, config: str | None) -> None:
    """List test items that are not yet proven gone. Exits 0 if there are none."""
    if click.get_current_context().invoked_subcommand:
        return
    from canarium.runner.sweep import list_leftovers

    leftovers = list_leftovers(load(config))
    if as_json:
        click.echo(json.dumps({"leftovers": [left.model_dump(mode="json") for left in leftovers]}, indent=2))
    elif leftovers:
        print_leftovers(leftovers)
    else:
        click.echo("No leftover is open.")
    sys.exit(1 if leftovers else 0)


@command.command("forget")
@click.argument("leftover_id", metavar="ID")
@config_option
def forget(leftover_id: str, config: str | None) -> None:
    """Close a leftover without proof, after you have removed the item by hand."""
    from canarium.runner.sweep import forget_leftover

    if not forget_leftover(load(config), leftover_id):
        raise CanariumError("A run or a sweep is working on that scenario. Try again when it has ended.")
    click.echo(f"Forgot {leftover_id}. Canarium will not look for it again.")
