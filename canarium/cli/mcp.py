import click

from canarium.cli.name_values import name_values
from canarium.cli.options import config_option


@click.command("mcp")
@click.option("--workspace", required=True, metavar="NAME", help="The workspace whose actions are served.")
@click.option(
    "--context",
    multiple=True,
    metavar="NAME=VALUE",
    callback=name_values,
    help="A fact that the rule file can rely on, such as whom the agent serves. May be repeated.",
)
@config_option
def command(workspace: str, context: dict[str, str], config: str | None) -> None:
    """Serve a workspace's guarded actions to one MCP client, on standard input and output."""
    from canarium.agents.agent import Agent

    with Agent(workspace, config, context=context) as agent:
        import anyio

        from canarium.agents.mcp_server import serve_stdio

        anyio.run(serve_stdio, agent)
