import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from importlib.util import find_spec
from pathlib import Path

import click

from canarium.errors import CanariumError, Cancelled, ConfigError


@click.command("demo")
@click.option(
    "--serve", "then_serve", is_flag=True, help="Then keep running: schedules, dashboard and Prefect's UI."
)
@click.option("--direct", is_flag=True, help="Run without Prefect, which is quicker.")
def command(then_serve: bool, direct: bool) -> None:
    """Show a pass, an outage, a sweep and a recovery on embedded services. Exits 0 only if all of it happened."""
    if not all(map(find_spec, ("aiosmtpd", "graphql", "radicale", "trustme"))):
        raise ConfigError('The demo needs its extra. In a checkout of Canarium, run: pip install ".[demo]"')
    from canarium.cli.demo.history import with_history
    from canarium.cli.demo.services import embedded_services
    from canarium.cli.demo.story import tell_story
    from canarium.runner.signals import cancel_on_signals

    with (
        cancel_on_signals() as cancellation,
        tempfile.TemporaryDirectory(prefix="canarium-demo-") as name,
        chdir(name),
        _apart(Path(name)),
        embedded_services(Path(name)) as services,
        ExitStack() as stack,
    ):
        try:
            with _apart(Path(name)):  # The story's Prefect server ends with it, and so must its address.
                prefect_is_stuck = tell_story(services, cancellation, direct=direct)
            if then_serve:
                stack.enter_context(with_history(services, cancellation))
        except Cancelled:
            raise CanariumError("The demo was stopped before its end.") from None
        if then_serve:
            from canarium.logs import show_logs
            from canarium.service.serving import serve

            click.echo(f"\nNow serving, until Ctrl-C. Try: canarium runs --config {services.config}")
            show_logs("text")
            serve(services.config, click.echo)
    if prefect_is_stuck or then_serve:
        from canarium.flows.session import exit_now

        exit_now(0)


@contextmanager
def _apart(folder: Path) -> Iterator[None]:
    """Keep the demo away from the user's own database, Prefect server and proxy."""
    original = dict(os.environ)
    for name in original:
        if name.startswith(("CANARIUM_", "PREFECT_")):
            del os.environ[name]
    os.environ.update(PREFECT_HOME=str(folder / "prefect-settings"), no_proxy="*", NO_PROXY="*")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(original)
