"""Options that several commands share."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from canarium.runner.assembly import Assembly


def _inherit(context: click.Context, _: click.Parameter, value: str | None) -> str | None:
    while value is None and context.parent is not None:
        context = context.parent
        value = context.params.get("config")
    return value


config_option = click.option(
    "--config",
    metavar="PATH",
    callback=_inherit,
    help="The config file. [default: $CANARIUM_CONFIG, or canarium.toml]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
profile_option = click.option("--profile", metavar="NAME", help="Only this target.")
verbose_option = click.option(
    "--verbose", is_flag=True, help="Show the service's replies, with secrets masked."
)


def load(config: str | None, *, scenarios: bool = True) -> "Assembly":
    """The installation, for the length of the command. Without `scenarios`, a mistake in one is no obstacle."""
    from canarium.config.document import load_config
    from canarium.runner.assembly import Assembly

    return click.get_current_context().with_resource(Assembly(load_config(config), for_agents=not scenarios))
