"""`canarium test`: run Action Tests."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import click


@click.command("test")
@click.argument("config", default="actionrail.yaml")
@click.option(
    "--cases", metavar="PATH", default="actionrail.cases.yaml", show_default=True, help="The case file."
)
@click.option("--live-sources", is_flag=True, help="Ask the real Sources where a case has no fixture.")
@click.option(
    "--format", "style", type=click.Choice(["text", "json", "junit"]), default="text", show_default=True
)
@click.option(
    "--coverage", is_flag=True, help="Name the tools, checks and policies not seen both to pass and to fail."
)
def command(config: str, cases: str, live_sources: bool, style: str, coverage: bool) -> None:
    """Run Action Tests on the rule file CONFIG (default: actionrail.yaml).

    Exit status: 0 every case passed, 1 a case did not, 2 bad usage or an invalid file.
    """
    with nullcontext() if live_sources else _collector_paused():
        from canarium.rules import reports
        from canarium.rules.action_tests import run_action_tests

        report = run_action_tests(config, cases, live_sources=live_sources)
        if style == "junit":
            click.echo(reports.as_junit(report), nl=False)
            if coverage:
                click.echo(reports.coverage_text(report.coverage), err=True)
        else:
            render = reports.as_json if style == "json" else reports.as_text
            click.echo(render(report, coverage=coverage), nl=False)
    sys.exit(0 if report.successful else 1)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Fixtures make no reference cycles, yet the collector would keep walking the growing document."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
