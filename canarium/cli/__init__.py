"""The `canarium` command. Each subcommand is the `command` of the module that has its name."""

import atexit
import errno
import gc
import os
import sys
from importlib import import_module

import click

from canarium.cli.logs import complain, log_format_option
from canarium.errors import CanariumError, did_you_mean

# The summaries stand here so that `--help` imports no subcommand.
COMMANDS = {
    "demo": "Show an outage and a recovery on local test services.",
    "scenarios": "List every scenario, with what it needs.",
    "init": "Write a commented starter config.",
    "login": "Sign a Google tool in.",
    "draft": "Write scenarios from an OpenAPI document or an MCP server.",
    "check": "Validate the config and scenario files, offline.",
    "run": "Run scenarios now.",
    "report": "Show what is broken, stale or left over.",
    "runs": "List past runs, newest first.",
    "show": "Explain a run step by step, or a scenario.",
    "sweep": "Remove what earlier runs left, and send waiting notices.",
    "leftovers": "List test items that are not yet proven gone.",
    "serve": "Run the schedule: Prefect, a worker and the API.",
    "worker": "Run scheduled flows from a Prefect work pool.",
    "api": "Serve the API and the dashboard alone.",
    "notify": "Send a test notice, or manage undelivered ones.",
    "mute": "Hold back some scenarios' notices for a while.",
    "unmute": "End a mute early.",
    "doctor": "Show which capabilities of the running service are ready.",
    "mcp": "Serve a workspace's guarded actions to an agent.",
    "actions": "Approve, deny or resolve an agent's actions.",
    "test": "Run Action Tests on a rule file.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}.{did_you_mean(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"canarium.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except CanariumError as error:
            sys.exit(complain(error))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise click.ClickException(f"{error.strerror}.") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="canarium")
@click.option("--config", metavar="PATH", help="The config file. Also accepted after the command.")
@log_format_option
def main(config: str | None) -> None:
    """Prove that actions on real services still work.

    Exit status: 0 all is well, 1 it is not, 2 bad usage or config.
    """
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by whoever started us, as with `>&-`.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
    start_lightly()


def start_lightly() -> None:
    """Settings for the whole process, which is why the command makes them and the library does not."""
    # Imports make some 200,000 objects that live to the end. By default the collector would search them for
    # garbage hundreds of times as they load, and again on the way out.
    gc.set_threshold(500_000)
    gc.callbacks.append(_collect_sooner)
    atexit.register(gc.freeze)
    # httpx loads its own command line, and with it Rich and Pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def _collect_sooner(phase: str, counts: object) -> None:
    """From the first search on. It runs once, since Python would swallow a Ctrl-C that came while it runs."""
    gc.set_threshold(50_000)
    gc.callbacks.remove(_collect_sooner)
